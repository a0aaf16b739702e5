"""Makes the best of ports that the rules do not cover, for the user to check."""

from collections.abc import Iterator

from dfe.kernel.interface import MAX_STREAM_BITS, MAX_STREAMS
from dfe.kernel.pins import CoreLogic
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.builder import InterfaceBuilder, StreamBuilder
from dfe.kernel.ports.matching import match, name_streams
from dfe.kernel.ports.portmap import UNKNOWN, PortMap, stream_entry, to_builder
from dfe.kernel.ports.validate import scalar_problem

_PULSES = {
    True: {"start", "go", "load", "ce", "en", "ena", "enable"},
    False: {"done", "ce", "en", "ready", "rdy"},
}
"""Words that may mark a beat, on an input and on an output, when nothing better does."""
_DONES = ("done", "ready", "rdy")
_READS = ("rd_en", "rden", "rd", "read", "pop", "get", "en")
"""Words for a FIFO's read, which is a ready only if its first word falls through."""


def guess(ports: list[KernelPort], builder: InterfaceBuilder) -> None:
    """Completes `builder`, which holds what the user has settled."""
    _add_streams_marked_ready(ports, builder)
    match(ports, builder, names.LIKELY_ROLES)
    for stream in builder.streams:
        stream.data = stream.data or _likely_data(ports, builder, stream.is_input)
    builder.streams = [stream for stream in builder.streams if stream.data]
    for is_input in (True, False):
        if not builder.facing(is_input) or (is_input and _has_clocked_samples(ports, builder)):
            _add_stream(ports, builder, is_input)
    for port in builder.unclaimed(ports):
        if (
            port.width == 1
            and names.LIKELY_ROLES.get(names.last_word(port)) == "ready"
            and port.name != "ap_ready"
        ):
            takers = (stream for stream in builder.streams if stream.faces(port, "ready"))
            for stream in takers:
                if "valid" in stream.roles and stream.roles.setdefault("ready", port) is port:
                    break
    for port in builder.unclaimed(ports):
        if (
            port.width == 1
            and names.last_word(port) == "last"
            and len(side := builder.facing(port.is_input)) == 1
        ):
            side[0].roles.setdefault("last", port)
    _trim(builder)
    name_streams(builder)
    _settle_scalars(ports, builder)


def settle_doubts(
    ports: list[KernelPort],
    builder: InterfaceBuilder,
    given: PortMap,
    guessed: dict[str, object],
    logic: CoreLogic | None,
) -> Iterator[str]:
    """Completes the guess with what `builder` cannot hold, and yields what it does not know."""
    inputs = builder.facing(True)
    if logic and (pair := _enable_and_done(builder)):
        start, done = pair
        if not logic.is_set_only_with(start, done):
            guessed.clear()
            guessed |= {**given, "start": start.name, "done": done.name}
            yield f"The guess calls it for each input, from a pulse of {start.name} until {done.name} rises"
            return
        # It moves with the pipeline, and so cannot mark each result.
        (output,) = builder.facing(False)
        builder.scalars.append(output.roles.pop("valid"))
        guessed["scalars"], output.latency = [port.name for port in builder.scalars], 1
    flags = [
        p for p in (*builder.unclaimed(ports), *builder.scalars) if p.width == 1 and not names.is_enable(p)
    ]
    refusals = [port for port in flags if not port.is_input and names.last_word(port) in names.REFUSALS]
    for stream in inputs if len(inputs) == len(refusals) == 1 else ():
        if stream.roles.keys() & {"valid", "ready"} == {"valid"} and stream.name not in given:
            guessed[stream.name] = stream_entry(stream) | {"ready": f"!{refusals[0].name}"}
            flags.remove(refusals[0])
    if unplaced := [port.name for port in flags if port not in to_builder(given, ports).scalars]:
        yield f"The guess knows no role for {', '.join(unplaced[:8])}, and leaves each a scalar or a result"
    for stream in (stream for stream in inputs if "valid" not in stream.roles and stream.name not in given):
        yield f"No valid is known for {stream.name}, so it would get a beat in every cycle"
        outputs = [port for one in builder.facing(False) for port in one.data]
        if logic and (cycles := logic.reset_delay(builder.resets, outputs)):
            yield (
                f"It delays its reset, which may spoil the first {cycles} of those beats: put as many "
                "before your input, and drop their results"
            )
    for stream in (stream for stream in builder.facing(False) if stream.name not in given):
        if (valid := stream.roles.get("valid")) and names.last_word(valid) in _DONES:
            yield (
                f"Whether {valid.name} is high for just one cycle with each result is not known. "
                "If it stays high after the only one, give count=1. "
                "For a core that works on one input at a time, name only its start and done in ports="
            )
        if (ready := stream.roles.get("ready")) and names.last_word(ready) in _READS:
            yield (
                f"Whether {stream.name} shows a beat before {ready.name} asks for it is not known. "
                f"If it comes a cycle later, list {ready.name} under scalars and set it to 1"
            )
    for stream in builder.streams:
        if stream.latency is None or stream.name in given:
            continue
        first, valid = inputs[0], inputs[0].roles.get("valid")
        enable = valid if valid and names.is_enable(valid) and len(first.roles) == 1 else None
        if enable:
            guessed[first.name] = {"data": [port.name for port in first.data], "enable": enable.name}
        depth = logic.depth(first.data, stream.data, enable) if logic and builder.clocks else None
        latency = depth.latency if depth else None if builder.clocks else 0
        guessed[stream.name] = stream_entry(stream) | {"latency": UNKNOWN if latency is None else latency}
        if latency is None:
            unit = f"cycles with {enable.name} high" if enable else "cycles"
            yield f"The latency of {stream.name} is not known: put for the ? the {unit} that a result takes"
    if len(unready := [stream.name for stream in inputs if "ready" not in stream.roles]) > 1:
        yield (
            f"Whether one of {' and '.join(unready)} must come first is not known. A run feeds them at once: "
            "to load one first, pass it as dfe.Whole"
        )


