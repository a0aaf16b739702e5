"""`dfe replay`: a recorded workload under a policy, on a model of the pool."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dfe.cli import flags, report
from dfe.errors import InputError

if TYPE_CHECKING:
    from dfe.traces import Replay
    from dfe.traces.workflows.replay import WorkflowReplay

_FIGURES = (
    *("boards", "jobs", "skipped", "deadlines_met", "promised", "promises_broken"),
    *("utilisation", "reloads", "makespan", "mean_turnaround", "mean_wait", "mean_slowdown"),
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
@flags.pool(required=True, help="The number of boards. Job files and workflows also take a lab.toml.")
@click.option(
    "--policy",
    "policies",
    metavar="NAME,...",
    multiple=True,
    help="A policy, or your own as module:Class. Several are compared in a table. By default goal.",
)
@click.option("--curves", metavar="DIR", help="Scaling curves. By default curves/, beside the trace.")
@click.option(
    "--pause",
    metavar="SECONDS",
    default=0.0,
    help="The time that a job loses whenever its number of boards changes.",
)
@click.option("--schedule", metavar="FILE", type=flags.PATH, help="Write what ran when, as CSV.")
@click.option("--jobs", metavar="FILE", type=flags.PATH, help="Write each job's wait and slowdown, as CSV.")
@click.option("--cpus", metavar="N", type=int, help="For workflows: the host's cores; 2 by default.")
@click.option("--target", metavar="NAME", help="For workflows: the kind of board.")
@click.option(
    "--at",
    "arrivals",
    metavar="SECONDS",
    type=float,
    multiple=True,
    help="When a workflow arrives. Give it once for each.",
)
@click.option(
    "--error",
    metavar="SIGMA",
    type=float,
    help="For workflows: the standard deviation of the logarithm of predicted times. "
    "By default the predictor's own.",
)
@flags.plot
@flags.as_json
def replay(
    traces: Sequence[Path],
    boards: int | str,
    policies: Sequence[str],
    curves: str | None,
    pause: float,
    schedule: Path | None,
    jobs: Path | None,
    plot: Path | None,
    as_json: bool,
    **platform: Any,
) -> None:
    """Try policies on a recorded workload.

    That is deadline traces (.csv), rigid jobs (.swf, or the output of Slurm's sacct), job files (.toml) or
    WfFormat workflows (.json).

    For workflows the policies are frontier, which is their default, rank, heft, all-cpu and all-boards.
    """
    from dfe.manager.policies import load_policy
    from dfe.manager.timeline import picture_path
    from dfe.schedule import POLICIES
    from dfe.schedule.graphs import GRAPH_POLICIES
    from dfe.traces import Replay, export, replay
    from dfe.traces.workflows.replay import DEFAULT_POLICY

    _check_outputs([path for path in (schedule, jobs, plot) if path], traces)
    if plot:
        picture_path(plot)
    is_workflow = traces[0].suffix.lower() == ".json"
    listed = [name.strip() for text in policies for name in text.split(",")]
    names = list(dict.fromkeys(filter(None, listed))) or [DEFAULT_POLICY if is_workflow else "goal"]
    for name in names:
        flags.look_here_too(None, None, name)
        if is_workflow:
            load_policy(name, GRAPH_POLICIES, "policy for workflows")
        else:
            load_policy(name, POLICIES, "policy")
    if names[1:] and (schedule or plot):
        raise InputError("--schedule and --plot show one policy. Name only one, or leave them out")
    if jobs and is_workflow:
        raise InputError("--jobs is not for workflows. --schedule lists their tasks")

    platform["arrivals"] = platform["arrivals"] or None
    done = {
        name: replay(*traces, boards=boards, policy=name, curves=curves, pause=pause, **platform)
        for name in names
    }
    first = done[names[0]]
    if schedule:
        export.write_schedule(first, schedule)
    if jobs:
        export.write_jobs({name: one for name, one in done.items() if isinstance(one, Replay)}, jobs)
    if plot:
        export.draw(first, plot)
    if as_json:
        keys = _WORKFLOW_FIGURES if is_workflow else _FIGURES
        figures = [
            {"policy": name, "modelled": True} | {key: getattr(one, key) for key in keys}
            for name, one in done.items()
        ]
        print(json.dumps(figures if names[1:] else figures[0]))
        return
    if isinstance(first, Replay):
        title = f"{first.jobs:,} jobs on {first.boards:,} modelled boards"
    else:
        title = f"{first.tasks:,} tasks on {first.cpus} modelled cores and {first.boards} boards"
    rows = {name: _texts(one) for name, one in done.items()}
    labels = [label for label in rows[names[0]] if any(row[label] for row in rows.values())]
    if names[1:]:
        print(title)
        cells = [[name, *(row[label] or "-" for label in labels)] for name, row in rows.items()]
        report.table(["policy", *labels], cells, figures=labels)
    else:
        print(f"{title}, under {names[0]}")
        print("\n".join(f"  {label:<24}{rows[names[0]][label]}" for label in labels))


def _check_outputs(outputs: Sequence[Path], traces: Sequence[Path]) -> None:
    for number, path in enumerate(outputs):
        if not path.parent.is_dir() or path.is_dir() or path.resolve() in map(Path.resolve, traces):
            raise InputError(
                f"cannot write {path}. Name a file that is not one of the traces, in a folder that exists"
            )
        if path.resolve() in map(Path.resolve, outputs[:number]):
            raise InputError(f"two outputs are both {path}. Give each a file of its own")


def _texts(done: "Replay | WorkflowReplay") -> dict[str, object]:
    """A replay's figures by label. One that does not apply is false."""
    from dfe.traces import Replay

    times = {
        "reloads": f"{done.reloads:,}",
        "makespan": _seconds(done.makespan),
        "mean turnaround": _seconds(done.mean_turnaround),
    }
    if not isinstance(done, Replay):
        return {"tasks on boards": f"{done.on_boards:,}", **times}
    return {
        "rows left out": done.skipped and f"{done.skipped:,}",
        "deadlines met": done.deadlines and f"{done.deadlines_met:,} of {len(done.deadlines):,}",
        "promised": done.promised and f"{done.promised:,}, and {done.promises_broken:,} broken",
        "utilisation": f"{done.utilisation:.1%}",
        **times,
        "mean wait": _seconds(done.mean_wait),
        "mean slowdown": done.mean_slowdown and f"{done.mean_slowdown:,.2f}",
    }


def _seconds(time_s: float) -> str:
    return f"{time_s:,.0f} s" if time_s >= 1000 else f"{time_s:.4g} s"
