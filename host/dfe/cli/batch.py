"""`dfe batch`: concurrent jobs on an embedded manager."""

import contextlib
import json
import resource
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from dfe.cli import flags, report

if TYPE_CHECKING:
    from dfe.manager import Job, Manager


@click.command()
@click.argument("file", metavar="JOBS.toml", type=flags.PATH)
@flags.pool(
    default="4", help="A number of emulated boards, or a lab.toml. By default a lease's boards, or else 4."
)
@flags.policy
@click.option(
    "--clock",
    metavar="virtual|wall",
    help="The manager's clock. By default virtual if all boards are emulated.",
)
@flags.plot
@flags.as_json
def batch(
    file: Path, boards: int | str, policy: str, clock: str | None, plot: Path | None, as_json: bool
) -> int:
    """Run a file of jobs side by side on a pool of boards."""
    from dfe.manager import Manager, timeline
    from dfe.manager.jobfile import read_jobs
    from dfe.manager.manager import submit_checked
    from dfe.manager.policies import find_policy
    from dfe.manager.pool import board_specs

    allow_open_files()
    if plot:
        timeline.picture_path(plot)
    is_default = click.get_current_context().get_parameter_source("boards") == ParameterSource.DEFAULT
    specs = board_specs((flags.leased_boards() or boards) if is_default else boards)
    chosen = find_policy(policy)
    orders = read_jobs(file, specs)
    with Manager(specs, policy=chosen, clock=clock) as manager:
        jobs = submit_checked(manager, orders)

    # A leased board's address does not tell.
    emulated = sum(worker.transport.is_emulated for worker in manager._workers)
    real = len(specs) - emulated
    if plot:
        timeline.plot(jobs, plot)
    if as_json:
        pool = {"boards": len(specs), "policy": policy, "clock": manager.clock, "emulated": not real}
        print(json.dumps(pool | {"reloads": manager.reloads, "jobs": [report.job_json(job) for job in jobs]}))
    else:
        _print_table(manager, _pool_text(real, emulated), jobs)
    for job in jobs:
        if not as_json:
            report.print_notes(f"{job.name}: {warning}" for warning in job.warnings)
        if job.error:
            print(f"dfe: job {report.printable(job.name)} failed: {job.error}", file=sys.stderr)
    return 1 if any(job.error for job in jobs) else 0


def allow_open_files() -> None:
    """Each large input and each finished output holds a descriptor, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _pool_text(real: int, emulated: int) -> str:
    if real and emulated:
        return f"{real} real and {emulated} emulated"
    return f"{real}, real" if real else f"{emulated}, emulated"


def _print_table(manager: "Manager", boards: str, jobs: list["Job"]) -> None:
    has_goals = any(job.goal for job in jobs)
    figures = ["arrived", "started", "finished", "cycles", "starved", "blocked"]
    figures += ["promised", "goal"] * has_goals
    rows = []
    for job in jobs:
        times = ["-" if time is None else f"{time:.3f}" for time in (job.arrived, job.started, job.finished)]
        used = ",".join(map(str, job.boards)) or "-"
        rows.append([job.name, job.state, used, *times, *_counts(job), *_verdicts(job) * has_goals])
    report.table(["job", "state", "boards", *figures], rows, figures)
    print(f"Boards: {boards}. Reloads: {manager.reloads}. Times are seconds on the {manager.clock} clock.")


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
