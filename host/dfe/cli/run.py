"""`dfe run`: one run, with its cycles and stalls."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from dfe.cli import flags, report
from dfe.errors import BoardError, MismatchError, RunError
from dfe.runtime.options import RunOptions

if TYPE_CHECKING:
    from dfe.board import Result
    from dfe.kernel import Kernel
    from dfe.transport import Transport


@click.command()
@flags.kernel
@flags.inputs
@flags.options(RunOptions)
@click.option("--board", metavar="ADDRESS", default="emu", show_default=True, help="The board.")
@click.option("--target", metavar="NAME", help="The kind of board.")
@flags.as_json
def run(kernel: "Kernel", inputs: Sequence[Path], as_json: bool, **options: Any) -> None:
    """Run a kernel once, and report its cycles and stalls.

    KERNEL is a Verilog file, a folder, a .f list or a library kernel. More Verilog files may follow a
    first. Give one INPUT for each input stream: .npy, .txt, .csv, .wav, .png, .hex, .mem, .coe,
    .mif, or else raw.
    """
    from dfe.board import Board
    from dfe.transport import names_emulator

    output = options["output"]
    report.check_not_source(kernel, output)
    address = options.pop("board")
    with Board(address, options.pop("target")) as board:
        try:
            result = board._run(kernel, inputs, cast(RunOptions, options), is_only=True)
        except MismatchError:
            raise
        except RunError as error:
            # Lint needs Verilator, which the user of a real board may never have fetched.
            found = _lint_hints(kernel) if names_emulator(address) else ()
            raise type(error)("\n".join([str(error), *found])) from None
    transport = board._connection.transport
    if as_json:
        about = {"kernel": kernel.name, "emulated": transport.is_emulated, "ended": result.ended}
        print(json.dumps(about | report.result_json(result, with_data=output is None)))
        return
    if output is None:
        report.print_data(result)
    print(_summary(kernel, result, transport), file=sys.stderr)
    report.print_notes(report.result_notes(result, output))


def _lint_hints(kernel: "Kernel") -> Iterator[str]:
    """A misspelt name or a loop shows only as a hang, and lint has its line."""
    from dfe.checking.lint import lint
    from dfe.checking.report import lint_findings

    with contextlib.suppress(BoardError):
        for finding in lint_findings(lint(kernel)):
            yield f"lint: {finding.text}\n  likely cause: {finding.cause}"


def _summary(kernel: "Kernel", result: "Result", transport: "Transport") -> str:
    endings = {
        "frames": "every frame came back",
        "count": "the count was reached",
        "until": "the awaited result rose",
        "cycles": "it had run the given cycles",
        "idle": "nothing moved",
    }
    where = "emulated" if transport.is_emulated else "by the board's counters"
    lines = [f"{kernel.name}: {result.cycles:,} cycles, {where}; ended when {endings[result.ended]}"]
    width = max(map(len, ["stream", *result.streams]))
    if result.streams:
        lines.append(f"  {'stream':<{width + 4}}{'beats':>14}{'starved':>14}{'blocked':>14}")
    for stream in kernel.interface.streams:
        counts = "".join(f"{value:>14,}" for value in asdict(result.streams[stream.name]).values())
        lines.append(f"  {'in ' if stream.is_input else 'out'} {stream.name:<{width}}{counts}")
    lines += report.number_lines(result)
    if hardware := transport.target.hardware:
        where = f"on {transport.target.name}, at {hardware.port.label},"
        took = "would take" if transport.is_emulated else "took"
        lines.append(f"  {where} the run {took} {result.seconds:.3g} s, without its load")
    return "\n".join(lines)
