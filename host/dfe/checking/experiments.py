"""The runs under stalls that are compared with the baseline, and what their failing suggests."""

from collections.abc import Collection
from dataclasses import replace

from dfe.kernel.interface import KernelInterface
from dfe.runtime.experiments.resets import HEAVIEST_STALL, can_block
from dfe.runtime.experiments.runner import ExperimentResult, KernelExperiment
from dfe.runtime.request import RunRequest

HEAVY_BACK_PRESSURE = "under heavy back-pressure"

_LIGHT, _HEAVY = 32, 205
"""Chances of a pause, in 256ths."""


def can_starve(interface: KernelInterface) -> bool:
    """Whether a kernel's inputs can have gaps. One without `valid` could not be told of them."""
    return bool(interface.inputs) and all(stream.valid for stream in interface.inputs)


def timing_experiments(request: RunRequest, baseline: ExperimentResult) -> list[KernelExperiment]:
    """The runs under stalls. The simplest come first, as their waveforms are the easiest to read."""
    interface = request.kernel.interface
    sides = []
    if can_starve(interface):
        sides.append(("starvation", 1, 0))
    if can_block(interface):
        sides.append(("back-pressure", 0, 1))
    if len(sides) == 2:
        sides.append(("starvation and back-pressure", 1, 1))
    heavy = [
        _heavy(baseline.cycles, [end.stats.beats for end in ends])
        for ends in (baseline.in_channels, baseline.out_channels)
    ]
    return [
        KernelExperiment(
            f"under {weight} {name}", replace(request, stall=(inputs * starves, outputs * blocks))
        )
        for name, starves, blocks in sides
        for weight, (inputs, outputs) in (("light", (_LIGHT, _LIGHT)), ("heavy", heavy))
    ]


def timing_cause(failed: Collection[KernelExperiment], interface: KernelInterface) -> str:
    """The likely cause, given which of those runs failed."""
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
    return min(max(256 - 256 * max(beats, default=0) // max(2 * cycles, 1), _HEAVY), HEAVIEST_STALL)
