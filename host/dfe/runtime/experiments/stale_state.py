"""Tells, by a trial in the emulator, whether a run could see what an earlier one left in its kernel.

The kernel's netlist is played from power-up, and again with every register and RAM unknown. Taint tracking
follows the unknown bits, so one trial covers every value that may have been left.

If the reset leaves no bit unknown, no data can reach what was left. Otherwise each run's own data is played:
up to a cycle by which no bit is unknown, or else to its end.
"""

import operator
import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from dfe.bitstream.kernel_netlist import TAINT_ARGUMENT, tainted_kernel
from dfe.data.buffer_contents import BufferContents
from dfe.errors import Error
from dfe.protocol.registers import MAX_COUNT
from dfe.runtime.end_condition import EndCondition
from dfe.runtime.experiments.recording import InterruptedSession, RecordingSession
from dfe.runtime.experiments.runner import (
    EARLY_CYCLES,
    EarlierRun,
    ExperimentResult,
    KernelExperiment,
    NeverBeganError,
    floods,
    play_quietly,
)
from dfe.runtime.experiments.stimulus import MAX_BYTES, first_beats, random_sources
from dfe.runtime.request import RunRequest
from dfe_emu.errors import EmulatorError

MAX_SHORT_BEATS = 1 << 14
"""Of each input and each count, in a run that is played whole without first playing its start."""
MAX_WHOLE_BEATS = 1 << 20
"""The same, of any run that is played whole."""
MAX_CYCLES = 1 << 22
"""Of each run of the trial."""
UNTRIED = (
    "its reset leaves some of its state, and the run cannot all be tried in the emulator first "
    "(if it never reads what was left, pass trust_reset=True)"
)
DEPENDS = "its results may depend on a register or RAM that its reset leaves alone"
_START_CYCLES = 2 * EARLY_CYCLES
"""Of a run of which only the start is played."""
_MAX_VERDICTS = 4096


class _Verdict(NamedTuple):
    """What is known of a kernel with some scalars."""

    reason: str = ""
    clears_all: bool = False
    """Whether the reset gives every variable its value, so that no data can reach what was left."""


_verdicts: LRUCache[tuple[object, ...], _Verdict] = LRUCache(_MAX_VERDICTS)
_passed: weakref.WeakKeyDictionary[RunRequest, list[object]] = weakref.WeakKeyDictionary()
"""Runs whose own data has passed, with the arrays that their buffers had then."""
_verdicts_lock = threading.Lock()


class _UndecidedError(Exception):
    """The trial cannot tell."""


def why_unrepeatable(request: RunRequest) -> str:
    """Why the run needs its kernel as it is at power-up. Empty if a reset will do."""
    if request.library:
        return ""
    case = (request.kernel.digest, *sorted(request.scalars.items()))
    arrays: list[object] = [window.contents.array for window in request.buffers.windows.values()]
    with _verdicts_lock:
        verdict, tried = _verdicts.get(case), _passed.get(request)
    if tried is not None and all(map(operator.is_, arrays, tried)):
        return ""
    try:
        verdict = verdict or _Verdict(clears_all=_clears_all(_plain(request)))
        reason = verdict.reason if any(verdict) else _try_own_data(_plain(request), _is_known(request))
    except (_UndecidedError, Error, EmulatorError, OSError) as error:
        cause = str(error).partition("\n")[0].rstrip(".:")
        reason = f"a trial in the emulator cannot tell whether its reset clears it ({cause})"
    with _verdicts_lock:
        _verdicts[case] = verdict if verdict and reason in ("", UNTRIED) else _Verdict(reason)
        if not reason:
            _passed[request] = arrays
    return "" if reason != DEPENDS and request.options.get("trust_reset") else reason


def _clears_all(request: RunRequest) -> bool:
    def has_begun(run: RecordingSession) -> bool:
        return run.cycles > 0 or _is_late(run)

    empty = _without_data(request)
    calm, tainted = _play(empty, has_begun), _play(empty, has_begun, is_tainted=True)
    return calm.state_after_reset is not None and calm.state_after_reset == tainted.state_after_reset


def _try_own_data(request: RunRequest, is_known: bool) -> str:
    if is_known and not _is_within(request, MAX_SHORT_BEATS) and (start := _start_of(request)):
        calm, tainted = _both_runs(start)
        if not _is_same(calm, tainted):
            return DEPENDS
        if calm.early_state and calm.early_state == tainted.early_state:
            return ""
    if is_known and _is_within(request, MAX_WHOLE_BEATS):
        return "" if _is_same(*_both_runs(request)) else DEPENDS
    return UNTRIED


