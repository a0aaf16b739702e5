"""Finds what is wrong with a reading of the ports, or too doubtful to run."""

from collections.abc import Collection, Iterator

from dfe.kernel.interface import (
    MAX_SCALAR_WORDS,
    MAX_SIDEBAND_BITS,
    MAX_STREAM_BITS,
    MAX_STREAM_SIDEBAND_BITS,
    MAX_STREAMS,
    SIDEBAND_ROLES,
    KernelInterface,
)
from dfe.kernel.port import EdgeSensitivity, KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.builder import InterfaceBuilder, StreamBuilder
from dfe.kernel.ports.error_flags import error_flags

NO_STREAM = "no stream found, as no port is named valid, tvalid or vld"


def problems(ports: list[KernelPort], builder: InterfaceBuilder) -> Iterator[str]:
    """The reasons to refuse this reading of the ports."""
    if not (builder.streams or builder.buses) and not _needs_no_stream(ports, builder):
        yield NO_STREAM
    for stream in builder.streams:
        yield from _stream_problems(stream, builder)
    loose = builder.unclaimed(ports)
    for port in loose:
        if problem := scalar_problem(port, loose, builder):
            yield problem
    for is_input, side in ((True, "input"), (False, "output")):
        streams = builder.facing(is_input)
        if len(streams) > MAX_STREAMS:
            listed = ", ".join(stream.name for stream in streams)
            yield f"it has {len(streams)} {side} streams ({listed}), and the limit is {MAX_STREAMS}"
        scalars = [port for port in loose + builder.scalars if port.is_input == is_input]
        if (words := sum(port.words for port in scalars)) > MAX_SCALAR_WORDS:
            widest = max(scalars, key=lambda port: port.width)
            yield (
                f"its scalar {side}s take {words} words of 32 bits, and the limit is {MAX_SCALAR_WORDS}. "
                f"The widest is {widest.name}. Pass such data as a stream"
            )


def caveats(interface: KernelInterface) -> Iterator[str]:
    """What is sound enough to run, but may not be what the kernel's author meant."""
    yield from interface.notes
    if len(interface.clocks) > 1 and not interface.are_clocks_named:
        listed = " and ".join(port.name for port in interface.clocks)
        yield f"one clock drives {listed}. If that is meant, name them under `clock` in ports= or --ports"
    for scalar in interface.scalars:
        if scalar.port.edges == EdgeSensitivity.CLOCK:
            yield f"logic waits for edges of {scalar.port.name}, which is a scalar and so has none"
    valid = interface.inputs[0].valid if interface.inputs else None
    if valid and names.is_enable(valid) and any((stream.latency or 0) > 1 for stream in interface.outputs):
        yield f"latency counts cycles. If the pipeline moves only on {valid.name}, make that its enable"
    unready = [stream.name for stream in interface.inputs if not stream.ready]
    for flag in error_flags(interface):
        if (flag.is_active_low or flag.port.width > 1) and flag not in interface.error_counters:
            yield f"{flag.port.name} is read only at the end, as no word is left to count its pulses"
    for port in interface.results:
        words = names.words(port.name)
        if unready and port.width == 1 and set(names.REFUSALS).intersection(words):
            yield f"{unready[0]} has no ready, so its beats do not wait for {port.name}"
        stems = (names.words(stream.name) for stream in interface.outputs)
        rests = {"_".join(words[len(stem) :]) for stem in stems if words[: len(stem)] == stem}
        if rests & names.FIFO_STATES and port.width > 1:
            yield f"{port.name} is read only at the end. To have it with each beat, list it as data in ports="
        if interface.inputs and not interface.outputs and names.DATA.intersection(words):
            yield f"{port.name} has no valid, so only its last value is read. --ports can make it a stream"


