"""Five jobs share four emulated boards. Each result is checked against NumPy or zlib."""

import sys
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dfe

BOARDS = 4
TAPS = [1, -2, 3, 5, 5, 3, -2, 1]


def submit_jobs(manager: dfe.Manager) -> dict[dfe.Job, NDArray[Any]]:
    """Returns each job with the data that it should give. `at` is when it arrives, in virtual seconds."""
    rng = np.random.default_rng(0)
    signal = rng.integers(-1000, 1000, 8_000_000, np.int16)
    image = rng.integers(0, 64, (4000, 2000), np.uint8)
    packets = rng.integers(0, 256, (3000, 1500), np.uint8)
    numbers = rng.integers(-1000, 1000, 4_000_000, np.int32)

    fir = dfe.Kernel("fir", parameters={"COEFFS": TAPS})
    filtered = manager.submit(fir, signal, chunk=100_000)
    edges = manager.submit("sobel", image, chunk=100, at=1.01)
    checksums = manager.submit("crc32", packets, chunk=100, at=1.02)
    scaled = manager.submit("scale", numbers, scalars={"gain": 3}, chunk=100_000, at=1.20)
    counts = manager.submit("histogram", image, chunk=100, at=2.04)
    return {
        filtered: np.convolve(signal, TAPS)[: len(signal)],
        edges: sobel(image),
        checksums: np.array([[zlib.crc32(packet)] for packet in packets]),
        scaled: numbers * 3,
        counts: np.array([np.bincount(row, minlength=256) for row in image]),
    }


def sobel(image: NDArray[np.uint8]) -> NDArray[Any]:
    pixels = np.pad(image.astype(np.int16), ((2, 0), (2, 0)))
    down = pixels[:-2] + 2 * pixels[1:-1] + pixels[2:]
    across = pixels[:, :-2] + 2 * pixels[:, 1:-1] + pixels[:, 2:]
    return np.minimum(abs(down[:, 2:] - down[:, :-2]) + abs(across[2:] - across[:-2]), 255)


def print_timeline(jobs: list[dfe.Job]) -> None:
    """A line for each moment at which a board changes hands, or starts to load a kernel."""
    print(f"\n{'time':>7}  {''.join(f'board {board:<5}' for board in range(BOARDS))}why")
    times = {change.time for job in jobs for change in job.history}
    times |= {reload.time for job in jobs for reload in job.reloads}
    for time in sorted(times):
        cells, reasons = ["."] * BOARDS, []
        for job in jobs:
            changes = [change for change in job.history if change.time <= time]
            for board in changes[-1].boards if changes else ():
                cells[board] = job.name + ("*" if (time, board) in job.reloads else "")
            reasons += [f"{job.name}: {change.reason}" for change in changes if change.time == time]
        # Both sides of a move have a reason. That of the later job, which gains the board, will do.
        why = reasons[-1] if reasons else "reload, now that the chunk in hand has ended"
        print(f"{time:7.4f}  {''.join(f'{cell:<11}' for cell in cells)}{why}")
    print("\nTimes are virtual seconds. * starts a reload, which takes 1 s. So a board is left")
    print("idle (.) rather than reloaded for a job that will end sooner than that.")


def print_results(verdicts: dict[dfe.Job, bool]) -> None:
    row = "{:<11}{:<9}{:>8}{:>10}{:>12}{:>11}{:>11}  {}".format
    print("\n" + row("job", "boards", "arrived", "finished", "cycles", "starved", "blocked", "result"))
    for job, is_right in verdicts.items():
        result = job.result()
        starved = sum(stream.starved for stream in result.streams.values())
        blocked = sum(stream.blocked for stream in result.streams.values())
        times = (f"{time:.3f}" for time in (job.arrived, job.finished))
        counts = (f"{count:,}" for count in (result.cycles, starved, blocked))
        print(row(job.name, ",".join(map(str, job.boards)), *times, *counts, "ok" if is_right else "WRONG"))
    print("\nCycles are the emulated shell's own counts. A stream is starved when it is ready but has no")
    print("data, as crc32's output is until a packet ends, and blocked when its data has to wait.")


def main() -> int:
    print(f"Running five jobs on {BOARDS} emulated boards. The first run compiles each kernel.", flush=True)
    with dfe.Manager(BOARDS) as manager:
        expected = submit_jobs(manager)
        manager.wait()
    verdicts = {job: np.array_equal(job.result().data, data) for job, data in expected.items()}
    print_timeline(list(verdicts))
    print_results(verdicts)
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except dfe.Error as error:
        sys.exit(f"dfe: {error}")
