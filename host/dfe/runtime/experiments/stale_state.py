"""Tells, by a trial in the emulator, whether a run could see what an earlier one left in its kernel.

The trial has the run's own scalars, and is made on the start of its inputs and on random data. Each is
played from power-up, then after other runs and a reset, and then with random values in every register and
RAM. All must give the same. Its verdict is kept. Other data could reach other state, so each later run
is also played whole, from power-up and from random values.
"""

import contextlib
import functools
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from dfe.data.buffer_contents import BufferContents
from dfe.errors import Error
from dfe.image import Image, find_target
from dfe.kernel import Kernel
from dfe.kernel.initial_state import survey, without_initial_values
from dfe.runtime.end_condition import EndCondition
from dfe.runtime.experiments.recording import RecordingSession
from dfe.runtime.experiments.resets import power_up_experiments, reset_experiments
from dfe.runtime.experiments.runner import (
    ExperimentResult,
    KernelExperiment,
    NeverBeganError,
    floods,
    play_quietly,
    suited,
)
from dfe.runtime.experiments.stimulus import (
    MAX_BYTES,
    SOURCE_BEATS,
    KernelStimulus,
    first_beats,
    random_sources,
)
from dfe.runtime.request import RunRequest
from dfe_emu import cache
from dfe_emu.errors import EmulatorError

MAX_BEATS = 1 << 14
"""Of each input, and of each count."""
MAX_WHOLE_BEATS = 1 << 20
"""The same, of a run that is played whole for a board whose link is far slower than the emulator."""
MAX_CYCLES = 1 << 22
"""Of each run of the trial."""
_MAX_VERDICTS = 4096

_verdicts: LRUCache[tuple[object, ...], str] = LRUCache(_MAX_VERDICTS)
_passed_whole: weakref.WeakSet[RunRequest] = weakref.WeakSet()
_verdicts_lock = threading.Lock()


class _UndecidedError(Exception):
    """The trial cannot tell. That may pass, so it is not written to the cache."""


def why_unrepeatable(request: RunRequest, *, must_see_all: bool = False) -> str:
    """Why the run needs its kernel as it is at power-up. Empty if a reset will do.

    With `must_see_all`, that the run cannot be played whole is a reason too.
    """
    if request.library:
        return ""
    if request.is_open and request.kernel.interface.bus:
        return "a stream may read any of its registers"
    end = request.end
    case: tuple[object, ...] = (
        request.kernel.digest,
        tuple(sorted(request.scalars.items())),
        request.sof,
        end.until,
        *sorted(request.whole),
    )
    if request.kernel.interface.bus:
        case += (cache.digest(repr((request.register_writes, request.register_reads))),)
    is_playable = _is_playable(request, MAX_WHOLE_BEATS if must_see_all else MAX_BEATS)
    with _verdicts_lock:
        verdict, has_passed = _verdicts.get(case), request in _passed_whole
    try:
        if verdict is None:
            verdict = _cached(request, repr(case))
        if is_playable and not (verdict or has_passed):
            verdict = _try_whole(request)
    except (_UndecidedError, Error, EmulatorError, OSError) as error:
        cause = str(error).partition("\n")[0].rstrip(".:")
        verdict = f"a trial in the emulator cannot tell whether its reset clears it ({cause})"
    with _verdicts_lock:
        _verdicts[case] = verdict = verdict or _verdicts.get(case, "")
        if is_playable:
            _passed_whole.add(request)
    if must_see_all and not (verdict or is_playable):
        return "a trial in the emulator cannot be given all of its input"
    return verdict


