"""The whole check of a kernel: a baseline with no stalls (the calm run), then runs that must match it."""

import re
import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dfe.bitstream.bus_stimulus import given_accesses
from dfe.bitstream.comparison import compare
from dfe.checking import experiments, symptoms
from dfe.checking.symptoms import FaultSymptom, Kind
from dfe.errors import Error, InputError
from dfe.kernel import Kernel
from dfe.kernel.port import KernelPort
from dfe.kernel.ports.validate import caveats
from dfe.runtime.experiments import replays
from dfe.runtime.experiments.resets import can_block, power_up_experiments, reset_experiments
from dfe.runtime.experiments.runner import ExperimentResult, KernelExperiment, NeverBeganError, suited
from dfe.runtime.experiments.stimulus import KernelStimulus

_COUNTER_NAME = re.compile(r"cyc|clock|clk|tick|time|stall|idle|busy|wait|laten|starv|blocked", re.IGNORECASE)
_COUNTER_BITS = 8
_NETLIST_TIMEOUT_S = 180
_CRASH = re.compile("did not end|crashed the simulation")
"""Such a model has no time to write the end of its waveform."""


@dataclass(frozen=True)
class CheckFinding:
    """One fault that a check found, with its likely cause."""

    kind: Kind
    text: str
    cause: str
    cycle: int | None = None
    """As `slot0.cycle` in the waveform counts."""
    wave: str | None = None
    runs: Sequence[str] = ()
    """All that show it. The cycle and the waveform are of the first."""
    details: Sequence[str] = ()
    """Further lines, such as the values and inputs near a wrong beat."""


