"""The `dfe` command. Each subcommand imports what it needs when it runs, so that the others start fast."""

import os
import signal
import sys

import typer

from dfe.cli import batch, check, kernels, probe, run
from dfe.errors import Error, InputError

app = typer.Typer(
    help="Run Verilog kernels on arrays, on emulated FPGA boards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(batch.batch)
app.command()(kernels.kernels)
app.command()(check.check)
app.command()(probe.probe)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("opendfe"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version."),
) -> None:
    pass


def main() -> None:
    """Exits with 0 when done, 1 if the job or the board failed, and 2 for bad usage or input."""
    # As an exception, so that child processes and half-made files are cleaned up.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    # Nothing here uses BLAS, and starting its threads is a good part of importing NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except Error as error:
        print(f"dfe: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