def _is_playable(request: RunRequest, most_beats: int) -> bool:
    """Whether all of its input is known beforehand, and it is short enough to be compared in memory."""
    if (
        request.is_open
        or any(source.values.is_link for source in request.sources)
        or _has_kept_buffers(request)
    ):
        return False
    sizes = [(source.stream, source.beats) for source in request.sources]
    sizes += [(stream, request.counts.get(stream.name, 0)) for stream in request.kernel.interface.outputs]
    fits = all(beats <= min(most_beats, MAX_BYTES // stream.beat_bytes) for stream, beats in sizes)
    return fits and max(request.end.cycles or 0, request.end.idle_cycles or 0) <= MAX_CYCLES // 4


def _cached(request: RunRequest, case: str) -> str:
    def fill(folder: Path) -> None:
        (folder / "verdict").write_text(_try(request), encoding="utf-8")

    shell = Image(find_target("emu"), (request.kernel,)).hash
    method = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return (cache.entry("trials", cache.digest(case, shell, *method), fill) / "verdict").read_text("utf-8")


def _try(request: RunRequest) -> str:
    found = survey(request.kernel)
    if found.counters:
        return f"nothing clears its register {found.counters[0]}"
    has_given = False
    for stimulus in _stimuli(request):
        calm = _calm_run(stimulus)
        has_given |= any(map(len, calm.outputs)) or not calm.out_channels
        for experiment in reset_experiments(stimulus, calm):
            if _differs(experiment, calm):
                return f"its results change {experiment.name}"
        if reason := _try_random_state(stimulus, calm):
            return reason
    if not has_given:
        raise _UndecidedError("it gives no output there")
    return ""


def _try_whole(request: RunRequest) -> str:
    stimulus = KernelStimulus(_plain(request), seed=0, is_random=False, picked={})
    return _try_random_state(stimulus, _calm_run(stimulus))


def _try_random_state(stimulus: KernelStimulus, calm: ExperimentResult) -> str:
    scrambled = replace(stimulus.request, kernel=_uninitialised(stimulus.request.kernel))
    experiments = (replace(one, request=scrambled) for one in power_up_experiments(stimulus, calm))
    differs = any(_differs(experiment, calm) for experiment in experiments)
    return "its results depend on a register or RAM that its reset leaves alone" * differs


@functools.lru_cache(8)
def _uninitialised(kernel: Kernel) -> Kernel:
    return without_initial_values(kernel) if survey(kernel).uninitialised else kernel


def _plain(request: RunRequest) -> RunRequest:
    """With zeros for the values that only the real board has."""
    windows = dict(request.buffers.windows)
    for key, window in windows.items():
        if (contents := window.contents).handle:
            values = np.zeros(contents.shape, contents.dtype) if contents.array is None else contents.array
            windows[key] = replace(window, contents=BufferContents(values))
    buffers = replace(request.buffers, windows=windows)
    return replace(
        request, stall=(0, 0), timeout_s=None, wave=None, outputs={}, output_buffers={}, buffers=buffers
    )


def _has_kept_buffers(request: RunRequest) -> bool:
    return any(contents.handle for contents in request.used_buffers)


def _stimuli(request: RunRequest) -> Iterator[KernelStimulus]:
    """A stream has no inputs yet, and an input that another kernel feeds has no data."""
    made = random_sources(request.kernel.interface, 0)
    plain = replace(_plain(request), end=_bounded(request))
    if any(source.beats for source in request.sources):
        pairs = zip(request.sources, made, strict=True)
        own = tuple(
            random if real.values.is_link or real.values.buffer else first_beats(real, MAX_BEATS)
            for real, random in pairs
        )
        yield KernelStimulus(replace(plain, sources=own), seed=0, is_random=False, picked={})
    yield suited(KernelStimulus(replace(plain, sources=made), seed=1 << 8, is_random=bool(made), picked={}))


def _bounded(request: RunRequest) -> EndCondition:
    """The caller's end, made late enough to show something and early enough to be quick."""
    end, interface = request.end, request.kernel.interface
    counts = {name: min(max(count, SOURCE_BEATS), MAX_BEATS) for name, count in end.counts.items()}
    if not interface.inputs and not end.is_stated:
        counts = {stream.name: SOURCE_BEATS for stream in interface.outputs}
    most = MAX_CYCLES // 4
    return EndCondition(
        counts,
        end.until,
        cycles=end.cycles and min(max(end.cycles, SOURCE_BEATS), most),
        idle_cycles=end.idle_cycles and min(end.idle_cycles, most),
    )


def _calm_run(stimulus: KernelStimulus) -> ExperimentResult:
    trial = play_quietly(KernelExperiment("from power-up", stimulus.request), _is_late)
    # Inputs that are made up or cut short are all of one length, which the kernel need not want.
    has_run_dry = trial.ending == "hang" and any(
        channel.stats.beats == channel.beats for channel in trial.in_channels
    )
    if trial.ending == "done" or has_run_dry:
        return trial
    if trial.age_cycles > MAX_CYCLES:
        raise _UndecidedError(f"it takes more than {MAX_CYCLES:,} cycles there")
    raise _UndecidedError(f"it fails there: {trial.crash or trial.ending}")


def _is_late(run: RecordingSession) -> bool:
    return run.age_cycles > MAX_CYCLES


def _differs(experiment: KernelExperiment, calm: ExperimentResult) -> bool:
    with contextlib.suppress(NeverBeganError):
        trial = play_quietly(experiment, lambda run: _is_late(run) or floods(run, calm))
        if (trial.ending, trial.results, trial.cycles) != (calm.ending, calm.results, calm.cycles):
            return True
        pairs = zip(trial.outputs, calm.outputs, strict=True)
        return any(len(got) != len(due) or got.first_difference(due) is not None for got, due in pairs)
    raise _UndecidedError(f"it stops the simulation {experiment.name}")
