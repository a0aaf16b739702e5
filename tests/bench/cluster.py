"""Dask's workers, and boards against the CPU."""

import functools
import hashlib
import itertools
import tempfile
import zlib

import dask.array as da
import numpy as np

import dfe
from dfe.cluster.dask import map_blocks
from dfe.library import twins
from tests.bench.figure import Figure, in_turns, median_ratio, seconds
from tests.support.dask_cluster import Cluster

WORDS, BLOCK_WORDS = 12_000_000, 500_000
CLOCK_HZ = 60e6
TASK_BYTES = 1 << 20
DART_BEATS = 1 << 16
TASKS = (1, 2, 4)
INPUT_MB_S = (10, 100, 1000)


def measure():
    yield two_workers()
    for name, kernel, x, on_cpu in workloads():
        cpu_mb_s = x.nbytes / min_s(functools.partial(on_cpu, x)) / 1e6
        taken_s = emulated_s(kernel, [x], on_cpu(x), scalars={"gain": 3} if name == "scale" else {})
        board_mb_s = {tasks: tasks * x.nbytes / taken_s[tasks] / 1e6 for tasks in TASKS}
        yield Figure(f"{name}: one core, MB/s, measured", cpu_mb_s)
        for tasks in TASKS:
            yield Figure(f"{name}: {tasks} of a board's slots, MB/s, emulated", board_mb_s[tasks])
        for rate, tasks in itertools.product(INPUT_MB_S, TASKS):
            speed_up = min(rate, board_mb_s[tasks]) / min(rate, tasks * cpu_mb_s)
            yield Figure(f"{name}: speed-up at {rate} MB/s, tasks: {tasks}, modelled", speed_up)
    yield from without_input()


def without_input():
    expected = twins.montecarlo(count=DART_BEATS)
    cpu_mb_s = expected.nbytes / min_s(lambda: twins.montecarlo(count=DART_BEATS)) / 1e6
    yield Figure("montecarlo: one core, MB/s of output, measured", cpu_mb_s)
    times_s = emulated_s("montecarlo", [], expected, count=DART_BEATS, scalars={"seed": 0})
    for tasks, taken_s in times_s.items():
        board_mb_s = tasks * expected.nbytes / taken_s / 1e6
        yield Figure(f"montecarlo: {tasks} of a board's slots, MB/s, emulated", board_mb_s)
        yield Figure(f"montecarlo: speed-up, tasks: {tasks}, modelled", board_mb_s / (tasks * cpu_mb_s))


def min_s(work):
    return min(seconds(work) for _ in range(30))


def two_workers():
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        for name, tags in {"first": ["one", "two"], "second": ["two"]}.items():
            (cluster.folder / name).write_text(f'[[board]]\naddress = "emu"\ntags = {tags}\n')
            cluster.add(**{name: cluster.folder / name})
        x = da.arange(WORDS, chunks=BLOCK_WORDS, dtype=np.uint32)

        def on(tag):
            scaled = map_blocks("scale", x, scalars={"gain": 3}, tags=tag)
            assert scaled.sum().compute() == 3 * WORDS * (WORDS - 1) // 2

        on("two")
        one, two = in_turns(5, lambda: seconds(lambda: on("one")), lambda: seconds(lambda: on("two")))
    return Figure("Two Dask workers against one", median_ratio(one, two), least=1.6)


def workloads():
    """Each with a way to the same result from NumPy or the standard library."""
    rng = np.random.default_rng(1)
    raw = rng.integers(0, 256, TASK_BYTES, np.uint8)
    yield "scale", dfe.Kernel("scale"), raw.view(np.uint32), lambda x: x * np.uint32(3)
    yield "crc32", dfe.Kernel("crc32"), raw, lambda x: np.uint32([zlib.crc32(x)])
    yield "sha256", dfe.Kernel("sha256"), raw, lambda x: np.frombuffer(hashlib.sha256(x).digest(), np.uint8)
    yield "histogram", dfe.Kernel("histogram"), raw, lambda x: np.bincount(x, minlength=256)
    yield "sobel", dfe.Kernel("sobel"), raw.reshape(-1, 1024), twins.sobel
    for taps in (8, 32, 128):
        taken = rng.integers(-100, 100, taps)
        kernel = dfe.Kernel("fir", parameters={"TAPS": taps, "COEFFS": taken.tolist()})
        # Doubles are exact here, and NumPy convolves them faster than integers.
        yield f"fir {taps}", kernel, raw.view(np.int16), lambda x, h=taken / 1: np.convolve(x, h)[: len(x)]


def emulated_s(kernel, inputs, expected, **options):
    """For each number of tasks at once, over all of the board's cycles: set-up and the shared link count."""
    taken_s = {}
    with dfe.Board() as board:
        board.load(*[kernel] * max(TASKS))
        for tasks in TASKS:
            began = board._connection.cycles
            for run in [board.submit(kernel, *inputs, **options) for _ in range(tasks)]:
                assert np.array_equal(run.result().data.ravel(), expected.ravel())
            taken_s[tasks] = (board._connection.cycles - began) / CLOCK_HZ
    return taken_s
