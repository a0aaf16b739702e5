"""The examples on 4 boards: emulated cycles at 60 MHz, and this machine's time as each rank's host."""

import functools
import math

import numpy as np

import dfe
from examples.in_network import fft, kmeans, sort
from examples.in_network.costs import Costs
from tests.bench.collectives import delivery_cycles
from tests.bench.figure import Figure
from tests.bench.plain import Network

SIZE, CLOCK_HZ, ROUNDS = 4, 60e6, 40


class Replayed:
    """Emulates each exchange once, so that hosts can be timed many times with warm caches."""

    def __init__(self, network):
        self._network, self._results, self._next = network, [], 0
        self.size = network.size

    def best_of(self, version, data):
        runs = []
        for _ in range(ROUNDS):
            self._next = 0
            runs.append((version(self, costs := Costs(), data), costs))
        return min(runs, key=lambda run: run[1].host_s)

    def stage(self, *arguments, **options):
        return self._network.stage(*arguments, **options)

    def __getattr__(self, name):
        return functools.partial(self._exchange, name)

    def _exchange(self, name, *arguments, **options):
        if self._next == len(self._results):
            self._results.append(getattr(self._network, name)(*arguments, **options))
        self._next += 1
        return self._results[self._next - 1]


def measure():
    for application in (fft, sort, kmeans):
        name, data = application.__name__.rpartition(".")[2], application.sample()
        expected, theirs = Replayed(Network(SIZE)).best_of(application.on_hosts, data)
        with dfe.Ring("emu", size=SIZE) as ring:
            answer, ours = Replayed(ring).best_of(application.in_network, data)
        assert np.array_equal(answer, expected)
        ours.cycles += ours.exchanges * delivery_cycles(256)
        for version, costs in (("on hosts and plain cards", theirs), ("in the network", ours)):
            yield Figure(f"{name} {version}: cycles", costs.cycles)
            yield Figure(f"{name} {version}: microseconds of each host", costs.host_s * 1e6)
        total_s = [costs.cycles / CLOCK_HZ + costs.host_s for costs in (theirs, ours)]
        yield Figure(f"{name}: speed-up", total_s[0] / total_s[1])
        saved_s = theirs.host_s - ours.host_s
        even = (ours.cycles - theirs.cycles) / CLOCK_HZ / saved_s if saved_s > 0 else math.inf
        yield Figure(f"{name}: breaks even with hosts this many times slower", even)
