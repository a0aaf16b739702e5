"""`dfe batch`: concurrent jobs on an embedded manager."""

import contextlib
import io
import json
import resource
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dfe.cli import flags

if TYPE_CHECKING:
    from dfe.manager import Job, Manager

_UNLIMITED_COLUMNS = 10_000


@click.command()
@click.argument("file", metavar="JOBS.toml", type=flags.PATH)
@flags.pool(default="4", help="Emulated boards, 4 by default, or a list.")
@flags.policy
@click.option("--clock", metavar="virtual|wall", help="By default virtual, when all boards are emulated.")
@flags.plot
@flags.as_json
def batch(
    file: Path, boards: int | str, policy: str, clock: str | None, plot: Path | None, as_json: bool
) -> int:
    """Run a file of jobs side by side on a pool of boards."""
    from dfe.manager import Manager, timeline
    from dfe.manager.jobfile import read_jobs
    from dfe.manager.policies import find_policy
    from dfe.manager.pool import board_specs

    _allow_open_files()
    if plot:
        timeline.picture_path(plot)
    specs = board_specs(boards)
    chosen = find_policy(policy)
    orders = read_jobs(file, specs)
    with Manager(specs, policy=chosen, clock=clock) as manager:
        jobs = manager.accept(orders)

    if plot:
        timeline.plot(jobs, plot)
    if as_json:
        pool = {"boards": len(specs), "policy": policy, "clock": manager.clock, "emulated": True}
        print(json.dumps(pool | {"reloads": manager.reloads, "jobs": [_as_json(job) for job in jobs]}))
    else:
        _print_table(manager, len(specs), jobs)
    for job in jobs:
        if job.error:
            print(f"dfe: job {_printable(job.name)} failed: {job.error}", file=sys.stderr)
    return 1 if any(job.error for job in jobs) else 0


def _allow_open_files() -> None:
    """Each large input and each finished output holds a descriptor, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _as_json(job: "Job") -> dict[str, object]:
    import numpy as np

    report: dict[str, object] = {
        "name": job.name,
        "state": job.state,
        "error": str(job.error) if job.error else None,
        "boards": job.boards,
        "arrived": job.arrived,
        "started": job.started,
        "finished": job.finished,
        "deadline": job.goal and job.goal.deadline_s,
        "throughput": job.goal and job.goal.throughput,
        "promised": job.promised,
        "offer": job.offer and {"deadline": job.offer.deadline_s, "throughput": job.offer.throughput},
        "met": job.met,
        "history": [change._asdict() for change in job.history],
        "reloads": [reload._asdict() for reload in job.reloads],
    }
    if job.state != "done":
        return report
    result = job.result()
    return report | {
        "cycles": result.cycles,
        "streams": {name: asdict(stats) for name, stats in result.streams.items()},
        "scalars": {name: np.asarray(value).tolist() for name, value in result.scalars.items()},
        "outputs": {name: {"dtype": str(y.dtype), "shape": y.shape} for name, y in result.outputs.items()},
    }


def _print_table(manager: "Manager", boards: int, jobs: list["Job"]) -> None:
    from rich.console import Console
    from rich.table import Table

    has_goals = any(job.goal for job in jobs)
    table = Table("job", "state", "boards", box=None, pad_edge=False)
    for heading in (
        "arrived",
        "started",
        "finished",
        "cycles",
        "starved",
        "blocked",
        *["promised", "goal"] * has_goals,
    ):
        table.add_column(heading, justify="right")
    for job in jobs:
        times = ["-" if time is None else f"{time:.3f}" for time in (job.arrived, job.started, job.finished)]
        goal = _verdicts(job) * has_goals
        used = ",".join(map(str, job.boards)) or "-"
        table.add_row(_printable(job.name), job.state, used, *times, *_counts(job), *goal)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Rich would cut figures short to fit a narrow terminal, and read [brackets] and :colons: in names.
    Console(width=_UNLIMITED_COLUMNS, markup=False, emoji=False, highlight=False).print(table)
    print(
        f"Boards: {boards}, emulated. Reloads: {manager.reloads}. "
        f"Times are seconds on the {manager.clock} clock."
    )


def _verdicts(job: "Job") -> list[str]:
    if not job.goal:
        return ["-", "-"]
    return ["yes" if job.promised else "no", "met" if job.met else "missed"]


def _counts(job: "Job") -> list[str]:
    if job.state != "done":
        return ["-"] * 3
    result = job.result()
    streams = result.streams.values()
    totals = (result.cycles, sum(s.starved for s in streams), sum(s.blocked for s in streams))
    return [f"{total:,}" for total in totals]


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)
