"""Gives an output to several readers, through a fork in a slot beside its writer."""

import copy
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dfe.errors import InputError
from dfe.kernel import Kernel
from dfe.kernel.interface import MAX_STREAMS, StreamPorts
from dfe.resources import HDL
from dfe.ring.stage import StageOutput, StagePlan
from dfe.runtime.preparation import prepare
from dfe.runtime.result import Result

_ROLES = ("keep", "strb", "user", "id", "dest")


class ForkStage(StagePlan):
    """A fork. It has no work of its own."""

    is_passive = True


class ForkedStages:
    """Stages in which every output has one reader. With forks, they are copies of the given ones."""

    def __init__(self, stages: Sequence[StagePlan]) -> None:
        readers: dict[StageOutput, list[tuple[StagePlan, int]]] = defaultdict(list)
        for stage in stages:
            for number, link in stage.links.items():
                readers[link].append((stage, number))
        has_forks = any(len(own) > 1 for own in readers.values())
        self._copies = {stage: copy.copy(stage) if has_forks else stage for stage in stages}
        self._forks: dict[StagePlan, list[StagePlan]] = {stage: [] for stage in stages}
        for stage in self._copies.values() if has_forks else ():
            stage.links = {}
        for link, own in readers.items() if has_forks else ():
            output = StageOutput(self._copies[link.stage], link.number)
            fork = _fork_of(output, len(own)) if len(own) > 1 else None
            self._forks[link.stage] += [fork] if fork else []
            for place, (reader, number) in enumerate(own):
                self._copies[reader].links[number] = StageOutput(fork, place) if fork else output
        self.stages = [one for stage in stages for one in (self._copies[stage], *self._forks[stage])]

    def results(self, ran: Mapping[StagePlan, Result]) -> dict[StagePlan, Result]:
        """By the stages that were given. A writer gets the warnings of its forks."""
        return {
            stage: replace(ran[own], warnings=[*ran[own].warnings, *extra]) if extra else ran[own]
            for stage, own in self._copies.items()
            for extra in [[text for fork in self._forks[stage] for text in ran[fork].warnings]]
        }


def _fork_of(output: StageOutput, readers: int) -> StagePlan:
    if readers > MAX_STREAMS:
        raise InputError(f"{output} has {readers} readers, and the limit is {MAX_STREAMS}")
    for port in (port for role, port in output.stream.sidebands.items() if role not in _ROLES):
        raise InputError(
            f"{output} has several readers, and a fork cannot carry {port.name}. Copy it in a kernel"
        )
    writer, kernel = output.stage, fork_kernel(output.stream, readers)
    request = prepare(kernel, {"idle": writer.request.end.idle_cycles})
    (reader,) = kernel.interface.inputs
    request = request.with_inputs([output.stand_in(reader, request.reading(reader))], copy=False)
    return ForkStage(writer.rank, request, writer.owner, {0: output}, writer.frames)


def fork_kernel(stream: StreamPorts, readers: int) -> Kernel:
    """The kernel that copies such a stream."""
    ports = {role: getattr(stream, role) for role in _ROLES}
    macros = tuple((f"{role.upper()}_BITS", port.width) for role, port in ports.items() if port)
    return _kernel(stream.width, readers, macros)


@functools.cache
def _kernel(width: int, readers: int, macros: tuple[tuple[str, int], ...]) -> Kernel:
    parameters = {"WIDTH": width, "READERS": readers}
    return Kernel(HDL / "graph/dfe_fork.sv", parameters=parameters, defines=dict(macros))
