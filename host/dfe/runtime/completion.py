"""The one rule for the end of a run. Runs, streams, rings and checks ask it after each poll of a slot."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from dfe.runtime.end_condition import EndCondition
from dfe.runtime.result import Ending

MAX_SILENCE_CYCLES = 350_000_000
"""How long a kernel may work without moving a beat. The emulator takes up to a quarter longer than the work
to see that it is over, so this leaves the kernel 2**28 cycles."""

WAYS_TO_END = "Say when it ends, with count, until, cycles or idle"


class SlotStatus(NamedTuple):
    """What one reading of a slot's registers showed, with what the host knew at that time."""

    end: EndCondition
    is_taken: bool
    """The kernel has taken all of its input."""
    is_delivered: bool
    """No output has a beat on offer or on its way, and no write to memory is on its way."""
    is_short: bool
    """An output is short of its count."""
    has_streams: bool
    """Or it can write to memory. Either way, something may come after the result that `until` names."""
    has_expected: bool
    """Each output has given its count, or else as many frames as went in."""
    is_mid_frame: bool
    has_started: bool
    """The run's cycles have begun."""
    silence_cycles: int
    """For how long nothing has moved, beyond what stalls and links explain. Negative if that is all."""
    limit_cycles: int
    """The longest silence to wait through."""
    is_steady: bool
    """No beat moved while the registers were read."""
    is_held: bool
    """The shell has stopped the run, at its count or at its cycles."""
    is_paused: bool
    """The shell has stopped the kernel after a silence, and can have it go on."""
    is_idle_counted: bool
    """That silence is the one that `idle` names. Otherwise it is the grace for late beats."""
    has_risen: bool
    """The result that `until` names has risen since the latest beat in."""
    has_risen_again: bool
    is_high: bool
    """That result is high."""
    is_observed: bool
    """The board is emulated, and so can see whether the kernel has settled."""
    is_settled: bool
    """The kernel can do nothing more unless it is given something."""
    is_changing: bool
    """A scalar result is changing."""
    is_bus_pending: bool = False
    """The kernel's register bus has commands to finish."""


class StallReason(NamedTuple):
    """Why a run that is not complete will get no further."""

    kind: Literal["hang", "short", "unrisen", "restless"]
    what: str
    cure: str


def judge(status: SlotStatus) -> Ending | StallReason | None:
    """How the run has ended, why it cannot end, or None if it goes on."""
    if status.is_bus_pending:
        return None
    end = status.end
    is_silent = end.idle_cycles is not None and status.silence_cycles >= end.idle_cycles
    if status.is_idle_counted:
        is_silent = status.is_paused
    is_overdue = end.idle_cycles is None and status.silence_cycles >= status.limit_cycles
    # Silicon shows no state. It gets the longest silence that the emulator would wait through.
    is_presumed = is_overdue and not (status.is_observed or status.is_changing)
    is_still = status.is_held or is_past_grace(status) or status.is_settled or is_silent or is_presumed
    has_risen = status.has_risen and status.is_taken and status.is_steady
    if end.cycles and status.has_started and not (status.is_held or is_silent or has_risen):
        return None
    if not (is_still or (has_risen and not status.has_streams)):
        return _restless(status) if is_overdue else None
    if status.is_delivered and (status.is_taken or status.is_held) and (ending := _ending(status, has_risen)):
        return ending
    return _stall(status) if status.silence_cycles >= 0 else None


def awaits_late_beats(status: SlotStatus) -> bool:
    """Whether the kernel has given all that is expected, so that the shell may stop it after its grace."""
    end = status.end
    is_complete = status.has_risen and not status.is_mid_frame if end.until else status.has_expected
    is_open_ended = end.cycles is None and end.idle_cycles is None
    return is_complete and is_open_ended and status.is_taken and status.is_steady and not status.is_held


def is_past_grace(status: SlotStatus) -> bool:
    """Whether the kernel has given all that is expected, and then been silent for its whole grace."""
    return status.is_paused and awaits_late_beats(status)


def together(verdicts: Sequence[Ending | StallReason | None]) -> Literal["ended", "stalled"] | None:
    """For runs that feed each other. While one goes on, it may yet move the others."""
    if None in verdicts:
        return None
    return "stalled" if any(isinstance(verdict, StallReason) for verdict in verdicts) else "ended"


def _ending(status: SlotStatus, has_risen: bool) -> Ending | None:
    """For a kernel that will do no more, and has left nothing half done."""
    end = status.end
    if status.is_short:
        return None
    # A result that was high all along has no rise to wait for.
    if has_risen or (status.is_high and not status.is_held):
        return "until"
    if end.counts and status.has_expected and (status.is_held or not end.until):
        return "count"
    if end.cycles and status.is_held:
        return "cycles"
    if end.until:
        return None
    return "frames" if status.has_expected and not end.cycles else "idle"


def why_still(status: SlotStatus) -> str:
    """Why a kernel is taken to do no more, in words."""
    if status.is_held or is_past_grace(status):
        return "it has had the cycles that were asked for" if status.end.cycles else "it has been stopped"
    if status.is_settled:
        return "it has nothing more to give" if status.is_taken else "its state no longer changes"
    return f"nothing has moved for {status.end.idle_cycles or status.limit_cycles:,} cycles"


def _stall(status: SlotStatus) -> StallReason:
    end, why = status.end, why_still(status)
    longer = "" if status.is_held or status.is_settled else "If it needs longer than that, raise idle. "
    if not status.is_delivered or not (status.is_taken or status.is_held):
        left = "output" if status.is_taken else "input"
        cure = f"{longer}A waveform (wave) shows what it waits for."
        return StallReason("hang", f"hangs: {left} is left, and {why}", cure)
    if status.is_short:
        counts = ", ".join(f"{count:,} for {name}" for name, count in end.counts.items())
        cure = f"{longer}Check the count and the scalars."
        return StallReason("short", f"is short of its count of {counts}: {why}", cure)
    cure = f"{longer}{end.until} must rise, or be high, once all input is taken."
    return StallReason("unrisen", f"never raised {end.until}: {why}", cure)


def _restless(status: SlotStatus) -> StallReason:
    return StallReason(
        "restless",
        f"has moved no beat for {status.limit_cycles:,} cycles, and its state is still changing",
        f"OpenDFE cannot tell whether it has more to give. {WAYS_TO_END}. A timeout makes the wait longer.",
    )