def _enable_and_done(builder: InterfaceBuilder) -> tuple[KernelPort, KernelPort] | None:
    """If all that marks the beats of the one input is an enable, and of the one output a done or a ready."""
    sides = [builder.facing(True), builder.facing(False)]
    if any(len(side) != 1 or side[0].roles.keys() != {"valid"} for side in sides):
        return None
    enable, done = (side[0].roles["valid"] for side in sides)
    return (enable, done) if names.is_enable(enable) and names.last_word(done) in _DONES else None


def _add_streams_marked_ready(ports: list[KernelPort], builder: InterfaceBuilder) -> None:
    """An `out_ready` that points the same way as `out` says that this is ready, and so is its valid."""
    free = {names.words(port.name): port for port in builder.unclaimed(ports)}
    for words, port in free.items():
        data = free.get(words[:-1]) or free.get((*words[:-1], "data"))
        has_valid = any((*words[:-1], word) in free for word, role in names.ROLES.items() if role == "valid")
        is_mark = port.width == 1 and names.ROLES.get("".join(words[-1:])) == "ready" and not has_valid
        if is_mark and words[:-1] and data and data.is_input == port.is_input:
            stream = StreamBuilder("", port.is_input, [data], {"valid": port})
            if (
                (enable := free.get((*words[:-1], "en")))
                and enable.width == 1
                and stream.faces(enable, "ready")
            ):
                stream.roles["ready"] = enable
            builder.streams.append(stream)


def _has_clocked_samples(ports: list[KernelPort], builder: InterfaceBuilder) -> bool:
    """A filter may take its taps on a strobe, but its samples on `ce`."""
    return {"ce", "sample"} <= {names.last_word(port) for port in builder.unclaimed(ports) if port.is_input}


def _likely_data(ports: list[KernelPort], builder: InterfaceBuilder, is_input: bool) -> list[KernelPort]:
    free = [
        port for port in builder.unclaimed(ports) if port.is_input == is_input and not names.is_enable(port)
    ]
    named = [port for port in free if names.DATA.intersection(names.words(port.name))]
    return named or [port for port in free if port.width > 1] or free[:1]


def _add_stream(ports: list[KernelPort], builder: InterfaceBuilder, is_input: bool) -> None:
    stream = StreamBuilder("", is_input, _likely_data(ports, builder, is_input))
    pulses = [
        port
        for port in builder.unclaimed(ports)
        if port.width == 1 and stream.faces(port) and port not in stream.data
        if names.last_word(port) in _PULSES[is_input]
    ]
    if pulses:
        stream.roles["valid"] = pulses[0]
    elif not is_input:
        stream.latency = 1 if builder.clocks else 0
    if stream.data and (stream.latency is None or builder.facing(True)):
        builder.streams.insert(0, stream)  # A latency counts from the first input.


def _trim(builder: InterfaceBuilder) -> None:
    """Drops whatever is beyond the limits."""
    for stream in builder.streams:
        while stream.width > MAX_STREAM_BITS and len(stream.data) > 1:
            stream.data.pop()
        stream.roles = {
            role: port for role, port in stream.roles.items() if stream.width_of(role) in (None, port.width)
        }
    builder.streams = builder.facing(True)[:MAX_STREAMS] + builder.facing(False)[:MAX_STREAMS]


def _settle_scalars(ports: list[KernelPort], builder: InterfaceBuilder) -> None:
    """Names as scalars the ports left over that the rules would take for something else."""
    for stream in builder.streams:
        stream.is_given = True
    loose = builder.unclaimed(ports)
    builder.scalars += [
        port
        for port in loose
        if scalar_problem(port, loose, builder) or any(word in names.ROLES for word in names.words(port.name))
    ]
