"""Tells, by a trial in the emulator, whether a run could see what an earlier one left in its kernel.

The first trial has the run's own scalars, and is made on the start of its inputs and on random data. Each is
played from power-up, then after other runs and a reset, and then with random values in every register and
RAM. All must give the same. Its verdict is kept.

Other data could reach other state. So unless the reset clears every variable, each run's own data is played
too: up to a cycle by which the random values have all been overwritten, or else to its end.
"""

import functools
import json
import operator
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from dfe.data.buffer_contents import BufferContents
from dfe.errors import Error
from dfe.image import Image, find_target
from dfe.kernel import Kernel
from dfe.kernel.initial_state import survey, without_initial_values
from dfe.protocol.registers import MAX_COUNT
from dfe.runtime.end_condition import EndCondition
from dfe.runtime.experiments.recording import RecordingSession
from dfe.runtime.experiments.resets import power_up_experiments, reset_experiments
from dfe.runtime.experiments.runner import (
    EARLY_CYCLES,
    EarlierRun,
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
"""Of each input, and of each count, in the first trial."""
MAX_WHOLE_BEATS = 1 << 20
"""The same, of a run that is played whole."""
MAX_CYCLES = 1 << 22
"""Of each run of the trial."""
UNTRIED = (
    "its reset leaves some of its state, and the run's data cannot all be tried in the emulator first "
    "(if it never reads what was left, pass trust_reset=True)"
)
_DEPENDS = "its results depend on a register or RAM that its reset leaves alone"
_START_CYCLES = 2 * EARLY_CYCLES
"""Of a run of which only the start is played."""
_MAX_VERDICTS = 4096


class _Verdict(NamedTuple):
    """What the first trial found."""

    reason: str = ""
    clears_all: bool = False
    """Whether the reset gives every variable its value, so that no data can reach what was left."""


_verdicts: LRUCache[tuple[object, ...], _Verdict] = LRUCache(_MAX_VERDICTS)
_passed: weakref.WeakKeyDictionary[RunRequest, list[object]] = weakref.WeakKeyDictionary()
"""Runs whose own data has passed, with the arrays that their buffers had then."""
_verdicts_lock = threading.Lock()


class _UndecidedError(Exception):
    """The trial cannot tell. That may pass, so it is not written to the cache."""


def why_unrepeatable(request: RunRequest) -> str:
    """Why the run needs its kernel as it is at power-up. Empty if a reset will do."""
    if request.library:
        return ""
    case: tuple[object, ...] = (
        request.kernel.digest,
        tuple(sorted(request.scalars.items())),
        request.sof,
        request.end.until,
        *sorted(request.whole),
    )
    if request.kernel.interface.bus:
        case += (cache.digest(repr((request.register_writes, request.register_reads))),)
    arrays: list[object] = [window.contents.array for window in request.buffers.windows.values()]
    with _verdicts_lock:
        verdict, tried = _verdicts.get(case), _passed.get(request)
    has_passed = tried is not None and all(map(operator.is_, arrays, tried))
    try:
        verdict = verdict or _cached(request, repr(case))
        own = "" if verdict.reason or verdict.clears_all or has_passed else _try_own_data(request)
    except (_UndecidedError, Error, EmulatorError, OSError) as error:
        cause = str(error).partition("\n")[0].rstrip(".:")
        own = f"a trial in the emulator cannot tell whether its reset clears it ({cause})"
    with _verdicts_lock:
        if own and own != UNTRIED:
            verdict = _Verdict(own)
        assert verdict
        if verdict.reason or case not in _verdicts:
            _verdicts[case] = verdict
        if not own:
            _passed[request] = arrays
    return verdict.reason or own


def _cached(request: RunRequest, case: str) -> _Verdict:
    def fill(folder: Path) -> None:
        (folder / "verdict").write_text(json.dumps(_try(request)))

    shell = Image(find_target("emu"), (request.kernel,)).hash
    method = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = cache.entry("trials", cache.digest(case, shell, *method), fill)
    return _Verdict(*json.loads((folder / "verdict").read_bytes()))


def _try(request: RunRequest) -> _Verdict:
    found = survey(request.kernel)
    if found.counters:
        return _Verdict(f"nothing clears its register {found.counters[0]}")
    has_given, states = False, []
    for stimulus in _stimuli(request):
        calm = _calm_run(stimulus)
        has_given |= any(map(len, calm.outputs)) or not calm.out_channels
        for experiment in reset_experiments(stimulus, calm):
            if not _repeat(experiment, calm):
                return _Verdict(f"its results change {experiment.name}")
        if not (trials := _from_random_state(stimulus, calm)):
            return _Verdict(_DEPENDS)
        states.append({trial.state_after_reset for trial in trials})
    if not has_given:
        raise _UndecidedError("it gives no output there")
    return _Verdict(clears_all=all(len(one) == 1 for one in states))


def _try_own_data(request: RunRequest) -> str:
    plain = _plain(request)
    if _is_known(request):
        if not _is_within(request, MAX_BEATS) and (start := _start_of(plain)):
            if not (trials := _own_trials(start)):
                return _DEPENDS
            if trials[0].early_state and len({trial.early_state for trial in trials}) == 1:
                return ""
        if _is_within(request, MAX_WHOLE_BEATS):
            return "" if _own_trials(plain) else _DEPENDS
    return "" if request.options.get("trust_reset") else UNTRIED


def _is_known(request: RunRequest) -> bool:
    """Whether the host has all that the kernel will be given."""
    return not (
        request.is_open
        or any(source.values.is_link or source.values.buffer for source in request.sources)
        or any(window.contents.array is None for window in request.buffers.windows.values())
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


def _own_trials(request: RunRequest) -> list[ExperimentResult]:
    stimulus = KernelStimulus(request, seed=0, is_random=False, picked={})
    return _from_random_state(stimulus, _calm_run(stimulus))


def _from_random_state(stimulus: KernelStimulus, calm: ExperimentResult) -> list[ExperimentResult]:
    """Runs that start with random values in every register and RAM. None, if one gives other results."""
    scrambled = replace(stimulus.request, kernel=_uninitialised(stimulus.request.kernel))
    # A kernel with no reset gets cycles before a run only once it has had one. This one has no data.
    empty = tuple(source.cut(0, 0) for source in scrambled.sources)
    least = EarlierRun(replace(scrambled, sources=empty, end=EndCondition(cycles=1)), calm.age_cycles)
    trials = []
    for experiment in power_up_experiments(stimulus, calm):
        trial = _repeat(replace(experiment, request=scrambled, prelude=experiment.prelude and least), calm)
        if not trial or (trial.pulses != calm.pulses and not experiment.prelude):
            return []
        trials.append(trial)
    return trials


@functools.lru_cache(8)
def _uninitialised(kernel: Kernel) -> Kernel:
    return without_initial_values(kernel) if survey(kernel).uninitialised else kernel


def _plain(request: RunRequest) -> RunRequest:
    """With zeros for the values that only the real board has."""
    plain = {
        one: BufferContents(np.zeros(one.shape, one.dtype) if one.array is None else one.array)
        for one in request.used_buffers
        if one.handle
    }
    windows = {
        key: window._replace(contents=plain.get(window.contents, window.contents))
        for key, window in request.buffers.windows.items()
    }
    buffers = replace(request.buffers, windows=windows)
    return replace(
        request, stall=(0, 0), timeout_s=None, wave=None, outputs={}, output_buffers={}, buffers=buffers
    )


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


def _repeat(experiment: KernelExperiment, calm: ExperimentResult) -> ExperimentResult | None:
    """What comes of the experiment, if that is what came of the `calm` run."""
    try:
        trial = play_quietly(experiment, lambda run: _is_late(run) or floods(run, calm))
    except NeverBeganError:
        raise _UndecidedError(f"it stops the simulation {experiment.name}") from None
    if (trial.ending, trial.results, trial.cycles) != (calm.ending, calm.results, calm.cycles):
        return None
    pairs = zip(trial.outputs, calm.outputs, strict=True)
    is_same = all(len(got) == len(due) and got.first_difference(due) is None for got, due in pairs)
    return trial if is_same else None
