"""`dfe replay`: a recorded workload under a policy, on a model of the pool."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from dfe.cli import flags
from dfe.errors import InputError

_FIGURES = (
    *("boards", "jobs", "skipped", "deadlines_met", "promised", "promises_broken"),
    *("utilisation", "reloads", "makespan", "mean_turnaround"),
)


@click.command()
@click.argument("traces", metavar="TRACE...", nargs=-1, required=True, type=flags.PATH)
@click.option("--boards", metavar="N", type=int, required=True, help="The size of the pool.")
@flags.policy("goal")
@click.option("--curves", metavar="DIR", help="Scaling curves. By default curves/, beside the trace.")
@click.option("--pause", metavar="SECONDS", default=0.0, help="Lost each time a job's board count changes.")
@click.option("--schedule", metavar="FILE", type=flags.PATH, help="Write job,start,end,boards as CSV.")
@click.option("--plot", metavar="FILE", type=flags.PATH, help="Draw boards against time: .png, .svg or .pdf.")
@flags.as_json
def replay(
    traces: Sequence[Path],
    boards: int,
    policy: str,
    curves: str | None,
    pause: float,
    schedule: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Replay deadline traces (.csv) or Standard Workload Format files (.swf) under a policy."""
    from dfe.traces import export, replay

    for path in filter(None, (schedule, plot)):
        if not path.parent.is_dir() or path.is_dir() or path.resolve() in map(Path.resolve, traces):
            raise InputError(f"cannot write {path}. Name a file that is no trace, in a folder that exists")
    if schedule and plot and schedule.resolve() == plot.resolve():
        raise InputError(f"the schedule and the plot are both {plot}. Give each a file of its own")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"a plot's name must end in .png, .svg or .pdf, not {plot.name!r}")

    done = replay(*traces, boards=boards, policy=policy, curves=curves, pause=pause)
    if schedule:
        export.write_schedule(done, schedule)
    if plot:
        export.draw(done, plot)
    if as_json:
        print(
            json.dumps(
                {"policy": policy, "modelled": True} | {name: getattr(done, name) for name in _FIGURES}
            )
        )
        return
    print(f"{done.jobs:,} jobs on {boards:,} modelled boards, under {policy}")
    rows = {
        "left out, as never run": done.skipped and f"{done.skipped:,}",
        "deadlines met": done.deadlines and f"{done.deadlines_met:,} of {len(done.deadlines):,}",
        "promised": done.promised and f"{done.promised:,}, and {done.promises_broken:,} broken",
        "utilisation": f"{done.utilisation:.1%}",
        "reloads": f"{done.reloads:,}",
        "makespan": f"{done.makespan:,.0f} s",
        "mean turnaround": f"{done.mean_turnaround:,.0f} s",
    }
    print("\n".join(f"  {label:<24}{text}" for label, text in rows.items() if text))
