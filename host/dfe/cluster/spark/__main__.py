"""`python -m dfe.cluster.spark`: writes a host's files, and is what their scripts run."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from dfe.cluster import hosts
from dfe.cluster.host_files import run_command
from dfe.cluster.spark.board_locks import claim
from dfe.cluster.spark.config_files import setup
from dfe.cluster.spark.devices import devices_of, for_spark
from dfe.errors import InputError
from dfe.transport.grants import GRANTED


@click.group()
def app() -> None:
    """BOARDS is a number of emulated boards, a lab.toml, 'daemon' for this host's, or a daemon's URL."""


@app.command("setup")
@click.argument("boards")
@click.argument("folder")
@click.option("--each", type=int, help="The number of boards for each worker or executor. By default all.")
def write(boards: str, folder: str, each: int | None) -> None:
    """Write the scripts and the configuration into FOLDER."""
    setup(boards, folder, each=each)
    print(f"Add the settings in {folder} to Spark's and YARN's files of the same names.", file=sys.stderr)


@app.command()
@click.argument("boards")
@click.option(
    "--claim",
    "wanted",
    type=(int, Path),
    metavar="N FOLDER",
    help="Reserve N boards for the calling process, with locks in FOLDER.",
)
def spark(boards: str, wanted: tuple[int, Path] | None) -> None:
    """Print the boards for Spark."""
    devices = devices_of(boards)
    print(for_spark(claim(devices, *wanted, owner=os.getppid()) if wanted else devices))


@app.command(context_settings={"allow_interspersed_args": False})
@click.argument("boards")
@click.argument("claims", type=Path)
@click.argument("count", type=click.IntRange(1))
@click.argument("command", nargs=-1, required=True)
def run(boards: str, claims: Path, count: int, command: Sequence[str]) -> None:
    """Run a YARN container's command with the COUNT boards that it asked for, in DFE_BOARDS."""
    if hosts.is_daemon(boards):
        server = [] if boards == "daemon" else ["--server", boards]
        command = [sys.executable, "-m", "dfe.cli", "lease", "--boards", str(count), *server, "--", *command]
    else:
        own = claim(devices_of(boards), count, claims, owner=os.getpid())
        os.environ[GRANTED] = " ".join(hosts.full_address(one.address, one.target) for one in own)
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None


if __name__ == "__main__":
    run_command(app, "dfe.cluster.spark")
