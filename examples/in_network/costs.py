"""What a distributed computation costs: cycles of the network, and seconds of the slowest rank's host."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dfe

Array = NDArray[Any]
Version = Callable[[dfe.Ring, "Costs", Array], Array]


@dataclass
class Costs:
    cycles: int = 0
    exchanges: int = 0
    host_s: float = 0.0

    def on_each_host(self, work: Callable[..., Array], *arguments: Sequence[Any] | Array) -> list[Array]:
        """The ranks take turns here, but each would have a host of its own."""
        results, times_s = [], []
        for own in zip(*arguments, strict=True):
            began_s = time.perf_counter()
            results.append(work(*own))
            times_s.append(time.perf_counter() - began_s)
        self.host_s += max(times_s)
        return results

    def of(self, result: dfe.RingResult) -> list[Array]:
        self.cycles += result.cycles
        self.exchanges += 1
        return list(result.data)


def compare(on_hosts: Version, in_network: Version, data: Array, size: int = 4) -> None:
    answers = []
    with dfe.Ring("emu", size=size) as ring:
        for version in (on_hosts, in_network):
            answers.append(version(ring, costs := Costs(), data))
            print(f"{version.__name__}: {costs.cycles:,} emulated cycles, {costs.host_s * 1e3:.2f} ms a host")
    if not np.array_equal(answers[0], answers[1]):
        raise SystemExit("The results differ.")
    print("The results are identical.")
