"""The runs that are compared with the calm one, and what their failing suggests."""

from collections.abc import Collection
from dataclasses import replace

from dfe.board.request import Request
from dfe.check.bench import Experiment, Prelude, Trial
from dfe.check.recording import Interrupted, Unfinished
from dfe.check.stimulus import Stimulus
from dfe.kernel.interface import Interface

HEAVY_BACK_PRESSURE = "under heavy back-pressure"

_LIGHT, _HEAVY, _HEAVIEST = 32, 205, 255
"""Chances of a pause, in 256ths."""
_SHORT_RUN_CYCLES = 100_000


def can_starve(interface: Interface) -> bool:
    """An input without `valid` could not be told of a gap."""
    return bool(interface.inputs) and all(stream.valid for stream in interface.inputs)


def can_block(interface: Interface) -> bool:
    return any(stream.ready for stream in interface.outputs)


def timing_experiments(request: Request, calm: Trial) -> list[Experiment]:
    """The simplest first, as theirs are the easiest waveforms to read."""
    interface = request.kernel.interface
    sides = []
    if can_starve(interface):
        sides.append(("starvation", 1, 0))
    if can_block(interface):
        sides.append(("back-pressure", 0, 1))
    if len(sides) == 2:
        sides.append(("starvation and back-pressure", 1, 1))
    heavy = [_heavy(calm.cycles, [end.stats.beats for end in ends]) for ends in (calm.feeds, calm.drains)]
    return [
        Experiment(f"under {weight} {name}", replace(request, stall=(inputs * starves, outputs * blocks)))
        for name, starves, blocks in sides
        for weight, (inputs, outputs) in (("light", (_LIGHT, _LIGHT)), ("heavy", heavy))
    ]


def reset_experiments(stimulus: Stimulus, calm: Trial) -> list[Experiment]:
    request, longest = stimulus.request, 2 * calm.age_cycles
    preludes = {"after the same run and a reset": Prelude(request, longest)}
    if request.sources or stimulus.picked:
        preludes["after another run and a reset"] = Prelude(stimulus.other(), longest)
    if request.sources:
        preludes["after a reset in mid-frame"] = Prelude(stimulus.beginning(), longest, Unfinished)
    if can_block(request.kernel.interface):
        blocked = replace(request, stall=(0, _HEAVIEST))
        preludes["after a reset with output blocked"] = Prelude(blocked, longest, Interrupted)
    return [Experiment(name, request, prelude=prelude) for name, prelude in preludes.items()]


def power_up_experiments(stimulus: Stimulus, calm: Trial) -> list[Experiment]:
    """One flip-flop starts at 0 under half of all seeds, so a short run gets more than two."""
    first = stimulus.seed % (1 << 30) + 1
    seeds = range(first, first + (8 if calm.cycles < _SHORT_RUN_CYCLES else 2))
    return [Experiment("with random power-up values", stimulus.request, seed) for seed in seeds]


def timing_cause(failed: Collection[Experiment], interface: Interface) -> str:
    stalls = [experiment.request.stall for experiment in failed]
    by_starvation = any(not outputs for _, outputs in stalls)
    by_back_pressure = any(not inputs for inputs, _ in stalls)
    if by_starvation and by_back_pressure:
        return "something advances with every cycle, not with every beat (valid && ready)"
    if by_starvation and any(stream.latency is not None for stream in interface.outputs):
        return "the latency is not as stated, or a register advances while the input's valid is low"
    if by_starvation:
        return "something advances, or reads the input, while the input's valid is low"
    if by_back_pressure and not all(stream.ready for stream in interface.inputs):
        return "an input has no ready, so its beats are lost while the output waits. Give it one"
    if by_back_pressure:
        return "something advances, or a buffer overflows, while the output waits for ready"
    return "a stage goes wrong when its input runs dry while its output waits"


def _heavy(cycles: int, beats: list[int]) -> int:
    """A pause lasts twice as long as the kernel takes for a beat, or a slow one would never notice."""
    return min(max(256 - 256 * max(beats, default=0) // max(2 * cycles, 1), _HEAVY), _HEAVIEST)