def _is_known(request: RunRequest) -> bool:
    """Whether the host has all that the kernel will be given. An AXI master sees its memory's timing."""
    return not (
        request.is_open
        or any(source.values.is_link or source.values.buffer for source in request.sources)
        or any(window.contents.array is None for window in request.buffers.windows.values())
        or ((memory := request.kernel.interface.memory) and memory.masters)
    )


def _is_within(request: RunRequest, most_beats: int) -> bool:
    """Whether it is that short, and can be compared in memory."""
    sizes = [(source.stream, source.beats) for source in request.sources]
    sizes += [(stream, request.counts.get(stream.name, 0)) for stream in request.kernel.interface.outputs]
    fits = all(beats <= min(most_beats, MAX_BYTES // stream.beat_bytes) for stream, beats in sizes)
    return fits and max(request.end.cycles or 0, request.end.idle_cycles or 0) <= MAX_CYCLES // 4


def _start_of(request: RunRequest) -> RunRequest | None:
    """A run that its kernel cannot tell from the first cycles of this one, unless a count may stop it."""
    if min(request.counts.values(), default=MAX_COUNT) <= _START_CYCLES:
        return None
    # Whole frames may be only half of what is asked for.
    sources = tuple(first_beats(source, 2 * _START_CYCLES + 2) for source in request.sources)
    return replace(request, sources=sources, end=EndCondition(cycles=_START_CYCLES))


def _without_data(request: RunRequest) -> RunRequest:
    """A run of one cycle."""
    empty = tuple(source.cut(0, 0) for source in random_sources(request.kernel.interface, 0))
    return replace(request, sources=empty, end=EndCondition(cycles=1))


def _plain(request: RunRequest) -> RunRequest:
    """On the kernel with taint tracking, and with zeros for the values that only the real board has."""
    plain = {
        one: BufferContents(np.zeros(one.shape, one.dtype) if one.array is None else one.array)
        for one in request.used_buffers
        if one.handle
    }
    windows = {
        key: window._replace(contents=plain.get(window.contents, window.contents))
        for key, window in request.buffers.windows.items()
    }
    return replace(
        request,
        kernel=tainted_kernel(request.kernel),
        buffers=replace(request.buffers, windows=windows),
        timeout_s=None,
        wave=None,
        outputs={},
        output_buffers={},
    )


def _both_runs(request: RunRequest) -> tuple[ExperimentResult, ExperimentResult]:
    """From power-up, and from an unknown state."""
    calm = _play(request, _is_late)
    # Inputs that are cut short are all of one length, which the kernel need not want.
    has_run_dry = calm.ending == "hang" and any(one.stats.beats == one.beats for one in calm.in_channels)
    if calm.ending == "done" or has_run_dry:
        return calm, _play(request, lambda run: _is_late(run) or floods(run, calm), is_tainted=True)
    if calm.age_cycles > MAX_CYCLES:
        raise _UndecidedError(f"it takes more than {MAX_CYCLES:,} cycles there")
    raise _UndecidedError(f"it fails there: {calm.crash or calm.ending}")


def _play(
    request: RunRequest, stop: Callable[[RecordingSession], bool], *, is_tainted: bool = False
) -> ExperimentResult:
    experiment = KernelExperiment("from power-up", request)
    if is_tainted:
        # A kernel with no reset gets cycles before a run only once it has had one.
        earlier = EarlierRun(_without_data(request), EARLY_CYCLES, InterruptedSession)
        prelude = None if request.kernel.interface.resets else earlier
        experiment = KernelExperiment("from any state", request, prelude=prelude, arguments=(TAINT_ARGUMENT,))
    try:
        return play_quietly(experiment, stop)
    except NeverBeganError:
        raise _UndecidedError(f"it stops the simulation {experiment.name}") from None


def _is_late(run: RecordingSession) -> bool:
    return run.age_cycles > MAX_CYCLES


def _is_same(one: ExperimentResult, other: ExperimentResult) -> bool:
    summary = operator.attrgetter("ending", "results", "cycles", "pulses")
    return summary(one) == summary(other) and all(
        len(got) == len(due) and got.first_difference(due) is None
        for got, due in zip(one.outputs, other.outputs, strict=True)
    )
