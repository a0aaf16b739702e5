"""`dfe check`: lint a kernel, and look for the faults that one calm run hides."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dfe.cli import flags
from dfe.runtime.options import RunOptions

if TYPE_CHECKING:
    from dfe.kernel import Kernel


@click.command()
@flags.kernel
@flags.inputs
@flags.options(RunOptions, without=["stall", "timeout", "wave", "output"])
@click.option("--ignore", metavar="RESULT", multiple=True, help="Do not compare this scalar result.")
@click.option(
    "--waves",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="dfe-check",
    show_default=True,
    help="The folder for the waveforms of findings.",
)
@click.option("--vcd", is_flag=True, help="Write waveforms as VCD, not FST.")
@click.option("--target", "targets", metavar="TARGET", multiple=True, help="Predict the time on this target.")
@click.option(
    "--twin",
    metavar="MODULE:FUNCTION",
    callback=flags.look_here_too,
    help="Compare the kernel with this Python function, and predict the time of that too.",
)
@flags.as_json
def check(
    kernel: "Kernel", inputs: Sequence[Path], targets: Sequence[str], as_json: bool, **options: Any
) -> int:
    """Lint a kernel and stress it. Exits with 1 on a finding."""
    from dfe.checking.whole_check import check

    def show(lines: Iterable[str]) -> None:
        if not as_json:
            print(*lines, sep="\n", flush=True)

    report = check(kernel, *inputs, target=targets, on_lines=show, **options)
    show(report.closing_lines())
    if as_json:
        print(json.dumps(report.as_json()))
    return 0 if report.passed else 1
