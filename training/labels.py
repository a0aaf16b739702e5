"""What the emulator and the CPU show of each kernel, kept in `labels.csv`."""

import csv
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dfe.board import Board
from training.digest import digest
from training.specimen import Specimen

FILE = Path(__file__).with_name("labels.csv")
EMULATED_BEATS = (960, 1920)
"""The difference of two runs leaves out what a run or a frame costs once."""
TIMED_BEATS = (1920, 30_720, 122_880, 491_520)
_SLOTS = 4
_MIN_RUNS, _MAX_RUNS, _ENOUGH_S = 3, 9, 0.02
_COLUMNS = ["name", "digest", "cycles_per_beat", "outputs_per_beat", *(f"cpu_s_{n}" for n in TIMED_BEATS)]


@dataclass(frozen=True)
class Label:
    """What was measured of one kernel and its twin."""

    digest: str
    cycles_per_beat: float
    outputs_per_beat: float
    cpu_s: tuple[float, ...]
    """For each of `TIMED_BEATS`."""


def read(path: Path = FILE) -> dict[str, Label]:
    rows = list(csv.reader(path.read_text().splitlines()))[1:] if path.exists() else []
    return {
        name: Label(mark, float(cycles), float(outputs), tuple(map(float, times)))
        for name, mark, cycles, outputs, *times in rows
    }


def missing(specimens: Sequence[Specimen], known: dict[str, Label]) -> list[Specimen]:
    return [one for one in specimens if one.name not in known or known[one.name].digest != digest(one)]


def update(specimens: Sequence[Specimen], path: Path = FILE) -> dict[str, Label]:
    """Measures those that are new or changed. It saves as it goes, so it can be stopped."""
    known = read(path)
    wanted = missing(specimens, known)
    labels = {one.name: known[one.name] for one in specimens if one not in wanted}
    for start in range(0, len(wanted), _SLOTS):
        image = wanted[start : start + _SLOTS]
        for specimen, (cycles, outputs) in zip(image, emulate(image), strict=True):
            times = tuple(cpu_s(specimen, beats) for beats in TIMED_BEATS)
            labels[specimen.name] = Label(digest(specimen), cycles, outputs, times)
        path.write_text("".join(f"{line}\n" for line in _lines(labels)))
        print(f"{len(labels)} of {len(specimens)} labelled", file=sys.stderr)
    return read(path)


def emulate(specimens: Sequence[Specimen]) -> list[tuple[float, float]]:
    """Cycles and output beats for each beat, of kernels that share an image. Each must equal its twin."""
    with Board("emu") as board:
        board.load(*(specimen.kernel for specimen in specimens))
        counts = np.array([[_run(board, s, beats) for beats in EMULATED_BEATS] for s in specimens])
    rates = (counts[:, 1] - counts[:, 0]) / (EMULATED_BEATS[1] - EMULATED_BEATS[0])
    return [(float(cycles), float(outputs)) for cycles, outputs in rates]


def cpu_s(specimen: Specimen, beats: int) -> float:
    """The thread's CPU time, in the best of several runs."""
    inputs, settings = specimen.inputs(beats), specimen.settings(beats)
    times: list[float] = []
    while len(times) < _MIN_RUNS or (len(times) < _MAX_RUNS and sum(times) < _ENOUGH_S):
        start = time.thread_time()
        specimen.twin(*inputs, **settings)
        times.append(time.thread_time() - start)
    return min(times)


def _run(board: Board, specimen: Specimen, beats: int) -> tuple[int, int]:
    inputs, (output,) = specimen.inputs(beats), specimen.kernel.interface.outputs
    expected = specimen.twin(*inputs, **specimen.settings(beats))
    count = expected.nbytes // output.beat_bytes
    # A signed port takes only its signed range, so it gets the same bits as signed numbers.
    sent = [
        data.view(f"i{data.itemsize}") if stream.fields[0].port.signed else data
        for stream, data in zip(specimen.kernel.interface.inputs, inputs, strict=True)
    ]
    result = board.run(specimen.kernel, *sent, scalars=specimen.scalars, lanes=specimen.lanes, count=count)
    if result.data.tobytes() != expected.tobytes():
        raise AssertionError(f"{specimen.name} and its twin differ")
    return result.cycles, count


def _lines(labels: dict[str, Label]) -> Iterator[str]:
    yield ",".join(_COLUMNS)
    for name, label in sorted(labels.items()):
        numbers = (label.cycles_per_beat, label.outputs_per_beat, *label.cpu_s)
        yield ",".join([name, label.digest, *(f"{number:.4g}" for number in numbers)])
