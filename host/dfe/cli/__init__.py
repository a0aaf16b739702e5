"""The `dfe` command. Each subcommand imports what it needs when it runs, so that the others start fast."""

import gc
import os
import signal
import sys
import warnings
from importlib import import_module

import click

from dfe.cli.flags import leased_boards
from dfe.cli.repeated_flags import NoRepeatsGroup
from dfe.errors import Error, InputError, RunWarning

_MODULES = {
    **{
        name: name
        for name in ("run", "kernels", "check", "probe", "batch", "replay", "doctor", "serve", "sweep")
    },
    **dict.fromkeys(("build", "flash", "emulate"), "images"),
    **dict.fromkeys(("submit", "wait", "cancel"), "remote"),
    **dict.fromkeys(("jobs", "job"), "job_lists"),
    **dict.fromkeys(("lease", "leases", "drain", "reconfigure"), "sharing"),
    **dict.fromkeys(("token", "users", "usage"), "accounts"),
    "boards": "doctor",
}
"""The module that has each command."""


class _LazyGroup(NoRepeatsGroup):
    """A group that imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """An unknown name loads them all, for click's suggestions."""
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:
            self.add_command(getattr(import_module(f"dfe.cli.{_MODULES[name]}"), name))
        return super().get_command(ctx, cmd_name)


@click.group(
    "dfe",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="opendfe", message="%(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Run Verilog kernels on arrays, on emulated or real FPGA boards."""
    # The commands print these in their reports.
    warnings.simplefilter("ignore", RunWarning)
    if leased := leased_boards():
        context.default_map = {name: {"board": leased[0]} for name in ("run", "flash")}


def main() -> None:
    """Exits with 0 when done, 1 if the job or the board failed, and 2 for bad usage or input."""
    # As an exception, so that child processes and half-made files are cleaned up.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    # Nothing here uses BLAS, and starting its threads is a good part of importing NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(100_000)
    try:
        status = app(prog_name="dfe", standalone_mode=False)
        if not status and sys.argv[1:2] == ["run"]:
            # Its files and board are closed. Tearing the interpreter down would take a fifth of the time.
            sys.stdout.flush()
            os._exit(0)
        sys.exit(status)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except Error as error:
        print(f"dfe: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:  # such as a full disk behind standard output
        print(f"dfe: {error}", file=sys.stderr)
        sys.exit(1)
