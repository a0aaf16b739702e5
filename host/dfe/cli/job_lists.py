"""`dfe jobs` and `job`: what a daemon says of its jobs."""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import click

from dfe.cli import flags, report
from dfe.errors import InputError

if TYPE_CHECKING:
    from dfe.service.client.client import Client

Job = dict[str, Any]
"""A `JobSummary` or `JobStatus`, as JSON."""
_PAGE = 10_000


@click.command()
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1, _PAGE),
    default=20,
    help="List at most N unfinished jobs and N ended ones. By default 20.",
)
@click.option(
    "--search",
    metavar="TEXT",
    default="",
    help="List only the jobs with this text in their #number, user, name or state.",
)
@click.option(
    "--trace",
    metavar="FOLDER",
    type=flags.PATH,
    help="Write the jobs that are done to this folder, as a trace for dfe replay.",
)
@flags.as_json
@flags.daemon
def jobs(client: "Client", limit: int, search: str, trace: Path | None, as_json: bool) -> None:
    """List your jobs on a daemon. An admin sees everybody's."""
    if trace:
        _write_trace(
            trace, [job for job in _ended(client, search) if job["state"] == "done"], len(client.boards)
        )
        return
    found = client._connection.call("GET", f"/jobs?{urlencode({'limit': limit, 'search': search})}")
    if as_json:
        print(json.dumps(found))
        return
    rows = [
        [
            *(job[key] for key in ("id", "user", "name", "state")),
            _progress(job),
            report.date(job["arrived"]),
            _goal(job, client._zero + client.now),
            " ".join("; ".join(filter(None, _causes(job))).split()),
        ]
        for job in found
    ]
    report.table(["job", "user", "name", "state", "done", "arrived", "goal", "why"], rows)


@click.command()
@click.argument("number", metavar="JOB", type=click.IntRange(0, 1 << 53))
@flags.as_json
@flags.daemon
def job(client: "Client", number: int, as_json: bool) -> None:
    """Show one job, with its history and what it printed."""
    found = client._connection.call("GET", f"/jobs/{number}")
    if as_json:
        print(json.dumps(found))
        return
    facts = {
        f"job {number}": f"{found['name']}, of {found['user']}",
        "state": f"{found['state']}, {_progress(found)} done",
        "finished chunks took": f"{found['board_seconds']:,.2f} board-seconds",
        **{key: report.date(found[key]) for key in ("arrived", "started", "finished")},
        "goal": _goal(found, client._zero + client.now),
        "verdict": found["verdict"],
        "why": found["reason"],
    }
    lines = [f"{name}: {text}" for name, text in facts.items() if text not in ("", "-")]
    lines += [f"warning: {text}" for text in found["warnings"]]
    lines += f"error: {found['error']['message']}".splitlines() if found["error"] else []
    print("\n".join(map(report.printable, lines)), end="\n\n")
    loads = [(time, [board], f"loaded in {end - time:.2f} s") for time, board, end in found["reloads"]]
    rows = [
        (f"{time - found['arrived']:,.3f}", report.board_labels(boards, found["board_names"]) or "-", event)
        for time, boards, event in sorted(found["history"] + loads, key=lambda one: one[0])
    ]
    report.table(["after, s", "boards", "event"], rows, ["after, s"])
    if size := found["printed_bytes"]:
        ending = ":" if found["printed"] else ", which only its owner can read"
        print(f"\nIts kernel printed {size:,} bytes{ending}")
        report.print_text(found["printed"], sys.stdout)


def _progress(job: Job) -> str:
    """Rounded down, so that only a job that is done has 100%."""
    return f"{100 if job['state'] == 'done' else min(100 * job['work_done'] // (job['size'] or 1), 99)}%"


def _goal(job: Job, now: float) -> str:
    """`now` is the daemon's date."""
    if not (goal := job["goal"]):
        return "-"
    asked = f"{goal['deadline_s']:g} s" if goal["deadline_s"] else f"{goal['throughput']:g}/s"
    if job["state"] == "cancelled":
        return asked
    pending = "promised" if job["promised"] else "not promised" if job["verdict"] else "not judged"
    if now > job["arrived"] + (goal["deadline_s"] or job["size"] / goal["throughput"]):
        pending = "late"
    return f"{asked}, { {True: 'met', False: 'missed', None: pending}[job['met']] }"


def _causes(job: Job) -> list[str]:
    error = job["error"]["message"] if job["error"] else ""
    is_refusal = not (job["promised"] or job["verdict"].startswith("promised") or job["verdict"] in error)
    return list(dict.fromkeys([job["verdict"] if is_refusal else "", job["reason"], error]))


def _ended(client: "Client", search: str) -> Iterator[Job]:
    query = {"limit": _PAGE, "search": search, "before": 1e12}
    while page := client._connection.call("GET", f"/jobs?{urlencode(query)}"):
        yield from page
        query["before"] = page[-1]["finished"]


def _write_trace(folder: Path, done: list[Job], boards: int) -> None:
    """A job's work is its board-seconds, and it is taken to scale perfectly up to a board for each chunk."""
    files = folder / "jobs.csv", folder / "curves" / "chunks.csv"
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{taken[0]} is there already. Name another folder")
    if not (timed := sorted((job for job in done if job["board_seconds"]), key=lambda job: job["arrived"])):
        raise InputError("the daemon has no job that is done, so there is no trace")
    rows: list[list[object]] = [
        ["job_id", "submission_time", "deadline", "num_iteration", "model_name", "batch_size"]
    ]
    for job in timed:
        arrival_s, goal = job["arrived"] - timed[0]["arrived"], job["goal"]
        due_s = goal and arrival_s + (goal["deadline_s"] or job["size"] / goal["throughput"])
        rows.append([job["id"], arrival_s, due_s, job["board_seconds"], "chunks", min(job["chunks"], boards)])
    counts = range(1, boards + 1)
    curve: list[list[object]] = [["global_batch_size", *counts], *([most, *counts[:most]] for most in counts)]
    for path, content in zip(files, (rows, curve), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(content)
    print(f"{len(timed):,} jobs. Replay them with: dfe replay {files[0]} --boards {boards}")
