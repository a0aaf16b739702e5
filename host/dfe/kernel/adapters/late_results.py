"""The checks that the results of a core with a start and a done are whole when they are taken."""

from collections.abc import Sequence
from dataclasses import dataclass

from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.pins import CallStep
from dfe.kernel.port import KernelPort
from dfe.resources import HDL

UNPROVED_WATCH_CYCLES = 64
"""For how long at least a result is watched after each call, if the logic does not show when it is final."""


@dataclass(frozen=True)
class CallSignals:
    """A core's ports for a call, and the wrapper's wires for its first and last cycles."""

    steps: Sequence[CallStep]
    results: Sequence[KernelPort]
    begins: str
    ends: str
    latency: int
    """The cycles from the rise of `done` to `ends`."""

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
    """Fails a run in which a result changes between calls. `end` says in words how a call ends.

    Returns the wire that says when a call returns, and one that is high while the next must wait for that.
    """
    logic, resets = wrapper.logic, wrapper.roles().resets
    inputs = [port for port in wrapper.pins.ports if port.is_input and port.width > 1]
    computed = [p for p in call.results if any(logic.least_delay(one, p) is not None for one in inputs)]
    computed = computed or list(call.results)
    has_data = any(port.width > 1 for port in computed)
    idle = {call.start: False} | {reset.port: reset.active_low for reset in resets}
    settlings = logic.settling(call.steps, computed, resets)
    # One that no data reaches, such as a count of cycles, may well go on changing. It is watched if it stops.
    others = [port for port in call.results if port not in computed and port.width > 1]
    for port, settling in zip(
        others, logic.settling(call.steps, others, resets) if others else (), strict=True
    ):
        if settling.is_proved and settling.cycles:
            computed, settlings = [*computed, port], [*settlings, settling]
    following = [p for p in computed if any(logic.is_combinational(one, p) for one in (call.start, *inputs))]
    founds = []
    for port, settling in zip(computed, settlings, strict=True):
        may_clear = settling.is_cleared or (
            not settling.is_proved and ((has_data and port.width == 1) or logic.may_clear(port, idle))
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
    # The cycle in which the next call begins is watched anyway, unless that call may change a result in it.
    is_last_seen = not is_single and not following
    cycles = max(one.cycles for one in settlings) - call.latency - is_last_seen
    starts = settlings[0].other_starts
    if not all(one.is_proved for one in settlings) or (starts and (is_single or cycles > 0)):
        cycles = max(cycles, UNPROVED_WATCH_CYCLES)
    if cycles <= 0:
        if starts:
            return _delayed(wrapper, call, f"|{wrapper.joined(starts)}", UNPROVED_WATCH_CYCLES)
        return call.ends, "1'b0"
    if is_single:
        wrapper.until_delay = cycles
    else:
        wrapper.notes.append(
            f"its logic may change a result after {end}, so each call is watched for {cycles} more "
            f'cycle{"s" * (cycles > 1)}. If it never does, "done_latency": 0 in ports= spares that wait'
        )
    return _delayed(wrapper, call, "1'b1", cycles)


def _problem(end: str, latency: int) -> str:
    if latency:
        return f"changed a result after its done_latency of {latency} had gone by. Raise that in ports="
    return (
        f"changed a result after {end}. If its results come late, set done_latency in ports= to the cycles "
        f"that they take, or more. If they are right when {end}, set it to 0"
    )


def _delayed(wrapper: KernelWrapper, call: CallSignals, condition: str, cycles: int) -> tuple[str, str]:
    """Delays the return of a call at whose end the condition holds, and holds its results meanwhile."""
    is_waiting, late = wrapper.signal("is_watching"), wrapper.signal("was_watched")
    early = f"{call.ends} && ({condition})"
    source = HDL / "adapters/dfe_pulse_delay.sv"
    wrapper.instance(source, {"CYCLES": cycles}, early=early, is_waiting=is_waiting, late=late)
    inner, outer = wrapper.intercept(call.results)
    calls.hold(wrapper, outer, inner, sum(port.width for port in call.results), call.ends)
    return f"(({call.ends} && !({condition})) || {late})", is_waiting
