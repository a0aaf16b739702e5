"""Cores that take their arguments on `start`, and raise `done` when their results stand."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dfe.errors import KernelError, unknown_name
from dfe.kernel.adapters import calls, late_results
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.interface import MAX_LATENCY_CYCLES
from dfe.kernel.pins import CallStep
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.resources import HDL

_SETTINGS = ("setup", "start", "done", "done_latency", "hold_start", "call_gap")
_STARTS = (("start",), ("go", "begin"), ("init",), ("stb", "strobe"))
_LOADS = ("load", "ld")
_DONES = ("done", "finish", "finished", "complete", "completed")
_VALIDS = ("valid", "vld")
_FREE = ("ready", "rdy", "idle")


def is_setting(key: str, value: object) -> bool:
    """Whether an entry of `ports=` is about calls. A stream may have the same name."""
    return key in _SETTINGS and not isinstance(value, Mapping)


@dataclass(frozen=True)
class _CallPorts:
    """The roles of a core's ports in a call."""

    setup: KernelPort | None
    start: KernelPort
    done: KernelPort
    busy: KernelPort | None
    is_free: KernelPort | None
    is_done_a_valid: bool
    arguments: list[KernelPort]
    results: list[KernelPort]
    flags: list[KernelPort]
    """Those of one bit that stay scalars."""

    @property
    def gate(self) -> KernelPort | None:
        """What says when a call may begin, besides the end of the one before."""
        return self.busy or (self.is_free if self.is_free != self.done else None)

    @property
    def end(self) -> str:
        """How a call ends, in words."""
        return f"{self.done.name} {'falls' if self.done == self.busy else 'rises'}"


class _SequencerWires(NamedTuple):
    """The outputs of a `dfe_call_sequencer`, but for the core's start."""

    can_begin: str
    begins: str
    is_calling: str
    ends: str


def adapt(wrapper: KernelWrapper, named: dict[str, object]) -> None:
    """`named` has the settings in `ports=`."""
    if not (ports := _find(wrapper, named)):
        return
    start, arguments, results = ports.start, ports.arguments, ports.results
    wrapper.arguments += [port.name for port in (start, *arguments)]
    is_held = named.get("hold_start", wrapper.logic.is_set_only_with(start, ports.done))
    if not isinstance(is_held, bool):
        raise KernelError(f"ports: hold_start must be true or false, not {is_held!r:.40}")
    if not named.keys() & {"start", "done"}:
        how = f"hold {start.name} high" if is_held else f"begin with a pulse of {start.name}"
        wrapper.notes.append(f"each call is taken to {how}, and to end when {ports.end}")
    request = wrapper.signal("request")
    wires, steps = _sequence(wrapper, ports, request, named, is_held)
    wrapper.settle_as_scalars(ports.flags)

    latency = _cycles(named, "done_latency")
    may_burst = ports.is_done_a_valid and bool(arguments)
    call = late_results.CallSignals(steps, results, wires.begins, wires.ends, latency, may_burst)
    returns, is_watching = wires.ends, "1'b0"
    if results and named.get("done_latency") != 0:
        if may_burst:
            late_results.check_one_result(wrapper, call)
        returns, is_watching = late_results.watch(wrapper, call, ports.end, is_single=not arguments)
    problem = f"did not finish a call, which ends when {ports.end}. {_cures(ports, is_held)}"
    if not arguments:
        wrapper.assign(request, calls.call_once(wrapper, wires.begins, returns))
        wrapper.fault(wires.is_calling, problem, is_at_rest=True)
        return
    valid, ready, last = wrapper.stream(calls.stream_name(arguments), arguments, "valid", "ready", "last")
    wrapper.assign(request, f"{valid} && !{is_watching}")
    wrapper.assign(ready, f"{wires.can_begin} && !{is_watching}")
    (inner, outer), ends_frame = wrapper.intercept(arguments), wrapper.signal("ends_frame")
    width = sum(port.width for port in arguments) + 1
    calls.hold(wrapper, f"{{{ends_frame}, {inner}}}", f"{{{last}, {outer}}}", width, wires.begins)
    calls.give_results(wrapper, results, returns, ends_frame)
    wrapper.fault(wires.is_calling, problem, is_at_rest=True)


def _find(wrapper: KernelWrapper, named: dict[str, object]) -> _CallPorts | None:
    roles, free = wrapper.roles(), wrapper.unsettled()
    has_input = any(stream.is_given or stream.data for stream in roles.facing(True))
    if not named and (has_input or any(port.name.startswith("ap_") for port in free)):
        return None
    setup = _given(wrapper, named, "setup")
    free = [port for port in free if port != setup]
    start = _given(wrapper, named, "start") or next(
        filter(None, (_one(free, w, True) for w in _STARTS)), None
    )
    busy, is_free = _one(free, ["busy"], False), _one(free, _FREE, False)
    stated = _given(wrapper, named, "done") or _one(free, _DONES, False)
    start = start or (stated and _one(free, _LOADS, True))
    streams = [stream for stream in roles.facing(False) if stream.data]
    # With no other sign of the end, a lone valid is that. Beside `done`, a bare `valid` is a flag.
    marks = [stream.roles["valid"] for stream in streams if not stream.is_given and len(stream.roles) == 1]
    valid = marks[0] if len(marks) == len(streams) == 1 else None if streams else _one(free, _VALIDS, False)
    if valid and (not stated or valid == stated or names.words(valid.name) in [("valid",)]):
        streams = []
    done = stated or (None if streams else valid) or is_free or busy
    if not (start and done) or start == setup or (not named and _one(free, ["ack"], False)):
        if named:
            raise KernelError("ports: cannot tell both the start and the done of a call. Name both")
        return None
    taken = {start, done, busy, is_free, *(port for stream in streams for port in stream.ports)}
    others = [port for port in free if port not in taken and not names.is_enable(port)]
    arguments = [port for port in others if port.is_input and port.width > 1]
    results = [] if streams else [port for port in others if not port.is_input]
    if not arguments and (streams or (done == valid and not named)):
        return None  # A source runs for as long as the caller says.
    if arguments and not named and _one(others, _LOADS, True):
        return None  # Whether that comes before the start, or with it, is not known.
    flags = [port for port in others if port.width == 1 and (port.is_input or not arguments)]
    flags = list(dict.fromkeys([*filter(None, (done, busy, is_free)), *flags]))
    return _CallPorts(setup, start, done, busy, is_free, done == valid, arguments, results, flags)


