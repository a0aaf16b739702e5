"""Jobs with deadlines take boards from a best-effort job, and give them back. NumPy checks each result."""

import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.live import Live
from rich.table import Table

import dfe

LAB = Path(__file__).with_name("lab.toml")
BOARDS = 4
PICTURE = Path("timeline.png")
TAPS = [1, -2, 3, 5, 5, 3, -2, 1]
FRAME_S = 0.1


def submit_jobs(manager: dfe.Manager) -> dict[dfe.Job, NDArray[Any]]:
    """Returns each job with the data that it should give. `at` is when it arrives."""
    rng = np.random.default_rng(0)
    signal = rng.integers(-1000, 1000, 12_000_000, np.int16)
    image = rng.integers(0, 64, (2000, 2000), np.uint8)
    packets = rng.integers(0, 256, (1000, 1500), np.uint8)

    fir = dfe.Kernel("fir", parameters={"COEFFS": TAPS})
    filtered = manager.submit(fir, signal, chunk=100_000)
    edges = manager.submit("sobel", image, chunk=50, at=3, deadline=7)
    checksums = manager.submit("crc32", packets, chunk=50, at=11, deadline=2)
    return {
        filtered: np.convolve(signal, TAPS)[: len(signal)],
        edges: sobel(image),
        checksums: np.array([[zlib.crc32(packet)] for packet in packets]),
    }


def sobel(image: NDArray[np.uint8]) -> NDArray[Any]:
    pixels = np.pad(image.astype(np.int16), ((2, 0), (2, 0)))
    down = pixels[:-2] + 2 * pixels[1:-1] + pixels[2:]
    across = pixels[:, :-2] + 2 * pixels[:, 1:-1] + pixels[:, 2:]
    return np.minimum(abs(down[:, 2:] - down[:, :-2]) + abs(across[2:] - across[:-2]), 255)


def status(manager: dfe.Manager, jobs: list[dfe.Job]) -> Table:
    title = f"{manager.now:.1f} s on the {manager.clock} clock"
    table = Table("job", "goal", "promised", "boards", "done", "cycles", title=title, title_justify="left")
    for job in jobs:
        held = job.history[-1].boards if job.history else ()
        outcome = {None: "", True: ": met", False: ": missed"}[job.met]
        table.add_row(
            job.name,
            f"{job.goal.deadline_s:g} s{outcome}" if job.goal else "best effort",
            "yes" if job.promised else "no" if job.offer else "",
            " ".join("#" if board in held else "." for board in range(BOARDS)),
            f"{job.progress:.0%}",
            f"{job.result().cycles:,}" if job.state == "done" else "",
        )
    return table


def main() -> int:
    console = Console(highlight=False, markup=False)
    console.print(f"Three jobs on {BOARDS} emulated boards. The first run compiles each kernel.\n")
    with dfe.Manager(LAB) as manager, Live(console=console, auto_refresh=False) as live:
        expected = submit_jobs(manager)
        jobs = list(expected)
        while any(job.finished is None for job in jobs):
            before = {job: len(job.history) for job in jobs}
            manager.wait(until=manager.now + FRAME_S)
            news = [(change, job.name) for job in jobs for change in job.history[before[job] :]]
            for change, name in sorted(news, key=lambda pair: pair[0].time):
                boards = ",".join(map(str, change.boards)) or "-"
                console.print(f"{change.time:6.2f}  {name:<7}{boards:<9}{change.reason}", soft_wrap=True)
            live.update(status(manager, jobs), refresh=True)

    wrong = [job.name for job, data in expected.items() if not np.array_equal(job.result().data, data)]
    dfe.plot(jobs, PICTURE)
    console.print(f"\nWrong results: {', '.join(wrong)}." if wrong else "\nEvery result equals NumPy's.")
    console.print(f"Cycles are the emulated shell's own counts. The timeline is in {PICTURE}.")
    return 1 if wrong else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except dfe.Error as error:
        sys.exit(f"dfe: {error}")
