"""The checks that the results of a core with a start and a done are whole when they are taken."""

from collections.abc import Sequence
from dataclasses import dataclass

from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.port import KernelPort
from dfe.resources import HDL

SINGLE_CALL_WATCH_CYCLES = 64
"""For how long the results of a core with no stream are watched before its run ends."""


@dataclass(frozen=True)
class CallSignals:
    """A core's ports for a call, and the wrapper's wires for its first and last cycles."""

    start: KernelPort
    done: KernelPort
    results: Sequence[KernelPort]
    begins: str
    ends: str
    latency: int
    """The cycles from the rise of `done` to `ends`."""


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
    # One that no data reaches, such as a count of cycles, may well go on changing.
    computed = [p for p in call.results if any(logic.least_delay(one, p) is not None for one in inputs)]
    computed = computed or list(call.results)
    has_data = any(port.width > 1 for port in computed)
    idle = {call.start: False} | {reset.port: reset.active_low for reset in resets}
    watch_cycles, founds, doubts = SINGLE_CALL_WATCH_CYCLES * is_single, [], []
    for port in computed:
        found, has_come = wrapper.signal("is_late"), wrapper.signal("has_come")
        wrapper.instance(
            HDL / "adapters/dfe_late_result_detector.sv",
            {
                "WIDTH": port.width,
                "MAY_CLEAR": int((has_data and port.width == 1) or logic.may_clear(port, idle)),
                "FOLLOWS_INPUTS": int(
                    any(logic.is_combinational(one, port) for one in (call.start, *inputs))
                ),
            },
            begins=call.begins,
            ends=call.ends,
            data=wrapper.wire(port),
            has_come=has_come,
            found=found,
        )
        founds.append(found)
        # The cycle in which the next call begins is watched anyway.
        if (cycles := logic.lateness(call.start, call.done, port) - call.latency - 1) > 0:
            watch_cycles = max(watch_cycles, cycles)
            doubts.append(f"!{has_come}")
    wrapper.fault(" || ".join(founds), _problem(end, call.latency), is_at_rest=False)
    if not watch_cycles:
        return call.ends, "1'b0"
    wrapper.until_delay = watch_cycles * is_single
    return _delayed(wrapper, call, "1'b1" if is_single else " || ".join(doubts), watch_cycles)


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
