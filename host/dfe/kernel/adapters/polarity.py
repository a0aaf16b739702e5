"""Signals that are inverted: those that `ports=` writes as `"!busy"`, and a `busy` in place of a ready."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from dfe.errors import KernelError
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.port import EdgeSensitivity, KernelPort
from dfe.kernel.ports import names, portmap
from dfe.kernel.ports.builder import StreamBuilder
from dfe.resources import HDL

_FORBIDS_VALID = ("busy", "full", "idle")
"""A core that is busy or full, or is not idle, may not expect a `valid` meanwhile."""
_EARLY_OR_INVERSE = {"almost", "alm", "half", "prog", "nearly", "not", "n"}
"""Words with which a `full` or `busy` does not say that a beat would be lost."""
_INPUT_ENDINGS: dict[tuple[str, ...], str] = {
    **{ending: "" for word in names.REFUSALS for ending in (("not", word), ("n", word), (word, "n"))},
    ("ready", "for", "data"): "",
    ("rfd",): "",
    ("idle",): "",
    **{(word,): "!" for word in (*names.REFUSALS, "waitrequest")},
}
"""How the name of an input's ready may end, with a `!` where it is the inverse. The first match counts."""


def invert_given(wrapper: KernelWrapper) -> None:
    """Replaces each port that `ports=` writes with a `!` by its inverse, under just that name."""
    ports = {port.name: port for port in wrapper.ports}
    for name in dict.fromkeys(_names_in(wrapper.given)):
        if name.startswith("!") and name not in ports and name[1:] in ports:
            port = ports[name[1:]]
            inverse = wrapper.expose(replace(port, name=name, edges=EdgeSensitivity.NONE), before=port)
            sides = [wrapper.hide(port), wrapper.wire(inverse)]
            target, source = sides if port.is_input else reversed(sides)
            wrapper.assign(target, f"~{source}")


def hold_back_valids(wrapper: KernelWrapper) -> None:
    """Keeps `valid` and `last` low while a core is busy or full, or has not yet had the time to say so."""
    ports = {port.name: port for port in wrapper.pins.ports}
    for stream in wrapper.roles().facing(True):
        valid, ready = stream.roles.get("valid"), stream.roles.get("ready")
        own = ports.get(ready.name.removeprefix("!")) if ready else None
        if not (valid and ready and own and _forbids_valid(own)):
            continue
        delay = wrapper.logic.least_delay(ports.get(valid.name.removeprefix("!"), valid), own)
        if delay == 0:
            continue
        inner, outer = wrapper.intercept([valid])
        if delay and delay > 1:
            is_early, (said, given) = wrapper.signal("is_early"), wrapper.intercept([ready])
            source = HDL / "adapters/dfe_pulse_delay.sv"
            wrapper.instance(source, {"CYCLES": delay - 1}, early=inner, is_waiting=is_early, late="")
            wrapper.assign(given, f"{said} && !{is_early}")
        wrapper.assign(inner, f"{outer} && {wrapper.wire(ready)}")
        if last := stream.roles.get("last"):
            seen, offered = wrapper.intercept([last])
            wrapper.assign(seen, f"{offered} && {inner}")


def name_other_readies(wrapper: KernelWrapper, own_streams: frozenset[str]) -> None:
    """Gives a stream without a ready the one port that can only be that, unless the user wrote it."""
    roles = wrapper.roles()
    loose = [port for port in roles.unclaimed(wrapper.ports) if port.width == 1]
    unready = [s for s in roles.streams if s.data and s.roles.keys() & {"valid", "ready"} == {"valid"}]
    for stream in (stream for stream in unready if stream.name not in own_streams):
        is_alone = len(roles.facing(stream.is_input)) == 1
        facing = (port for port in loose if stream.faces(port, "ready"))
        found = [(port, ready) for port in facing if (ready := _as_ready(port, stream, is_alone))]
        # Beside any of those, `idle` is a mere status.
        found = [one for one in found if names.last_word(one[0]) != "idle"] or found
        if len(found) != 1:
            continue
        (port, ready), valid = found[0], stream.roles["valid"]
        level = "low" if ready == port.name else "high"
        if _forbids_valid(port) and wrapper.logic.is_combinational(valid, port):
            raise KernelError(
                f"{wrapper.top}: {port.name} may follow {valid.name} within a cycle, so whether a beat is "
                f"taken while it is {level} cannot be told. If none is, give stream {stream.name} the ready "
                f'"{ready}" in ports=. If one is taken in any cycle, list {port.name} under scalars'
            )
        wrapper.given[stream.name] = portmap.stream_entry(stream) | {"ready": ready}
        cure = "If it need not, list that under scalars in ports="
        wrapper.notes.append(f"stream {stream.name} waits while {port.name} is {level}. {cure}")


def refuse_unheeded_flags(wrapper: KernelWrapper, own_streams: frozenset[str]) -> None:
    """Fails a run in which a beat with no ready meets a `busy` or the like that its stream can raise."""
    roles = wrapper.roles()
    outputs = (port for port in roles.unclaimed(wrapper.ports) if port.width == 1 and not port.is_input)
    flags = [
        port for port in outputs if names.last_word(port) in names.REFUSALS and port in wrapper.pins.ports
    ]
    for stream, port in itertools.product(roles.facing(True), flags):
        valid = stream.roles.get("valid")
        if (
            not valid
            or "ready" in stream.roles
            or stream.name in own_streams
            or valid not in wrapper.pins.ports
        ):
            continue
        words = names.undirected(names.words(port.name))
        if _EARLY_OR_INVERSE.isdisjoint(words) and wrapper.logic.least_delay(valid, port):
            problem = (
                f"got a beat of {stream.name} while {port.name} was high, and may have lost it. "
                f'Give that stream the ready "!{port.name}" in ports=. '
                f"If it takes a beat in any cycle, list {port.name} under scalars"
            )
            was_met = wrapper.latch("was_unheeded", f"{wrapper.wire(valid)} && {wrapper.wire(port)}")
            wrapper.fault(was_met, problem, is_at_rest=False)


def _as_ready(port: KernelPort, stream: StreamBuilder, is_alone: bool) -> str | None:
    """How `ports=` would write the port as this stream's ready, if its name says that it is."""
    words = names.undirected(names.words(port.name))
    is_negated_ready = words[-1:] == ("n",) and names.ROLES.get("".join(words[-2:-1])) == "ready"
    endings = {words[-2:]: "!"} if is_negated_ready else _INPUT_ENDINGS if stream.is_input else {}
    for ending, sign in endings.items():
        if words[-len(ending) :] == ending:
            stem, own = words[: -len(ending)], names.undirected(stream.stem.words if stream.stem else ())
            return sign + port.name if (stem == own if stem else is_alone) else None
    return None


def _forbids_valid(port: KernelPort) -> bool:
    return any(word in _FORBIDS_VALID for word in names.undirected(names.words(port.name))[-2:])


def _names_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _names_in(item)
