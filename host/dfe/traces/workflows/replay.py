"""`dfe replay` of workflows."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import TypedDict

from dfe.errors import InputError
from dfe.image import find_target
from dfe.manager.board_spec import MAX_BOARDS, BoardSpec
from dfe.manager.graphs.context import DEFAULT_CPUS
from dfe.manager.job_options import seconds
from dfe.manager.policies import load_policy
from dfe.manager.pool import Boards, board_specs, chained
from dfe.runtime.options import PathName
from dfe.runtime.value_checks import whole
from dfe.schedule.graphs import GRAPH_POLICIES
from dfe.schedule.graphs.answers import stalled
from dfe.schedule.graphs.view import DeviceView
from dfe.traces.workflows.wfformat import read_workflow
from dfe.traces.workflows.workflow_simulator import TaskInterval, WorkflowSimulator
from dfe.traces.workflows.workload import WorkflowWorkload

DEFAULT_POLICY = "frontier"


class WorkflowOptions(TypedDict, total=False):
    """The keywords of `replay` that are only for workflows and graphs."""

    cpus: int | None
    target: str | None
    arrivals: Sequence[float] | None
    error: float | None


@dataclass(frozen=True)
class WorkflowReplay:
    """The figures and schedule of a replay of workflows. All are modelled, and times are seconds."""

    boards: int
    cpus: int
    workflows: int
    tasks: int
    on_boards: int
    """How many of the tasks."""
    reloads: int
    makespan: float
    mean_turnaround: float
    schedule: Sequence[TaskInterval] = field(repr=False)
    """(task, start, end, device), by start."""
    _model: WorkflowSimulator | None = field(default=None, repr=False)


def replay_workflows(
    paths: Sequence[Path],
    boards: int | PathName,
    policy: object = DEFAULT_POLICY,
    cpus: int = DEFAULT_CPUS,
    target: str | None = None,
    arrivals: Sequence[float] | None = None,
    error: float | None = None,
) -> WorkflowReplay:
    """Replays workflow files on modelled cores and boards."""
    chosen = load_policy(policy, GRAPH_POLICIES, "policy for workflows")
    if error is not None and (
        isinstance(error, bool) or not isinstance(error, Real) or not 0 <= float(error) <= 3
    ):
        raise InputError(f"error is the deviation of a prediction's logarithm, from 0 to 3, not {error!r}")
    arrivals_s = arrivals_of(arrivals, len(paths))
    devices = devices_of(boards, cpus, target)
    if policy == "all-cpu" and not cpus:
        raise InputError("no device can run a task: all-cpu needs cpus above 0")
    load = WorkflowWorkload([read_workflow(path) for path in paths], arrivals_s, error)
    model = WorkflowSimulator(load, devices, chosen)
    model.run()
    if tasks_left := len(load.tasks) - len(model.runs):
        raise stalled(chosen, tasks_left)
    ends_s = [max(map(model.ends_s.__getitem__, numbers)) for _, numbers in load.arrivals]
    return WorkflowReplay(
        boards=len(devices) - int(cpus),
        cpus=int(cpus),
        workflows=len(paths),
        tasks=len(load.tasks),
        on_boards=sum(run.device.startswith("board") for run in model.runs),
        reloads=len(model.reloads),
        makespan=max(ends_s) - min(arrivals_s),
        mean_turnaround=statistics.fmean(ends_s) - statistics.fmean(arrivals_s),
        schedule=model.runs,
        _model=model,
    )


def arrivals_of(given: Sequence[float] | None, count: int) -> list[float]:
    """Checks `arrivals`, and returns each workflow's time. By default all arrive at 0."""
    if given is not None and (isinstance(given, str) or not isinstance(given, Iterable)):
        raise InputError(f"arrivals is a list of seconds, one for each workflow, not {given!r:.40}")
    arrivals_s = [seconds("an arrival", s) for s in ([0] * count if given is None else given)]
    if len(arrivals_s) != count:
        raise InputError(f"there are {count} workflows and {len(arrivals_s)} arrivals. Give one for each")
    return arrivals_s


def specs_of(boards: Boards, target: str | None) -> list[BoardSpec]:
    """The boards of a replay. A number of them may be given a `target`."""
    specs = board_specs(boards)
    if target and not isinstance(boards, int):
        raise InputError("a lab.toml names its own targets. Leave out target")
    return chained([BoardSpec.at("emu", target)] * len(specs)) if target else specs


def devices_of(boards: int | PathName, cpus: int, target: str | None) -> list[DeviceView]:
    """The cores and then the boards, as a graph policy sees them."""
    cores = [DeviceView(f"cpu{number}") for number in range(whole("cpus", cpus, 0, MAX_BOARDS))]
    specs = specs_of(boards, target)
    return cores + [
        DeviceView(f"board{n}", True, spec.reload_s, 1 / _bytes_per_s(spec), spec.resources.memory)
        for n, spec in enumerate(specs)
    ]


def _bytes_per_s(spec: BoardSpec) -> float:
    hardware = find_target(spec.target).hardware
    return hardware.port.bytes_per_s if hardware else 4 * spec.clock_hz
