"""A pulse in two layers of rock, on a ring of boards. Run it as `seismic.py [BOARDS [STEPS]]`."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import dfe

SOURCE = Path(__file__).with_name("wave.sv")
STEPS_A_PASS = 4
UPPER, LOWER = 110, 40
"""The square of each layer's Courant number, in 256ths. Above 128 the scheme is unstable."""

Grid = NDArray[np.int16]
"""For each row and column, the pressure now and a step before."""


def pulse(rows: int, columns: int) -> Grid:
    """A Ricker wavelet at rest, above the middle."""
    y, x = np.mgrid[:rows, :columns]
    radius = ((y - 0.35 * rows) ** 2 + (x - columns / 2) ** 2) / 50
    return np.repeat((24_000 * (1 - radius) * np.exp(-radius)).astype(np.int16)[..., None], 2, axis=2)


def on_the_cpu(grid: Grid, steps: int) -> Grid:
    """The reference, in the kernel's own arithmetic."""
    now, before = grid[..., 0].copy(), grid[..., 1].copy()
    speed = np.where(np.arange(1, len(grid) - 1) < len(grid) // 2, UPPER, LOWER).astype(np.int32)[:, None]
    for _ in range(steps):
        u, after = now.astype(np.int32), np.zeros_like(now)
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        after[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + (speed * laplacian + 128 >> 8)
        now, before = after, now
    return np.stack([now, before], axis=2)


def on_boards(ring: dfe.Ring, grid: Grid, steps: int) -> tuple[Grid, int]:
    """Gives each board a strip of rows. Returns the grid after the steps, and the cycles."""
    kernel = dfe.Kernel(SOURCE, parameters={"COLUMNS": grid.shape[1], "STEPS": STEPS_A_PASS})
    shared = {"total_rows": len(grid), "depth": len(grid) // 2, "upper": UPPER, "lower": LOWER}
    shared["passes"] = steps // STEPS_A_PASS
    nothing = np.empty(0, np.uint32)
    stages: list[dfe.Stage] = []
    souths, first_row = [ring.feedback() for _ in range(ring.size - 1)], 0
    for rank, strip in enumerate(np.array_split(grid, ring.size)):
        north = stages[-1]["bottom"] if stages else nothing
        south = souths[rank] if rank < len(souths) else nothing
        scalars = shared | {"rows": len(strip), "first_row": first_row}
        stages.append(
            ring.stage(rank, kernel, north, south, buffers={"grid": strip}, scalars=scalars, until="done")
        )
        first_row += len(strip)
    for feedback, stage in zip(souths, stages[1:], strict=True):
        feedback.connect(stage["top"])
    result = ring.run(*stages)
    return np.concatenate([result[stage].buffers["grid"] for stage in stages]), result.cycles


def main(boards: int = 4, steps: int = 200) -> None:
    import matplotlib.pyplot as plt

    grid = pulse(512, 512)
    with dfe.Ring("emu", size=boards) as ring:
        field, cycles = on_boards(ring, grid, steps)
    assert np.array_equal(field, on_the_cpu(grid, steps))
    plt.imsave("seismic.png", field[..., 0], cmap="seismic", vmin=-2000, vmax=2000)
    print(
        f"{steps} steps on {boards} emulated boards took {cycles:,} cycles. The wave field is in seismic.png"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
