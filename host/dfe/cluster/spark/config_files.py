"""The scripts and settings that Spark and YARN need on a host."""

import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import escape

from dfe.cluster import hosts
from dfe.cluster.host_files import write_files
from dfe.cluster.spark.devices import RESOURCE
from dfe.runtime.options import PathName
from dfe.runtime.value_checks import whole
from dfe.transport.grants import RESERVED

_YARN_RESOURCE = "yarn.io/fpga"
"""What Spark asks YARN for, when it wants `fpga`."""
_ATTRIBUTES = "yarn.nodemanager.node-attributes.provider"


def setup(boards: int | PathName, folder: PathName, *, each: int | None = None) -> dict[str, str]:
    """Writes the scripts and configuration files, and returns Spark's settings.

    Args:
        boards: A number of emulated boards, a `lab.toml`, `"daemon"` for this host's, or a daemon's URL.
        folder: Must have the same path on every host.
        each: The boards of one worker or executor. By default all of the host's.
    """
    home, word = Path(folder).absolute(), str(boards)
    tags = hosts.tags_of(word)
    count = len(tags)
    each = count if each is None else whole("each", each, 1, count)
    if not (hosts.is_daemon(word) or word.isdecimal()):
        word = str(Path(word).absolute())
    settings = {
        f"spark.{role}.resource.{RESOURCE}.{key}": str(value)
        for role in ("worker", "executor")
        for key, value in (("amount", each), ("discoveryScript", home / "spark-discover"))
    } | {"spark.pyspark.python": sys.executable}
    # The default calculator counts only memory.
    calculator = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
    files = {
        "spark-discover": _script("spark", word, "--claim", str(each), str(home / "claims")) + "\n",
        "yarn-run": _script("run", word, str(home / "claims")) + ' "$@"\n',
        "spark-defaults.conf": "".join(f"{key} {value}\n" for key, value in settings.items()),
        "yarn-site.xml": _properties(_node_settings(word, count, hosts.common_tags(tags))),
        "resource-types.xml": _properties({"yarn.resource-types": _YARN_RESOURCE}),
        "capacity-scheduler.xml": _properties({"yarn.scheduler.capacity.resource-calculator": calculator}),
    }
    write_files(home, files | {f"claims/{number}": "" for number in range(count)})
    return settings


def _node_settings(boards: str, count: int, tags: list[str]) -> dict[str, object]:
    """A NodeManager's. The resource is a plain count, which needs neither a plugin nor cgroups."""
    settings: dict[str, object] = {f"yarn.nodemanager.resource-type.{_YARN_RESOURCE}": count}
    specs = [] if hosts.is_daemon(boards) else hosts.own_boards(boards)
    if real := [hosts.full_address(spec.address, spec.target) for spec in specs if not spec.is_emulated]:
        settings[f"yarn.nodemanager.admin-env.{RESERVED}"] = " ".join(real)
    if names := sorted({re.sub(r"[^A-Za-z0-9_-]", _hexadecimal, tag) for tag in tags}):
        settings[_ATTRIBUTES] = "config"
        attributes = (f"{RESOURCE}-{name},STRING,true" for name in names)
        settings[f"{_ATTRIBUTES}.configured-node-attributes"] = ":".join(attributes)
    return settings


def _hexadecimal(character: re.Match[str]) -> str:
    """For a character that the name of a node attribute cannot have."""
    return f"_{character[0].encode().hex()}"


def _script(*arguments: str) -> str:
    """With `exec`, so that its parent is the process that asked."""
    return f"#!/bin/sh\nexec {shlex.join([sys.executable, '-m', 'dfe.cluster.spark', *arguments])}"


def _properties(values: Mapping[str, object]) -> str:
    rows = (
        f"  <property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in values.items()
    )
    return f"<configuration>\n{''.join(rows)}</configuration>\n"