def _sequence(
    wrapper: KernelWrapper, ports: _CallPorts, request: str, named: dict[str, object], is_held: bool
) -> tuple[_SequencerWires, list[CallStep]]:
    """Drives the start, and the setup before it. Returns the wires of the whole call, and its steps."""
    logic, gate, latency = wrapper.logic, ports.gate, _cycles(named, "done_latency")
    inputs = [*filter(None, [ports.setup]), ports.start, *ports.arguments]
    is_late = bool(gate and any(logic.is_combinational(port, gate) for port in inputs))
    # A done that is no register shows a state that has yet to act, and may need its start for that.
    is_held_to_end = is_held and (latency > 0 or not logic.is_register(ports.done))

    def level(port: KernelPort) -> str:
        return "!" * (port == ports.busy) + wrapper.wire(port)

    def step(start: KernelPort, done: KernelPort, request: str, **parameters: int) -> _SequencerWires:
        wires = _SequencerWires(*map(wrapper.signal, _SequencerWires._fields))
        wrapper.instance(
            HDL / "adapters/dfe_call_sequencer.sv",
            {"REGISTER_FREE": int(is_late), **parameters},
            request=request,
            is_free=level(gate) if gate else "1'b1",
            done=level(done),
            start=wrapper.hide(start),
            **wires._asdict(),
        )
        return wires

    main = {
        "HOLD_START": int(is_held),
        "HOLD_TO_END": int(is_held_to_end),
        "LATENCY": latency,
        "GAP": max(_cycles(named, "call_gap"), int(is_held_to_end)),
    }
    held_cycles = (latency + 1) * is_held_to_end if is_held else None
    steps = [CallStep(ports.start, ports.done, ports.done == ports.busy, held_cycles)]
    if not ports.setup:
        return step(ports.start, ports.done, request, **main), steps
    steps.insert(0, CallStep(ports.setup, gate or ports.done, (gate or ports.done) == ports.busy))
    was_set_up = wrapper.signal("was_set_up")
    second = step(ports.start, ports.done, was_set_up, **main)
    may_begin = f"!{was_set_up} && {second.can_begin}"
    first = step(ports.setup, gate or ports.done, f"{request} && {may_begin}")
    source = HDL / "adapters/dfe_sticky_flag.sv"
    wrapper.instance(
        source, {}, rst=f"{wrapper.reset} || {second.ends}", event_in=first.ends, flag=was_set_up
    )
    is_calling = f"{first.is_calling} || {was_set_up}"
    return _SequencerWires(f"{first.can_begin} && {may_begin}", first.begins, is_calling, second.ends), steps


def _cures(ports: _CallPorts, is_held: bool) -> str:
    """What may make a core finish its calls."""
    start = ports.start.name
    if not ports.setup and (after := _one(ports.flags, ["next"], True)):
        setting = json.dumps({"setup": start, "start": after.name})
        return f"If {start} only prepares it, and {after.name} does the work, give ports={setting}"
    level = f'If {start} must stay high until then, add "hold_start": True to ports=. ' * (not is_held)
    return (
        f'{level}If it needs N idle cycles between calls, add "call_gap": N{" to ports=" * is_held}. '
        "If other ports begin and end a call, name them there as start and done"
    )


def _cycles(named: dict[str, object], key: str) -> int:
    cycles = named.get(key, 0)
    if type(cycles) is not int or not 0 <= cycles <= MAX_LATENCY_CYCLES:
        raise KernelError(f"ports: {key} must be 0 to {MAX_LATENCY_CYCLES} cycles, not {cycles!r:.40}")
    return cycles


def _one(ports: list[KernelPort], words: Collection[str], is_input: bool) -> KernelPort | None:
    """The one-bit port whose name ends in one of these words, if there is just one."""
    flags = (port for port in ports if port.width == 1 and port.is_input == is_input)
    found = [port for port in flags if names.last_word(port) in words]
    return found[0] if len(found) == 1 else None


def _given(wrapper: KernelWrapper, named: dict[str, object], key: str) -> KernelPort | None:
    if key not in named:
        return None
    flags = {p.name: p for p in wrapper.unsettled() if p.width == 1 and p.is_input == (key != "done")}
    if (name := str(named[key])) not in flags:
        kind = f"one-bit {'output' if key == 'done' else 'input'}"
        raise KernelError(f"ports: {key}: {unknown_name(kind, name, flags)}")
    return flags[name]