def scalar_problem(port: KernelPort, loose: list[KernelPort], builder: InterfaceBuilder) -> str | None:
    """Why this port, which no stream took, would make no sense as a scalar."""
    words = names.undirected(names.words(port.name))
    last = words[-1] if words else ""
    role = names.ROLES.get(last)
    unready = [stream for stream in builder.facing(not port.is_input) if "ready" not in stream.roles]
    unready = [stream for stream in unready if not stream.is_given]
    if (
        role == "valid"
        and port.width > 1
        and any(other.width == port.width for other in loose if _is_ready(other))
    ):
        return f"{port.name} has {port.width} bits, as if for several streams. Split them in a wrapper"
    if last == "n" and _is_ready(port) and port.width == 1 and unready:
        return f'{port.name} looks like an inverted ready. Write it as "!{port.name}", or as a scalar'
    is_answer = any(names.undirected(names.words(other.name)) == (*words[:-1], "req") for other in loose)
    is_ack = last == "ack" and not (is_answer and len(words) > 1)
    if (role == "ready" or is_ack) and port.width == 1 and unready and words[0] != "ap":
        return f"{port.name} may or may not be the ready of stream {unready[0].name}"
    if last == "tdata" or (port.is_input and words in (("data",), ("din",)) and not builder.facing(True)):
        return f"{port.name} looks like a stream's data, but has no valid"
    if words in (("data", "q"), ("q", "data")):
        return f"{port.name} may be a scalar or half of a complex stream"
    if port.width == 1 and last == "stb" and any(names.words(other.name)[-1:] == ("ack",) for other in loose):
        return f"{port.name} looks like the valid of another stream"
    return None


def is_mere_flag(stream: StreamBuilder, loose: list[KernelPort], builder: InterfaceBuilder) -> bool:
    """Whether a lone `valid`, such as `key_valid`, is a scalar: there is nothing that it could qualify."""
    if stream.data or len(stream.roles) > 1:
        return False
    peers = [other for other in builder.facing(stream.is_input) if other.data]
    if any(other.stem == stream.stem and not other.is_given for other in peers):
        return False
    if stream.stem and stream.stem.after:
        return True
    return bool(peers) and not (stream.is_input and any(port.is_input and port.width > 1 for port in loose))


def are_sidebands_within_limits(ports: Collection[KernelPort]) -> bool:
    """For those of one stream."""
    widths = [port.width for port in ports]
    return all(0 < width <= MAX_SIDEBAND_BITS for width in widths) and sum(widths) <= MAX_STREAM_SIDEBAND_BITS


def _needs_no_stream(ports: list[KernelPort], builder: InterfaceBuilder) -> bool:
    """Whether it has a clock and a result, and no port that is named like part of a stream."""
    loose = builder.unclaimed(ports)
    has_result = any(not port.is_input for port in loose + builder.scalars)
    has_valid = any(
        port.width == 1 and names.LIKELY_ROLES.get(names.last_word(port)) == "valid" for port in loose
    )
    has_problem = any(scalar_problem(port, loose, builder) for port in loose)
    return bool(builder.clocks) and has_result and not has_valid and not has_problem


def _is_ready(port: KernelPort) -> bool:
    return any(names.ROLES.get(word) == "ready" for word in names.words(port.name))


def _stream_problems(stream: StreamBuilder, builder: InterfaceBuilder) -> Iterator[str]:
    for other in builder.facing(stream.is_input):
        if other is not stream and not (stream.is_given or other.is_given) and other.stem == stream.stem:
            yield f"{stream.roles['valid'].name} and {other.roles['valid'].name} could each be the valid"
    if not stream.data:
        yield f"cannot tell which ports are the data of {stream.roles['valid'].name}"
    if stream.width > MAX_STREAM_BITS:
        yield f"stream {stream.name} has {stream.width} bits, and the limit is {MAX_STREAM_BITS}"
    if not are_sidebands_within_limits([p for role, p in stream.roles.items() if role in SIDEBAND_ROLES]):
        yield (
            f"the sidebands of stream {stream.name} are too wide: one may have {MAX_SIDEBAND_BITS} bits, and "
            f"all {MAX_STREAM_SIDEBAND_BITS}. List the widest as data"
        )
    for role, port in stream.roles.items():
        if (width := stream.width_of(role)) not in (None, port.width):
            why = f", one for each byte of stream {stream.name}" if role in ("keep", "strb") else ""
            yield f"{port.name} has {port.width} bit{'s' * (port.width > 1)}, but a {role} needs {width}{why}"
    if stream.latency is not None and not builder.facing(True):
        yield f"stream {stream.name} has a latency, but there is no input stream to count it from"
