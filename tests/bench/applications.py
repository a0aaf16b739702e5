"""The examples on 4 boards: emulated cycles at 60 MHz, and this machine's time as each rank's host."""

import functools

import numpy as np
from threadpoolctl import threadpool_limits

import dfe
from dfe.bitstream import build
from dfe.image import Image, find_target
from examples.in_network import fft, kmeans, sort
from examples.in_network.costs import Costs
from tests.bench import mpi_cost
from tests.bench.delivery import delivered
from tests.bench.figure import Figure
from tests.bench.plain import Network

SIZE, CLOCK_HZ, REPEATS, TARGET = 4, 60e6, 15, "ulx3s-85f"


class Replayed:
    """Emulates each exchange once, so that hosts can be timed many times with warm caches."""

    def __init__(self, network):
        self._network, self._results, self._next = network, [], 0

    def run_version(self, version, data):
        self._next = 0
        return version(self, costs := Costs(tries=3), data), costs

    def __getattr__(self, name):
        found = getattr(self._network, name)
        return functools.partial(self._replayed, found) if callable(found) else found

    def _replayed(self, method, *arguments, **options):
        if self._next == len(self._results):
            self._results.append(method(*arguments, **options))
        self._next += 1
        return self._results[self._next - 1]


def best_host_s(runs):
    """Each step of each host at its best, so that other programs on this machine count for little."""
    return sum(map(max, np.min([costs.steps_s for _, costs in runs], axis=0)))


def compared(name, on_hosts, in_network, data, least=1.1):
    with dfe.Ring("emu", size=SIZE) as ring, threadpool_limits(1):
        cycles = delivered(lambda: as_result(in_network, ring, data)).cycles
        ideal, own = Replayed(Network(SIZE)), Replayed(ring)
        runs = [
            (ideal.run_version(on_hosts, data), own.run_version(in_network, data)) for _ in range(REPEATS)
        ]
    theirs, ours = zip(*runs, strict=True)
    assert np.array_equal(ours[0][0], theirs[0][0])
    on_hosts(Network(SIZE, mpi_cost.measured()), measured := Costs(), data)
    yield Figure(f"{name} in the network: cycles", cycles)
    yield Figure(f"{name} in the network: microseconds of each host", best_host_s(ours) * 1e6)
    yield Figure(f"{name} on hosts: microseconds of each host", best_host_s(theirs) * 1e6)
    for hosts, costs, target in (("ideal", theirs[0][1], 1), ("measured", measured, least)):
        yield Figure(f"{name} on {hosts} hosts: cycles", costs.cycles)
        gain = (costs.cycles / CLOCK_HZ + best_host_s(theirs)) / (cycles / CLOCK_HZ + best_host_s(ours))
        yield Figure(f"{name}: speed-up on {hosts} hosts", gain, least=target)


def as_result(version, ring, data):
    answer = version(ring, costs := Costs(), data)
    return dfe.RingResult(answer, costs.cycles)


def speed_ups():
    yield from compared("fft", fft.on_hosts, fft.in_network, fft.sample())
    yield from compared("sort", sort.on_hosts, sort.in_network, sort.sample())
    for rounds, least in ((3, 1.1), (kmeans.ROUNDS, 4)):
        versions = (
            functools.partial(version, rounds=rounds) for version in (kmeans.on_hosts, kmeans.in_network)
        )
        yield from compared(f"kmeans of {rounds} rounds", *versions, kmeans.sample(), least)


def measure():
    yield from speed_ups()
    for application, collective in ((fft, None), (sort, "int"), (kmeans, "int")):
        name, kernels = application.__name__.rpartition(".")[2], application.kernels(SIZE)
        report = build(Image(find_target(TARGET), kernels, edges=True, collective=collective)).report
        yield Figure(f"{name} on {TARGET}: LUTs", report.luts.used)
        yield Figure(f"{name} on {TARGET}: kbit of RAM", report.ram_kbit.used)
        yield Figure(f"{name} on {TARGET}: MHz", report.mhz, least=CLOCK_HZ / 1e6)