@dataclass
class CheckResult:
    """All that a check ran and found."""

    stimulus: KernelStimulus
    """As it was used."""
    runs: dict[str, str] = field(default_factory=dict)
    """For each, "ok", "failed", or "skipped" if the kernel stopped the simulation before it began."""
    findings: list[CheckFinding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cycles: int = 0
    """Of the calm run."""
    beats: dict[str, int] = field(default_factory=dict)
    """What each output gave in it."""


@dataclass(frozen=True)
class _FailedExperiment:
    """An experiment that went wrong, with its result and its symptom."""

    experiment: KernelExperiment
    trial: ExperimentResult
    symptom: FaultSymptom


def examine(stimulus: KernelStimulus, waves: Path, wave_suffix: str, ignored: Collection[str]) -> CheckResult:
    """Checks a kernel's behaviour on a stimulus.

    Waveforms go in the folder `waves`. The scalar results in `ignored` are not compared.
    """
    suite = _CheckSuite(suited(stimulus), ignored)
    for failures in suite.groups():
        suite.verdict.findings.append(_finding(failures, waves, wave_suffix))
    _compare_with_netlist(suite.verdict, waves)
    return suite.verdict


class _CheckSuite:
    """The experiments of one check, in groups that share a cause."""

    def __init__(self, stimulus: KernelStimulus, ignored: Collection[str]) -> None:
        self._baseline, self._failure = _baseline_run(stimulus)
        notes = []
        if self._failure and stimulus.picked:
            # The kernel is not to blame for a value that the user never chose.
            plain = stimulus.without_picks()
            baseline, failure = _baseline_run(plain)
            if not failure:
                tried = ", ".join(f"{name} = {value}" for name, value in stimulus.picked.items())
                notes.append(f"scalars were left at 0, as with {tried}: {self._failure.symptom.text}")
                stimulus, self._baseline, self._failure = plain, baseline, None
        self._stimulus = stimulus
        self._interface = stimulus.request.kernel.interface
        self._ignored = set(ignored)
        beats = {channel.stream.name: channel.stats.beats for channel in self._baseline.out_channels}
        self.verdict = CheckResult(stimulus, notes=notes, cycles=self._baseline.cycles, beats=beats)

    def groups(self) -> Iterator[list[_FailedExperiment]]:
        """The failures, gathered by their likely root cause."""
        self.verdict.runs["in a calm run"] = "failed" if self._failure else "ok"
        if self._failure:
            yield [self._failure]
            return
        self.verdict.notes += self._coverage_gaps()
        yield from self._timing_groups()
        stimulus, baseline = self._stimulus, self._baseline
        leaks = self._failures(reset_experiments(stimulus, baseline), self._ignored)
        unknowns = self._failures(power_up_experiments(stimulus, baseline), self._ignored)
        # A register that reset leaves alone shows up in both, unless it has an initial value.
        if leaks and not self._interface.resets:
            yield _with_cause(
                leaks + unknowns, "reset", "the kernel keeps state, and has no reset to clear it"
            )
        elif leaks:
            cause = "reset misses a register or memory. An initial value holds only for the first run"
            yield _with_cause(leaks + unknowns, "reset", cause)
        elif unknowns:
            cause = "a register or memory is read before it is reset or written, or an x reaches the output"
            yield _with_cause(unknowns, "power-up", cause)

    def _timing_groups(self) -> Iterator[list[_FailedExperiment]]:
        stalled = experiments.timing_experiments(self._stimulus.request, self._baseline)
        if not stalled:
            return
        failures = self._failures(stalled, self._ignored | self._cycle_counters())
        if violations := [failure for failure in failures if failure.symptom.kind == "handshake"]:
            # Whatever else goes wrong under back-pressure most likely follows from the violation.
            rest = [failure for failure in failures if failure.symptom.kind != "handshake"]
            yield violations + [failure for failure in rest if failure.experiment.request.stall[1]]
            failures = [failure for failure in rest if not failure.experiment.request.stall[1]]
        if failures:
            first = failures[0].symptom
            cause = experiments.timing_cause([failure.experiment for failure in failures], self._interface)
            yield _with_cause(failures, first.kind, first.cause or cause)

    def _failures(self, planned: list[KernelExperiment], ignored: Collection[str]) -> list[_FailedExperiment]:
        failures, runs = [], self.verdict.runs
        for experiment in planned:
            if runs.get(experiment.name) == "failed":
                continue
            try:
                trial = replays.repeat(experiment, self._baseline)
            except NeverBeganError:
                runs.setdefault(experiment.name, "skipped")
                continue
            symptom = symptoms.fault(trial)
            symptom = symptom or symptoms.difference(trial, self._baseline, experiment.request, ignored)
            if not symptom and experiment.name == experiments.HEAVY_BACK_PRESSURE:
                symptom = symptoms.waits_for_ready(trial)
            runs[experiment.name] = "failed" if symptom else "ok"
            if symptom:
                failures.append(_FailedExperiment(experiment, replace(trial, outputs=()), symptom))
        return failures

    def _cycle_counters(self) -> set[str]:
        """Results that measure time, and so may change with it."""
        request = self._stimulus.request
        registers = (KernelPort(hex(read.address), False, 32) for read in request.register_reads)
        ports = [port for port in (*self._interface.results, *registers) if port.name not in self._ignored]
        if not ports:
            return set()
        baseline = self._baseline
        other = replays.repeat(
            KernelExperiment("with other data", self._stimulus.other()), baseline, is_bounded=True
        )
        counts = {end.stats.beats for end in [*baseline.in_channels, *baseline.out_channels]}
        counts |= {source.frames for source in self._stimulus.request.sources}
        counters = [
            port.name
            for port in ports
            # A kernel without input may work ahead of its count while its output waits.
            if not self._interface.inputs
            or _COUNTER_NAME.search(port.name)
            or (
                port.width >= _COUNTER_BITS
                and other.results.get(port.name) == baseline.results.get(port.name)
                and baseline.results.get(port.name) not in counts
            )
        ]
        if counters:
            self.verdict.notes.append(
                f"may count cycles, so not compared under stalls: {', '.join(counters)}"
            )
        return set(counters)

    def _coverage_gaps(self) -> Iterator[str]:
        """Ways in which a pass means less than it seems to."""
        baseline, interface = self._baseline, self._interface
        frames_in = min((source.frames for source in self._stimulus.request.main_sources), default=0)
        yield from self._stimulus.request.kernel.spec.notes
        yield from caveats(interface)
        for channel in baseline.in_channels:
            if channel.stats.beats < channel.beats:
                name, taken = channel.stream.name, channel.stats.beats
                yield f"{name} took only {taken:,} of its {channel.beats:,} random beats"
        for output, beats in zip(baseline.out_channels, baseline.outputs, strict=True):
            name = output.stream.name
            if not beats:
                yield f"{name} gave nothing, so it was not tested"
            elif len(beats) > 1 and (beats.data == beats.data[0]).all():
                yield f"every beat of {name} is the same, so little was tested. Try --set, or other data"
            if beats and output.stream.last and not beats.frames:
                yield f"{name} never ended a frame"
            elif output.stream.last and 0 < beats.frames < frames_in:
                yield f"{name} ended {beats.frames:,} frames of the {frames_in:,} that went in"
        if not interface.outputs and not any(baseline.results.values()):
            yield "every result is 0, so little was tested. Try --set, or other data"
        if interface.bus and not (self._stimulus.request.first_writes or self._stimulus.request.last_reads):
            yield "its register bus was left idle. Try --register and --read"
        if interface.inputs and not experiments.can_starve(interface):
            yield "no starvation was tried, as an input has no valid"
        if interface.outputs and not can_block(interface):
            yield "no back-pressure was tried, as no output has a ready"


def _baseline_run(stimulus: KernelStimulus) -> tuple[ExperimentResult, _FailedExperiment | None]:
    experiment = KernelExperiment("in a calm run", stimulus.request)
    trial = judged = replays.observe(experiment)
    has_run_dry = any(channel.stats.beats == channel.beats for channel in trial.in_channels)
    if trial.ending == "hang" and stimulus.is_random and has_run_dry:
        # Random inputs are all of one length, which the kernel need not want.
        judged = replace(trial, ending="done")
    symptom = symptoms.fault(judged) or symptoms.dead_end(judged)
    if (
        symptom
        and symptom.kind == "silent"
        and stimulus.request.kernel.interface.bus
        and not trial.out_channels
    ):
        symptom = None  # All that it gives may be in registers that nobody has asked for.
    resets = stimulus.request.kernel.interface.resets
    if (
        symptom
        and symptom.kind == "hang"
        and resets
        and not any(channel.stats.beats for channel in trial.in_channels)
    ):
        level = "low" if resets[0].active_low else "high"
        held = f"It may be held in reset: {resets[0].port.name} is taken to be active {level}"
        symptom = replace(symptom, cause=f"{symptom.cause}. {held}")
    if symptom and stimulus.is_random and symptom.kind in ("hang", "crash"):
        symptom = replace(symptom, cause=f"{symptom.cause}. If random data will not do, pass INPUT files")
    return trial, _FailedExperiment(experiment, trial, symptom) if symptom else None


def _with_cause(failures: list[_FailedExperiment], kind: Kind, cause: str) -> list[_FailedExperiment]:
    first, *others = failures
    return [replace(first, symptom=replace(first.symptom, kind=kind, cause=cause)), *others]


def _compare_with_netlist(verdict: CheckResult, waves: Path) -> None:
    request = verdict.stimulus.request
    writes = ((write.address, write.value) for write in request.first_writes)
    accesses = given_accesses(writes, [read.address for read in request.last_reads])
    late = threading.Event()
    timer = threading.Timer(_NETLIST_TIMEOUT_S, late.set)
    timer.start()
    try:
        found = compare(request.kernel, (request.sources, request.scalars), late, accesses)
    except Error as error:
        why = f"that takes over {_NETLIST_TIMEOUT_S} s. A build does compare" if late.is_set() else str(error)
        verdict.notes.append(f"not compared with its netlist, as {' '.join(why.split())}")
        return
    finally:
        timer.cancel()
    verdict.runs["as synthesis reads it"] = "failed" if found else "ok"
    if found:
        wave = _new_wave(waves, request.kernel, ".netlist.vcd")
        shutil.copyfile(found.wave, wave)
        verdict.findings.append(
            CheckFinding("netlist", found.text, found.cause, found.cycle, str(wave), [found.trial])
        )


def _new_wave(waves: Path, kernel: Kernel, suffix: str) -> Path:
    wave = waves / (re.sub(r"\W", "_", kernel.name) + suffix)
    try:
        waves.mkdir(parents=True, exist_ok=True)
        wave.write_bytes(b"")
    except OSError as error:
        raise InputError(
            f"cannot write {wave}: {error.strerror}. Choose another folder with --waves"
        ) from None
    return wave


def _finding(failures: list[_FailedExperiment], waves: Path, wave_suffix: str) -> CheckFinding:
    experiment, trial, symptom = failures[0].experiment, failures[0].trial, failures[0].symptom
    cycle, output, beat = symptom.cycle, symptom.output, symptom.beat
    if output is not None:
        if beat is None:
            beat = replays.first_beat_with_holes(experiment, output, trial.out_channels[output].stats.beats)
        cycle = replays.cycle_of_beat(experiment, output, beat)
    is_crash = trial.ending == "crash"
    suffix = ".vcd" if is_crash else wave_suffix
    wave = _new_wave(waves, experiment.request.kernel, f".{symptom.kind}{suffix}")
    replays.write_wave(experiment, trial, cycle, wave.absolute())
    if is_crash and not _CRASH.search(trial.crash):
        cycle = replays.final_cycle(wave)
    runs = [failure.experiment.name for failure in failures]
    return CheckFinding(symptom.kind, symptom.text, symptom.cause, cycle, str(wave), runs)
