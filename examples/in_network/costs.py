"""What a distributed computation costs: cycles of the network, and seconds of the slowest rank's host."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dfe

Array = NDArray[Any]
Version = Callable[[dfe.Ring, "Costs", Array], Array]


@dataclass
class Costs:
    cycles: int = 0
    tries: int = 1
    """How often each host does each step. The fastest counts."""
    steps_s: list[list[float]] = field(default_factory=list)
    """For each step of the hosts' work, what each took."""

    @property
    def host_s(self) -> float:
        return sum(map(max, self.steps_s))

    def on_each_host(self, work: Callable[..., Array], *arguments: Sequence[Any] | Array) -> list[Array]:
        """The ranks take turns here, but each would have a host of its own."""
        results, times_s = [], []
        for own in zip(*arguments, strict=True):
            best_s = math.inf
            for _ in range(self.tries):
                began_s = time.perf_counter()
                result = work(*own)
                best_s = min(best_s, time.perf_counter() - began_s)
            results.append(result)
            times_s.append(best_s)
        self.steps_s.append(times_s)
        return results

    def of(self, result: dfe.RingResult, stages: Sequence[dfe.Stage] = ()) -> list[Array]:
        """What each rank gets: from a collective, or from these stages of a run."""
        self.cycles += result.cycles
        return [result[stage].data for stage in stages] or list(result.data)


def compare(on_hosts: Version, in_network: Version, data: Array, size: int = 4) -> None:
    answers = []
    with dfe.Ring("emu", size=size) as ring:
        for version in (on_hosts, in_network):
            answers.append(version(ring, costs := Costs(), data))
            print(f"{version.__name__}: {costs.cycles:,} emulated cycles, {costs.host_s * 1e3:.2f} ms a host")
    if not np.array_equal(answers[0], answers[1]):
        raise SystemExit("The results differ.")
    print("The results are identical.")
