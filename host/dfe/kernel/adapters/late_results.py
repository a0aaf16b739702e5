"""The checks that the results of a core with a start and a done are whole when they are taken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.pins import CallStep, ResultSettling
from dfe.kernel.port import KernelPort
from dfe.resources import HDL

_SAY_WHEN = (
    'If the results are right when {end}, add "done_latency": 0 to ports=. '
    "If they come later, give the cycles that they take, or more"
)


@dataclass(frozen=True)
class CallSignals:
    """A core's ports for a call, and the wrapper's wires for its first and last cycles."""

    steps: Sequence[CallStep]
    results: Sequence[KernelPort]
    begins: str
    ends: str
    latency: int
    """The cycles from the rise of `done` to `ends`."""
    may_burst: bool
    """Whether `done` is a valid, which may mark several results."""

    @property
    def start(self) -> KernelPort:
        return self.steps[-1].start

    @property
    def done(self) -> KernelPort:
        return self.steps[-1].done


def check_one_result(wrapper: KernelWrapper, call: CallSignals) -> None:
    """Fails a run in which a valid that was taken for `done` marks more than one result of a call."""
    found = wrapper.signal("has_more")
    wrapper.instance(
        HDL / "adapters/dfe_burst_detector.sv",
        {"WIDTH": sum(port.width for port in call.results)},
        start=call.begins,
        returns=call.ends,
        valid=wrapper.wire(call.done),
        data=wrapper.joined(call.results),
        found=found,
    )
    problem = (
        f"gave more than one result on {call.done.name} after a pulse of {call.start.name}. To take them "
        "all, list that output as a stream in ports=. If only the first counts, set done_latency to 0 there"
    )
    wrapper.fault(found, problem, is_at_rest=False)


def watch(wrapper: KernelWrapper, call: CallSignals, end: str, *, is_single: bool) -> tuple[str, str]:
    """Fails a run in which a result changes between calls, or may do so at any time.

    `end` says in words how a call ends. Returns the wire that says when a call returns, and one that is high
    while the next must wait for that.
    """
    logic = wrapper.logic
    inputs = [port for port in wrapper.pins.ports if port.is_input and port.width > 1]
    settlings = _watched(wrapper, call, inputs)
    following = [p for p in settlings if any(logic.is_combinational(one, p) for one in (call.start, *inputs))]
    _detect_changes(wrapper, call, settlings, following, end)
    unproved = [port.name for port, one in settlings.items() if not one.is_proved]
    if unproved and not call.latency:
        _refuse(
            wrapper, call, wrapper.latch("has_begun", call.begins), f"{unproved[0]} long after {end}", end
        )
        return call.ends, "1'b0"
    # The cycle in which the next call begins is watched anyway, unless that call may change a result in it.
    spared = call.latency + (not is_single and not following)
    cycles = max(one.cycles for one in settlings.values()) - spared
    if cycles > 0 and not is_single:
        wrapper.notes.append(
            f"its logic may change a result after {end}, so each call is watched for {cycles} more "
            f'cycle{"s" * (cycles > 1)}. If it never does, "done_latency": 0 in ports= spares that wait'
        )
    condition = "1'b1"
    if starts := next(iter(settlings.values())).other_starts:
        is_set = f"|{wrapper.joined(starts)}"
        bounds = [one.cycles_with_others for one in settlings.values() if one.cycles_with_others is not None]
        if len(bounds) == len(settlings):
            condition = is_set if cycles <= 0 and not is_single else condition
            cycles = max(cycles, max(bounds) - spared)
        elif not call.latency:
            names = " or ".join(port.name for port in starts)
            was_set = wrapper.latch("was_set", is_set)
            _refuse(wrapper, call, was_set, f"a result long after {end} while {names} is set", end)
    if cycles <= 0:
        return call.ends, "1'b0"
    if is_single:
        wrapper.until_delay = cycles
    return _delayed(wrapper, call, condition, cycles)


def _watched(
    wrapper: KernelWrapper, call: CallSignals, inputs: Sequence[KernelPort]
) -> dict[KernelPort, ResultSettling]:
    """The results that an input reaches, and any other that stops changing, as no count of cycles does."""
    logic = wrapper.logic

    def settling(ports: list[KernelPort]) -> dict[KernelPort, ResultSettling]:
        found = logic.settling(call.steps, ports, wrapper.roles().resets) if ports else []
        return dict(zip(ports, found, strict=True))

    computed = [p for p in call.results if any(logic.least_delay(one, p) is not None for one in inputs)]
    watched = settling(computed or list(call.results))
    others = settling([port for port in call.results if port not in watched and port.width > 1])
    return watched | {port: one for port, one in others.items() if one.is_proved and one.cycles}


def _detect_changes(
    wrapper: KernelWrapper,
    call: CallSignals,
    settlings: Mapping[KernelPort, ResultSettling],
    following: Sequence[KernelPort],
    end: str,
) -> None:
    """Those results that are `following` depend on a call's inputs within a cycle."""
    has_data = any(port.width > 1 for port in settlings)
    idle = {call.start: False} | {reset.port: reset.active_low for reset in wrapper.roles().resets}
    founds = []
    for port, settling in settlings.items():
        may_clear = settling.is_cleared or (
            not settling.is_proved and ((has_data and port.width == 1) or wrapper.logic.may_clear(port, idle))
        )
        founds.append(wrapper.signal("is_late"))
        wrapper.instance(
            HDL / "adapters/dfe_late_result_detector.sv",
            {"WIDTH": port.width, "MAY_CLEAR": int(may_clear), "FOLLOWS_INPUTS": int(port in following)},
            begins=call.begins,
            ends=call.ends,
            data=wrapper.wire(port),
            found=founds[-1],
        )
    wrapper.fault(" || ".join(founds), _problem(end, call.latency), is_at_rest=False)


def _refuse(wrapper: KernelWrapper, call: CallSignals, condition: str, what: str, end: str) -> None:
    """A run fails, and not the kernel, which can still be used with its start as a scalar."""
    stream = f"If {call.done.name} marks several results, list that output as a stream in ports=. "
    problem = f"has logic that may change {what}. {stream * call.may_burst}"
    wrapper.fault(condition, problem + _SAY_WHEN.format(end=end), is_at_rest=False)


def _problem(end: str, latency: int) -> str:
    if latency:
        return f"changed a result after its done_latency of {latency} had gone by. Raise that in ports="
    return f"changed a result after {end}, which is when its results are taken. {_SAY_WHEN.format(end=end)}"


def _delayed(wrapper: KernelWrapper, call: CallSignals, condition: str, cycles: int) -> tuple[str, str]:
    """Delays the return of a call at whose end the condition holds, and holds its results meanwhile."""
    is_waiting, late = wrapper.signal("is_watching"), wrapper.signal("was_watched")
    early = f"{call.ends} && ({condition})"
    source = HDL / "adapters/dfe_pulse_delay.sv"
    wrapper.instance(source, {"CYCLES": cycles}, early=early, is_waiting=is_waiting, late=late)
    inner, outer = wrapper.intercept(call.results)
    calls.hold(wrapper, outer, inner, sum(port.width for port in call.results), call.ends)
    return f"(({call.ends} && !({condition})) || {late})", is_waiting
