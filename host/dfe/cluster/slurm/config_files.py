"""The settings, device files and task prolog that Slurm needs."""

import json
import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from dfe.cluster import hosts
from dfe.cluster.host_files import write_files, writing
from dfe.cluster.slurm import task_prolog
from dfe.cluster.slurm.task_prolog import RESOURCE
from dfe.errors import InputError
from dfe.manager.board_spec import BoardSpec
from dfe.runtime.options import PathName
from dfe.transport.address import SerialAddress, UdpAddress, real_address

_WORD = re.compile(r"\w[\w.-]*", re.ASCII)


def setup(nodes: Mapping[str, int | PathName], folder: PathName) -> None:
    """Writes the lines for `slurm.conf` and `gres.conf`, and the files that they name.

    Args:
        nodes: For each node's name in Slurm, its `lab.toml` or a number of emulated boards.
        folder: Must have the same path and contents on every node.
    """
    home = Path(folder).absolute()
    if not re.fullmatch(r"[\w./+-]+", str(home), re.ASCII):
        raise InputError(f"Slurm cannot read the path {home}. Use only letters, digits and . _ + - in it")
    pools = {node: _boards_of(node, str(boards)) for node, boards in nodes.items()}
    _check_unshared(pools)
    settings = [f"GresTypes={RESOURCE}", f"TaskProlog={home / 'task-prolog'}"]
    settings += [f"AccountingStorageTRES=gres/{RESOURCE}"]
    settings += [_node_line(node, specs) for node, specs in pools.items()]
    devices = {
        home / "devices" / node / f"{RESOURCE}{index}": (node, spec)
        for node, specs in pools.items()
        for index, spec in enumerate(specs)
    }
    gres = [
        f"NodeName={node} Name={RESOURCE} Type={_type(spec)} File={path}"
        for path, (node, spec) in devices.items()
    ]
    addresses = {
        node: [hosts.full_address(spec.address, spec.target) for spec in specs]
        for node, specs in pools.items()
    }
    # Without site packages it starts at once, which matters as it runs before every task of the cluster.
    prolog = [sys.executable, "-I", "-S", task_prolog.__file__]
    prolog += [str(home / "boards.json"), shutil.which("scontrol") or "scontrol"]
    write_files(
        home,
        {
            "slurm.conf": "\n".join([*settings, ""]),
            "gres.conf": "\n".join([*gres, ""]),
            "boards.json": json.dumps(addresses, indent=2) + "\n",
            "task-prolog": f"#!/bin/sh\nexec {shlex.join(prolog)}\n",
        },
    )
    for path, (_, spec) in devices.items():
        _write_device(path, spec)


def _boards_of(node: str, boards: str) -> list[BoardSpec]:
    """In the order of Slurm's indices, which keeps the boards of a type together."""
    if not _WORD.fullmatch(node):
        raise InputError(f"{node!r} is not the name of one node. Give each node by itself, such as n1")
    if hosts.is_daemon(boards):
        raise InputError(
            f"a daemon hands out its boards itself. Give {node} a lab.toml, or run `dfe lease` in the jobs"
        )
    specs = hosts.own_boards(boards)
    types = list(map(_type, specs))
    return sorted(specs, key=lambda spec: types.index(_type(spec)))


def _check_unshared(pools: Mapping[str, Sequence[BoardSpec]]) -> None:
    """Other boards are plugged into their node, but any node may reach one on Ethernet."""
    owners: dict[tuple[str, int], str] = {}
    for node, specs in pools.items():
        for address in (real_address(spec.address) for spec in specs):
            if not isinstance(address, UdpAddress):
                continue
            if (owner := owners.setdefault((address.host.lower(), address.port), node)) != node:
                raise InputError(
                    f"the board at {address.host} is listed for {owner} and for {node}, "
                    "so two jobs could get it. List it for one node only"
                )


def _type(spec: BoardSpec) -> str:
    """Its target's name. Slurm would take one that starts with a digit for a count."""
    name = re.sub(r"[^a-z0-9_-]", "_", Path(spec.target).name.lower().removesuffix(".toml"))
    return name if name[0].isalpha() else f"board{name}"


def _node_line(node: str, specs: Sequence[BoardSpec]) -> str:
    counts = Counter(map(_type, specs))
    line = f"NodeName={node} Gres={','.join(f'{RESOURCE}:{kind}:{count}' for kind, count in counts.items())}"
    tags = hosts.common_tags(spec.tags for spec in specs)
    for tag in (tag for tag in tags if not _WORD.fullmatch(tag)):
        raise InputError(
            f"Slurm cannot have {tag!r} as a feature. Use only letters, digits and . _ - in tags"
        )
    return f"{line} Features={','.join(tags)}" if tags else line


def _write_device(path: Path, spec: BoardSpec) -> None:
    """Slurm tells boards apart only if each has a file. A link to its port lets Slurm confine a job too."""
    address = real_address(spec.address)
    with writing():
        # Writing to an earlier link would write to its port.
        path.unlink(missing_ok=True)
        write_files(path.parent, {path.name: ""})
        if isinstance(address, SerialAddress) and address.path:
            path.unlink()
            path.symlink_to(address.path)
