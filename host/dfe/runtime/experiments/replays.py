"""The ways to play an experiment: whole, beside a reference, up to a beat, or recorded."""

import bisect
import math
import re
from dataclasses import replace
from pathlib import Path

from dfe.runtime.experiments.runner import (
    LONG_SILENCE_CYCLES,
    ExperimentResult,
    KernelExperiment,
    floods,
    play,
    play_quietly,
)
from dfe.transport.emulated import QUANTUM_CYCLES

WAVE_CYCLES_BEFORE = 20_000
_WAVE_CYCLES_AFTER = 100


def observe(experiment: KernelExperiment) -> ExperimentResult:
    """Runs an experiment to its end, and shows all that the kernel prints."""
    return play(experiment, lambda run: False)


def repeat(
    experiment: KernelExperiment, reference: ExperimentResult, *, is_bounded: bool = False
) -> ExperimentResult:
    """A run that ends as a flood once it has given far more than the reference.

    If it `is_bounded`, it also ends once it has taken far longer, as other data may.
    """
    max_cycles = 2 * reference.age_cycles + LONG_SILENCE_CYCLES if is_bounded else math.inf
    return play_quietly(experiment, lambda run: floods(run, reference) or run.age_cycles > max_cycles)


def cycle_of_beat(experiment: KernelExperiment, output: int, beat: int) -> int:
    """When an output gives that beat, counting from 0."""
    return up_to(experiment, output, beat).out_channels[output].latest_cycle


def first_beat_with_holes(experiment: KernelExperiment, output: int, beats: int) -> int:
    """The first of an output's beats whose `keep` has a 0 below a 1."""

    def has_holes(beat: int) -> bool:
        return up_to(experiment, output, beat).out_channels[output].flag("holes")

    return bisect.bisect(range(beats), False, key=has_holes)


def write_wave(experiment: KernelExperiment, trial: ExperimentResult, cycle: int | None, path: Path) -> None:
    """Writes the waveform of the stretch that leads up to a cycle, or with none to the run's end."""
    earliest = trial.age_cycles if cycle is None else cycle
    # The model's first exchange only asks who it is.
    start = QUANTUM_CYCLES + max(trial.opened_cycles + earliest - WAVE_CYCLES_BEFORE, 0)
    play_quietly(
        experiment,
        lambda run: cycle is not None and run.cycles + run.quiet_cycles > cycle + _WAVE_CYCLES_AFTER,
        path,
        start if trial.age_cycles else 0,
    )


def final_cycle(vcd: Path) -> int | None:
    """The last value of `slot0.cycle`. A crash takes the counters with it, but leaves the waveform."""
    content = vcd.read_bytes()
    declared = re.search(rb"\$scope module slot0 \$end\s+\$var wire +32 (\S+) cycle ", content)
    values = re.findall(rb"\nb([01]+) %b\n" % re.escape(declared[1]), content) if declared else []
    return max(int(values[-1], 2), 1) if values else None


def up_to(experiment: KernelExperiment, output: int, beat: int) -> ExperimentResult:
    """A run in which an output is closed after that beat."""
    request = experiment.request
    counts = {**request.counts, request.kernel.interface.outputs[output].name: beat + 1}
    limited = replace(experiment, request=replace(request, end=request.end.counting(counts)))
    return play_quietly(limited, lambda run: run.out_channels[output].stats.beats > beat)
