"""Slurm's `TaskProlog`, which tells a task its boards: task_prolog.py BOARDS.json SCONTROL.

Slurm sets no variable for a generic resource that has no plugin, but its controller knows the indices.
This runs as a script without site packages, so it imports only the standard library.
"""

import fcntl
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

RESOURCE = "fpga"

_TIMEOUT_S = 120
_ALLOCATED = re.compile(rf"(?:^|,){RESOURCE}(?::([^:(,]+))?[^(,]*\(IDX:([\d,-]*)\)")
_ASKED = re.compile(rf"(?:gres[:/])?{RESOURCE}(?::([A-Za-z][^:=]*))?(?:[:=](\d+))?")

Scontrol = Callable[..., str]


def job_boards(scontrol: Scontrol, job: str, node: str) -> tuple[str, dict[int, str]]:
    """A job's id as its steps give it, and the index and type of each board that it has on a node."""
    name = job
    boards: dict[int, str] = {}
    # An array's first number also stands for its other jobs, which have boards of their own.
    for record in re.split(r"(?m)^(?=JobId=)", scontrol("--details", "show", "job", job)):
        if not re.match(rf"JobId={job} |JobId=\d+ HetJobId={job} ", record):
            continue
        if array := re.match(r"JobId=\d+ ArrayJobId=(\d+) ArrayTaskId=(\d+) ", record):
            name = "_".join(array.groups())
        for nodes, gres in re.findall(r"(?m)^ +Nodes=(\S+) CPU_IDs=.* GRES=(\S+)", record):
            allocated = _ALLOCATED.findall(gres)
            if allocated and (nodes == node or node in scontrol("show", "hostnames", nodes).split()):
                boards |= {index: kind for kind, ranges in allocated for index in _indices(ranges)}
    return name, dict(sorted(boards.items()))


def step_boards(
    scontrol: Scontrol, step: str, boards: Mapping[int, str], devices: Path, claims: Path
) -> list[int]:
    """A step's share of its job's boards.

    Slurm does not say which those are, so the steps of a job note their choices in the file `claims`.
    """
    job = step.partition(".")[0]
    if (asked := _asked(_steps(scontrol, job).get(step))) is None:
        return list(boards)
    if not 0 < sum(asked.values()) < len(boards):
        return list(boards) if any(asked.values()) else []
    with os.fdopen(os.open(claims, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+") as file:
        if os.fstat(file.fileno()).st_uid != os.getuid():
            raise OSError(f"{claims} belongs to another user. Remove it")
        fcntl.flock(file, fcntl.LOCK_EX)
        running = _steps(scontrol, job)
        held = {name: own for name, own in json.loads(file.read() or "{}").items() if name in running}
        if step not in held:
            # Steps share a board only under --overlap. One that is confined can open only Slurm's choice.
            users = Counter(index for own in held.values() for index in own)
            best = sorted(
                boards, key=lambda n: (not os.access(devices / f"{RESOURCE}{n}", os.R_OK), users[n])
            )
            held[step] = []
            for kind, count in sorted(asked.items(), reverse=True):
                held[step] += [n for n in best if kind in ("", boards[n]) and n not in held[step]][:count]
            file.seek(0)
            file.truncate()
            json.dump(held, file)
        return sorted(held[step])


def exports(scontrol: Scontrol, table: Path, environment: Mapping[str, str]) -> dict[str, Sequence[str]]:
    """The addresses that each of the task's variables is to have."""
    pools: dict[str, list[str]] = json.loads(table.read_text())
    job, node = environment["SLURM_JOB_ID"], environment["SLURMD_NODENAME"]
    local = pools.get(node, [])
    name, boards = job_boards(scontrol, job, node) if local else (job, {})
    if boards and max(boards) >= len(local):
        raise ValueError(f"Slurm has more boards on {node} than {table}. Run setup again, and restart Slurm")
    indices = list(boards)
    # The parts of a heterogeneous job have one step's number, and a request each.
    if boards and "SLURM_STEP_ID" in environment and "SLURM_HET_SIZE" not in environment:
        claims = Path(f"/tmp/opendfe-slurm-{os.getuid()}-{job}-{node}")
        step = f"{name}.{environment['SLURM_STEP_ID']}"
        indices = step_boards(scontrol, step, boards, table.parent / "devices" / node, claims)
    # A task inherits the variables of whoever submitted it. Only a lease's boards are still its own.
    leased = [address for address in environment.get("DFE_BOARDS", "").split() if address.startswith("dfe:")]
    reachable = [*local, *(one for pool in pools.values() for one in pool if one.lower().startswith("udp:"))]
    return {
        "DFE_BOARDS": [local[index] for index in indices] or leased,
        "DFE_RESERVED_BOARDS": sorted({one for one in reachable if "://" in one}),
    }


def _indices(ranges: str) -> list[int]:
    bounds = (piece.split("-") for piece in ranges.split(",") if piece)
    return [index for ends in bounds for index in range(int(ends[0]), int(ends[-1]) + 1)]


def _steps(scontrol: Scontrol, job: str) -> dict[str, str]:
    """The record of each step that runs."""
    records = re.finditer(r"(?m)^StepId=(\S+) .*", scontrol("--oneliner", "show", "step", job))
    return {record[1]: record[0] for record in records}


def _asked(record: str | None) -> Counter[str] | None:
    """The boards of each type that a step wants on a node, with "" for any type. None if it does not say."""
    if record is None or re.search(rf" TresPer(Step|Socket|Task)=\S*\b{RESOURCE}\b", record):
        return None
    asked: Counter[str] = Counter()
    for listed in re.findall(r" TresPerNode=(\S+)", record)[-1:]:
        for found in filter(None, map(_ASKED.fullmatch, listed.split(","))):
            asked[found[1] or ""] += int(found[2] or 1)
    return asked


def main(table: str, program: str) -> None:
    """Prints the lines that Slurm reads. If it fails, Slurm does not start the task."""

    def scontrol(*arguments: str) -> str:
        # Such variables as SCONTROL_FEDERATION would change what it shows.
        own = {name: value for name, value in os.environ.items() if not name.startswith("SCONTROL_")}
        return subprocess.check_output([program, *arguments], env=own, timeout=_TIMEOUT_S, errors="replace")

    try:
        for name, addresses in exports(scontrol, Path(table), os.environ).items():
            print(f"export {name}={' '.join(addresses)}" if addresses else f"unset {name}")
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"print dfe: cannot tell which boards this task has: {error}")
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
