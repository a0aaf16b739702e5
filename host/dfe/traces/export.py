"""A replay's schedule as a table and as a picture."""

import csv
import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dfe.manager import plot
from dfe.traces.replay_result import JobOutcome, Replay
from dfe.traces.trace_simulator import AllocationInterval
from dfe.traces.workflows import plot as picture
from dfe.traces.workflows.replay import WorkflowReplay
from dfe.traces.workflows.workflow_simulator import TaskInterval

_FORMULA = re.compile(r"[=+@\t\r]|-(?![\d.]+$)")
_UNITS = (("days", 86_400), ("hours", 3600), ("seconds", 1))


def write_schedule(replay: Replay | WorkflowReplay, path: Path) -> None:
    """Writes a schedule as CSV."""
    header = AllocationInterval._fields if isinstance(replay, Replay) else TaskInterval._fields
    _write_csv(path, header, replay.schedule)


def write_jobs(replays: Mapping[str, Replay], path: Path) -> None:
    """Writes how each job fared under each policy, as CSV."""
    rows = ((policy, *one) for policy, replay in replays.items() for one in replay.by_job)
    _write_csv(path, ("policy", *JobOutcome._fields), rows)


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a quote in front."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for row in rows:
            writer.writerow(f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row)


def draw(replay: Replay | WorkflowReplay, path: Path) -> None:
    """Draws a replay's schedule to a picture file."""
    if isinstance(replay, WorkflowReplay):
        assert replay._model
        picture.draw(replay._model, path)
    elif replay._managed:
        plot(replay._managed, path)
    else:
        _draw_trace(replay, path)


def _draw_trace(replay: Replay, path: Path) -> None:
    """Each job in its own shade: red if it missed its deadline, else blue. Deadlines are ticks on top."""
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure

    unit, unit_s = next((pair for pair in _UNITS if replay.makespan >= 3 * pair[1]), _UNITS[-1])
    zero_s = replay.schedule[0].start if replay.schedule else 0.0
    blues, reds = colormaps["Blues"], colormaps["Reds"]
    shades: dict[str, float] = {}
    boxes, colours = [], []
    for stretch, low, high in _bands(replay.schedule, replay.boards):
        left, right = ((time_s - zero_s) / unit_s for time_s in (stretch.start, stretch.end))
        boxes.append([(left, low), (right, low), (right, high), (left, high)])
        # Steps of the golden ratio keep neighbours apart.
        shade = shades.setdefault(stretch.job, 0.3 + 0.6 * (len(shades) * 0.618 % 1))
        colours.append((reds if stretch.job in replay.missed else blues)(shade))

    figure = Figure(figsize=(12, 5), layout="constrained")
    axes = figure.add_subplot(
        xlabel=f"{unit} from the first start", ylabel="boards", ylim=(0, replay.boards * 1.07)
    )
    axes.add_collection(
        PolyCollection(boxes, facecolors=colours, linewidths=0, antialiased=False, rasterized=True)
    )
    for label, colour, is_missed, height in (
        ("met", "tab:blue", False, 1.02),
        ("missed", "tab:red", True, 1.05),
    ):
        dues = [
            (s - zero_s) / unit_s
            for job, s in replay.deadlines.items()
            if (job in replay.missed) == is_missed
        ]
        if dues:
            axes.plot(
                dues,
                [replay.boards * height] * len(dues),
                "|",
                color=colour,
                label=f"{len(dues):,} deadlines {label}",
            )
    axes.autoscale(axis="x", tight=True)
    if span := max((stretch.end - zero_s for stretch in replay.schedule), default=0.0) / unit_s:
        # One distant deadline must not squeeze the schedule into a line.
        left, right = axes.get_xlim()
        axes.set_xlim(max(left, -span), min(right, 2 * span))
    axes.set_title(f"{replay.jobs:,} jobs on {replay.boards:,} modelled boards", loc="left")
    if replay.deadlines:
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


def _bands(
    schedule: Sequence[AllocationInterval], boards: int
) -> Iterator[tuple[AllocationInterval, int, int]]:
    """Lays each stretch on the lowest rows that are free, as runs of neighbouring rows."""
    free = list(range(boards))
    taken: list[tuple[float, list[int]]] = []
    for stretch in schedule:
        while taken and taken[0][0] <= stretch.start:
            for row in heapq.heappop(taken)[1]:
                heapq.heappush(free, row)
        rows = [heapq.heappop(free) for _ in range(stretch.boards)]
        heapq.heappush(taken, (stretch.end, rows))
        low = rows[0]
        for row, following in zip(rows, [*rows[1:], -1], strict=True):
            if following != row + 1:
                yield stretch, low, row + 1
                low = following
