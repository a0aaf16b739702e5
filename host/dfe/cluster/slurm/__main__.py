"""`python -m dfe.cluster.slurm`: writes a cluster's files."""

import sys
from collections.abc import Sequence

import click

from dfe.cluster.host_files import run_command
from dfe.cluster.slurm.config_files import setup
from dfe.errors import InputError


@click.group()
def app() -> None:
    """Boards as Slurm's generic resource fpga."""


@app.command("setup")
@click.argument("folder")
@click.argument("pairs", metavar="NODE=BOARDS...", nargs=-1, required=True)
def write(folder: str, pairs: Sequence[str]) -> None:
    """Write the configuration and the task prolog into FOLDER, which every node must have.

    BOARDS is that node's lab.toml, or a number of emulated boards.
    """
    nodes: dict[str, str] = {}
    for pair in pairs:
        node, _, boards = pair.partition("=")
        if not boards:
            raise InputError(f"write {pair!r} like n1=lab.toml: a node's name, and its boards")
        if node in nodes:
            raise InputError(f"node {node} is given twice. List all of its boards in one lab.toml")
        nodes[node] = boards
    setup(nodes, folder)
    print(f"Add the settings in {folder} to Slurm's files of the same names.", file=sys.stderr)


if __name__ == "__main__":
    run_command(app, "dfe.cluster.slurm")
