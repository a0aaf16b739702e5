"""The wave equation on 512 x 512 cells, on 1 to 8 `emu` boards, beside one CPU core."""

import numpy as np

import dfe
from examples.seismic import seismic
from tests.bench.figure import Figure, seconds

STEPS = 80
CLOCK_HZ = 60e6


def measure():
    grid = seismic.pulse(512, 512)
    expected, updates = seismic.on_the_cpu(grid, STEPS), STEPS * 512 * 512
    cpu_s = min(seconds(lambda: seismic.on_the_cpu(grid, STEPS)) for _ in range(5))
    yield Figure("NumPy on one core: million updates a second", updates / cpu_s / 1e6)
    cycles = {}
    for size, least in ((1, 0), (4, 3.6), (8, 6.8)):
        with dfe.Ring("emu", size=size) as ring:
            field, cycles[size] = seismic.on_boards(ring, grid, STEPS)
        assert np.array_equal(field, expected)
        yield Figure(f"{size} boards: million updates a second", updates / cycles[size] * CLOCK_HZ / 1e6)
        if least:
            yield Figure("  against one board", cycles[1] / cycles[size], least=least)
