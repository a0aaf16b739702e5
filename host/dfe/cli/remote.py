"""`dfe submit`, `wait` and `cancel`: jobs on a daemon."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dfe.cli import flags, report
from dfe.errors import Error, InputError
from dfe.runtime.options import JobOptions

if TYPE_CHECKING:
    from dfe.graph import GraphResult
    from dfe.kernel import Kernel
    from dfe.service.client.client import Client
    from dfe.service.client.remote_job import RemoteJob

_JOBS = click.argument("numbers", metavar="JOB...", nargs=-1, required=True, type=int)
_OUTPUT = click.option("-o", "--output", metavar="FILE", help="Write the data here, not to standard output.")


@click.command()
@flags.kernel
@flags.inputs
@flags.options(JobOptions, without=["wave"])
@click.option("--wait", "waits", is_flag=True, help="Wait for the result, as -o and --expect also do.")
@flags.as_json
@flags.daemon
def submit(
    client: "Client", kernel: "Kernel", inputs: Sequence[Path], waits: bool, as_json: bool, **options: Any
) -> None:
    """Give a daemon a job, and print its number. KERNEL and INPUT are as for `dfe run`."""
    output = options["output"]
    report.check_not_source(kernel, output)
    job = client.submit(kernel, *inputs, **options)
    if not (waits or output or options["expect"]):
        print(job._status.model_dump_json() if as_json else job.id, flush=True)
        _warn_if_unpromised(job)
        return
    with _waiting_for([job]):
        print(f"Waiting for job {job.id}", file=sys.stderr)
        _warn_if_unpromised(job)
        _await(job, None)
        _show(job, output, as_json)


@click.command()
@_JOBS
@_OUTPUT
@click.option("--timeout", metavar="SECONDS", type=float, help="Give up after this long. The jobs go on.")
@flags.as_json
@flags.daemon
def wait(
    client: "Client", numbers: Sequence[int], output: str | None, timeout: float | None, as_json: bool
) -> int:
    """Wait for jobs, and print their data. Exits with 1 if any fails."""
    if output and len(numbers) > 1:
        raise InputError("-o takes the data of one job. Wait for each with its own")
    status, awaited = 0, [client._find(number, output) for number in numbers]
    if output and awaited[0]._status.is_graph:
        raise InputError(f"job {numbers[0]} is a graph, whose data is read in Python. Leave out -o")
    for index, job in enumerate(awaited):
        try:
            with _waiting_for(awaited[index:]):
                _await(job, None if timeout is None else max(timeout - client.now, 0))
            _show(job, output, as_json)
        except TimeoutError:
            raise Error(f"job {job.id} is still {job.state} after {timeout:g} s, and goes on") from None
        except Error as error:
            if job.state == "done":
                raise
            print(f"dfe: job {job.id}: {error}", file=sys.stderr)
            status = 1
    return status


@click.command()
@_JOBS
@click.option("--forget", is_flag=True, help="Also delete their results.")
@flags.daemon
def cancel(client: "Client", numbers: Sequence[int], forget: bool) -> None:
    """Stop jobs on a daemon."""
    for job in list(map(client.job, numbers)):
        if forget:
            job.forget()
        elif not job.cancel():
            print(f"Job {job.id} had already ended: {job.state}", file=sys.stderr)


@contextlib.contextmanager
def _waiting_for(awaited: Sequence["RemoteJob[Any]"]) -> Iterator[None]:
    """Ctrl-C stops `dfe run`, so a user expects it to stop these too."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        numbers = " ".join(str(job.id) for job in awaited)
        which = f"Job {numbers} goes" if len(awaited) == 1 else f"Jobs {numbers} go"
        print(f"{which} on: use `dfe wait {numbers}` or `dfe cancel {numbers}`", file=sys.stderr)
        raise


def _await(job: "RemoteJob[Any]", timeout: float | None) -> None:
    """Then what its kernel has printed goes to standard error, as in `dfe run`, and before any error."""
    from dfe.transport.relay.connection import MissingError, UnreachableError

    try:
        job.result(timeout)
    except (UnreachableError, MissingError):
        raise
    except Error:
        report.print_text(job.printed, sys.stderr)
        raise
    report.print_text(job.printed, sys.stderr)


def _warn_if_unpromised(job: "RemoteJob[Any]") -> None:
    if job._status.verdict and not job._status.promised:
        print(f"Job {job.id} is accepted, but {job._status.verdict}", file=sys.stderr)


def _show_graph(job: "RemoteJob[Any]", result: "GraphResult", as_json: bool) -> None:
    if as_json:
        schedule = [placed._asdict() for placed in result.schedule]
        print(
            json.dumps({"id": job.id, "state": job.state, "schedule": schedule, "warnings": result.warnings})
        )
    else:
        rows = [[p.task, f"{p.start:.3f}", f"{p.end:.3f}", p.device] for p in result.schedule]
        report.table(["task", "start", "end", "device"], rows)
        report.print_notes(result.warnings)
        print(f"A graph's data is read in Python: dfe.connect().job({job.id}).result()", file=sys.stderr)
    if job.error:
        raise job.error


def _show(job: "RemoteJob[Any]", output: str | None, as_json: bool) -> None:
    from dfe.graph import GraphResult

    result = job.result()
    if isinstance(result, GraphResult):
        _show_graph(job, result, as_json)
        return
    if as_json:
        print(
            json.dumps(
                report.job_json(job) | {"id": job.id} | report.result_json(result, with_data=output is None)
            )
        )
        return
    if output is None:
        report.print_data(result)
    goal = {True: "; its goal was met", False: "; its goal was missed", None: ""}[job.met]
    boards = ", ".join(job._status.board_names.get(number, str(number)) for number in job.boards)
    lines = [f"{report.printable(job.name)}: {result.cycles:,} cycles, on boards [{boards}]{goal}"]
    lines += report.number_lines(result)
    print("\n".join(lines), file=sys.stderr)
    report.print_notes(report.result_notes(result, output))
