"""`dfe replay`: a recorded workload under a policy, on a model of the pool."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from dfe.cli import flags
from dfe.errors import InputError

_FIGURES = (
    *("boards", "jobs", "skipped", "deadlines_met", "promised", "promises_broken"),
    *("utilisation", "reloads", "makespan", "mean_turnaround"),
)
_WORKFLOW_FIGURES = (
    "boards",
    "cpus",
    "workflows",
    "tasks",
    "on_boards",
    "reloads",
    "makespan",
    "mean_turnaround",
)


@click.command()
@click.argument("traces", metavar="TRACE...", nargs=-1, required=True, type=flags.PATH)
@flags.pool(required=True, help="The size of the pool, or for job files and workflows a list of boards.")
@flags.policy
@click.option("--curves", metavar="DIR", help="Scaling curves. By default curves/, beside the trace.")
@click.option("--pause", metavar="SECONDS", default=0.0, help="Lost each time a job's board count changes.")
@click.option("--schedule", metavar="FILE", type=flags.PATH, help="Write what ran when, as CSV.")
@click.option("--cpus", metavar="N", type=int, help="For workflows: the host's cores; 2 by default.")
@click.option("--target", metavar="NAME", help="For workflows: the kind of board.")
@click.option(
    "--at", "arrivals", metavar="SECONDS", type=float, multiple=True, help="Each workflow's arrival."
)
@click.option("--error", metavar="SIGMA", type=float, help="Of workflows' times; by default the predictor's.")
@flags.plot
@flags.as_json
def replay(
    traces: Sequence[Path],
    boards: int | str,
    policy: str,
    curves: str | None,
    pause: float,
    schedule: Path | None,
    plot: Path | None,
    as_json: bool,
    **platform: Any,
) -> None:
    """Try a policy on a recorded workload.

    That is deadline traces (.csv), rigid jobs (.swf, or the output of Slurm's sacct), job files (.toml) or
    WfFormat workflows (.json).

    For workflows the policies are frontier, which is their default, rank, heft, all-cpu and all-boards.
    """
    from dfe.manager.timeline import picture_path
    from dfe.traces import export, replay
    from dfe.traces.workflows.replay import DEFAULT_POLICY, WorkflowReplay

    for path in filter(None, (schedule, plot)):
        if not path.parent.is_dir() or path.is_dir() or path.resolve() in map(Path.resolve, traces):
            raise InputError(f"cannot write {path}. Name a file that is no trace, in a folder that exists")
    if schedule and plot and schedule.resolve() == plot.resolve():
        raise InputError(f"the schedule and the plot are both {plot}. Give each a file of its own")
    if plot:
        picture_path(plot)

    is_default = click.get_current_context().get_parameter_source("policy") == ParameterSource.DEFAULT
    if is_default and traces[0].suffix.lower() == ".json":
        policy = DEFAULT_POLICY
    platform["arrivals"] = platform["arrivals"] or None
    done = replay(*traces, boards=boards, policy=policy, curves=curves, pause=pause, **platform)
    if schedule:
        export.write_schedule(done, schedule)
    if plot:
        export.draw(done, plot)
    if as_json:
        names = _WORKFLOW_FIGURES if isinstance(done, WorkflowReplay) else _FIGURES
        print(
            json.dumps({"policy": policy, "modelled": True} | {name: getattr(done, name) for name in names})
        )
        return
    rows: dict[str, object]
    if isinstance(done, WorkflowReplay):
        print(f"{done.tasks:,} tasks on {done.cpus} modelled cores and {done.boards} boards, under {policy}")
        rows = {"tasks on boards": f"{done.on_boards:,}"}
    else:
        print(f"{done.jobs:,} jobs on {done.boards:,} modelled boards, under {policy}")
        rows = {
            "rows left out": done.skipped and f"{done.skipped:,}",
            "deadlines met": done.deadlines and f"{done.deadlines_met:,} of {len(done.deadlines):,}",
            "promised": done.promised and f"{done.promised:,}, and {done.promises_broken:,} broken",
            "utilisation": f"{done.utilisation:.1%}",
        }
    rows |= {
        "reloads": f"{done.reloads:,}",
        "makespan": _seconds(done.makespan),
        "mean turnaround": _seconds(done.mean_turnaround),
    }
    print("\n".join(f"  {label:<24}{text}" for label, text in rows.items() if text))


def _seconds(time_s: float) -> str:
    return f"{time_s:,.0f} s" if time_s >= 1000 else f"{time_s:.4g} s"
