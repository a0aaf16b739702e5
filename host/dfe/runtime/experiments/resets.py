"""The experiments that show whether a run depends on what its kernel's reset leaves."""

from dataclasses import replace

from dfe.kernel.interface import KernelInterface
from dfe.runtime.experiments.recording import InterruptedSession, OpenFrameSession
from dfe.runtime.experiments.runner import EarlierRun, ExperimentResult, KernelExperiment
from dfe.runtime.experiments.stimulus import KernelStimulus

HEAVIEST_STALL = 255
"""The highest chance of a pause, in 256ths."""
_SHORT_RUN_CYCLES = 100_000


def can_block(interface: KernelInterface) -> bool:
    """Whether an output can be held back."""
    return any(stream.ready for stream in interface.outputs)


def reset_experiments(stimulus: KernelStimulus, calm: ExperimentResult) -> list[KernelExperiment]:
    """The runs that follow a reset, each of which must give what the `calm` one did."""
    request, longest = stimulus.request, 2 * calm.age_cycles
    preludes = {"after the same run and a reset": EarlierRun(request, longest)}
    if request.sources or stimulus.picked:
        preludes["after another run and a reset"] = EarlierRun(stimulus.other(), longest)
    if request.sources:
        preludes["after a reset in mid-frame"] = EarlierRun(stimulus.beginning(), longest, OpenFrameSession)
    experiments = [KernelExperiment(name, request, prelude=prelude) for name, prelude in preludes.items()]
    # Of several outputs, chance decides which are blocked when the reset comes.
    blockable = sum(stream.ready is not None for stream in request.kernel.interface.outputs)
    for attempt in range(4 * blockable if blockable > 1 else blockable):
        state = request.stall_state * (2 * attempt + 1) % (1 << 32)
        blocked = EarlierRun(
            replace(request, stall=(0, HEAVIEST_STALL), stall_state=state), longest, InterruptedSession
        )
        experiments.append(KernelExperiment("after a reset with output blocked", request, prelude=blocked))
    if request.sources:
        # This leaves the very value that the kernel next gets, for one that compares the two.
        first = EarlierRun(stimulus.beginning(1), longest, OpenFrameSession)
        experiments.append(KernelExperiment("after its first beat and a reset", request, prelude=first))
    return experiments


def power_up_experiments(stimulus: KernelStimulus, calm: ExperimentResult) -> list[KernelExperiment]:
    """One flip-flop starts at 0 under half of all seeds, so a short run gets more than two."""
    first = stimulus.seed % (1 << 30) + 1
    seeds = range(first, first + (8 if calm.cycles < _SHORT_RUN_CYCLES else 2))
    # With no reset, a first run relies on power-up. Only a later one has cycles that empty a pipeline first.
    request = stimulus.request
    prelude = (
        None if request.kernel.interface.resets else EarlierRun(request, calm.age_cycles, InterruptedSession)
    )
    return [KernelExperiment("with random power-up values", request, seed, prelude) for seed in seeds]
