"""What depends on what in a core, for the ports whose names do not tell."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pyslang import ast

from dfe.digests import cached_digest
from dfe.kernel.bus_signals import WishboneMode
from dfe.kernel.interface import RegisterBus, ResetPort
from dfe.kernel.pins import CallStep, CorePins, PipelineDepth, ResultSettling
from dfe.kernel.port import EdgeSensitivity, KernelPort
from dfe.kernel.ports.names import is_clock
from dfe.kernel.verilog import latency
from dfe.kernel.verilog.assignments import (
    AssignmentGraph,
    SignalAssignment,
    bare,
    is_plain_task,
    reads,
    signal,
)
from dfe.kernel.verilog.direct_path import direct_latency
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.next_states import with_next_states_inlined
from dfe.kernel.verilog.stages import StageGraph
from dfe.kernel.verilog.wishbone_mode import wishbone_mode


class VerilogLogic:
    """The `CoreLogic` of a Verilog design."""

    def __init__(self, elaborate: Callable[[], Elaboration], pins: CorePins, digest: str) -> None:
        """`digest` tells the design from any other."""
        self._elaborate, self._digest = elaborate, digest
        self._ports = pins.ports
        self._own = {port.name for port in pins.ports} - pins.members.keys()

    @cached_property
    def _graph(self) -> AssignmentGraph:
        return with_next_states_inlined(AssignmentGraph(self._elaborate()))

    @cached_property
    def _stages(self) -> StageGraph:
        return StageGraph(self._graph)

    def is_combinational(self, source: KernelPort, sink: KernelPort) -> bool:
        if not self._own >= {source.name, sink.name}:
            return True
        return self._graph.port(source.name) in next(self._layers(sink))

    def least_delay(self, source: KernelPort, sink: KernelPort) -> int | None:
        if not self._own >= {source.name, sink.name}:
            return 0
        name = self._graph.port(source.name)
        return next((cycles for cycles, layer in enumerate(self._layers(sink)) if name in layer), None)

    def _layers(self, sink: KernelPort) -> Iterator[set[str]]:
        """The signals that affect an output within a cycle, then those that first do after one, and so on."""
        found: set[str] = set()
        waiting = [self._graph.port(sink.name)]
        while waiting:
            layer, earlier = set(), list[str]()
            while waiting:
                if (name := waiting.pop()) not in found:
                    found.add(name)
                    layer.add(name)
                    for one, read in self._reads(name):
                        (earlier if one.is_clocked else waiting).append(read)
            yield layer
            waiting = earlier

    def reads_at_once(self, selects: Sequence[KernelPort], write: KernelPort, data: KernelPort) -> bool:
        if not self._own.issuperset(port.name for port in (*selects, write, data)):
            return False
        graph = self._graph
        low = self._low_with(graph.port(write.name))
        readers: dict[str, list[SignalAssignment]] = {}
        for name in graph.cone([graph.port(data.name)]) - low.keys():
            for one, read in self._reads(name):
                if not graph.is_barred(one, low):
                    readers.setdefault(read, []).append(one)
        found, waiting = set(), [graph.port(port.name) for port in selects]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if any(one.is_clocked for one in readers.get(name, ())):
                    return False
                waiting += (one.target for one in readers.get(name, ()))
        return graph.port(data.name) in found

    def wishbone_mode(self, bus: RegisterBus, resets: Sequence[ResetPort]) -> WishboneMode | None:
        if not self._own.issuperset(port.name for port in bus.ports):
            return None
        graph = self._graph
        pins = {name: graph.port(port.name) for name, port in bus.pins}
        return wishbone_mode(graph, pins, {graph.port(one.port.name): one.active_low for one in resets})

    def _low_with(self, start: str) -> dict[str, bool]:
        """That signal, and the combinational ones that are 0 whenever it is."""
        graph, low = self._graph, {start: False}
        others = self._reached_from({start}) - graph.registers

        def is_low(name: str) -> bool:
            values = [one.value for one in graph.drivers.get(name, ()) if not graph.is_barred(one, low)]
            return bool(values) and all(graph.truth(value, low) is False for value in values)

        while more := [name for name in others - low.keys() if is_low(name)]:
            low |= dict.fromkeys(more, False)
        return low

    def depth(
        self,
        sources: Sequence[KernelPort],
        sinks: Sequence[KernelPort],
        enable: KernelPort | None,
        resets: Sequence[ResetPort] = (),
    ) -> PipelineDepth | None:
        if not self._own.issuperset(port.name for port in (*sources, *sinks)):
            return None
        graph = self._graph
        starts, ends = ([graph.port(port.name) for port in ports] for ports in (sources, sinks))
        pace = graph.port(enable.name) if enable else None
        running = {graph.port(reset.port.name): reset.active_low for reset in resets}
        return latency.pipeline_depth(graph, self._stages, starts, ends, pace, running, self._clocks)

    def direct_latency(
        self, source: KernelPort, sink: KernelPort, enable: KernelPort, resets: Sequence[ResetPort]
    ) -> int | None:
        if not self._own >= {source.name, sink.name, enable.name}:
            return None
        graph = self._graph
        start, end, pace = (graph.port(port.name) for port in (source, sink, enable))
        running = {graph.port(reset.port.name): reset.active_low for reset in resets}
        return direct_latency(graph, self._stages, start, end, pace, running, self._clocks)

    @cached_property
    def _clocks(self) -> set[str]:
        return {
            self._graph.port(port.name)
            for port in self._ports
            if EdgeSensitivity.CLOCK in port.edges or is_clock(port)
        }

    def settling(
        self, steps: Sequence[CallStep], results: Sequence[KernelPort], resets: Sequence[ResetPort]
    ) -> list[ResultSettling]:
        ports = [*results, *(port for step in steps for port in (step.start, step.done))]
        if not self._own.issuperset(port.name for port in ports):
            return [ResultSettling()] * len(results)
        taken = {*ports, *(reset.port for reset in resets)}
        flags = [
            p for p in self._ports if p.is_input and p.width == 1 and p.name in self._own and p not in taken
        ]

        def explore() -> str:
            from dfe.kernel.verilog.settling import (
                result_settling,
            )  # A run of an unchanged kernel needs none.

            found = result_settling(self._elaborate(), steps, results, resets, flags, self._clocks)
            return json.dumps(
                [one._asdict() | {"other_starts": [*map(flags.index, one.other_starts)]} for one in found]
            )

        # It may take seconds, and each run reads its kernel anew.
        code = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        rows = json.loads(cached_digest([self._digest, ascii([steps, results, resets]), *code], explore))
        return [
            ResultSettling(**row | {"other_starts": tuple(flags[place] for place in row["other_starts"])})
            for row in rows
        ]

    def reset_delay(self, resets: Sequence[ResetPort], sinks: Sequence[KernelPort]) -> int:
        starts, ends = (
            [self._graph.port(port.name) for port in ports] for ports in ([r.port for r in resets], sinks)
        )
        return latency.reset_delay(self._graph, self._stages, set(starts), ends)

    def is_register(self, output: KernelPort) -> bool:
        return output.name in self._own and self._origin(output) in self._graph.registers

    def is_set_only_with(self, source: KernelPort, sink: KernelPort) -> bool:
        if not (source.name in self._own and self.is_register(sink)):
            return False
        origin = self._origin(sink)
        if any(origin in reads(one.body) and not is_plain_task(one) for one in self._graph.subroutines):
            return False
        values = self._values(origin, {source: False}, ends=self._graph.registers)
        return all(self._graph.constant(value) == 0 for value in values)

    def may_clear(self, output: KernelPort, levels: Mapping[KernelPort, bool]) -> bool:
        values = self._values(self._origin(output), levels, ends=set()) if output.name in self._own else ()
        return any(self._graph.constant(value) == 0 for value in values)

    def _values(self, name: str, levels: Mapping[KernelPort, bool], ends: set[str]) -> Iterator[Any]:
        """What a signal may be given at these levels, through copies and choices up to the `ends`."""
        graph = self._graph
        given = {graph.port(port.name): level for port, level in levels.items()}
        found: set[str] = set()
        waiting: list[Any] = [name]
        while waiting:
            value = bare(waiting.pop())
            if (copied := signal(value)) in found:
                continue
            if copied and graph.drivers.get(copied) and (copied == name or copied not in ends):
                found.add(copied)
                waiting += (one.value for one in graph.drivers[copied] if not graph.is_barred(one, given))
            elif isinstance(value, ast.ConditionalExpression):
                choice = graph.truth(value.conditions[0].expr, given)
                waiting += [value.left] * (choice is not False) + [value.right] * (choice is not True)
            else:
                yield value

    def _origin(self, output: KernelPort) -> str:
        """The signal of which an output is a mere copy."""
        names = [self._graph.port(output.name)]
        while len(some := self._graph.drivers.get(names[-1], [])) == 1:
            name = signal(some[0].value)
            if some[0].is_clocked or some[0].guards or not name or name in names:
                break
            names.append(name)
        return names[-1]

    def _reads(self, name: str) -> Iterator[tuple[SignalAssignment, str]]:
        for one in self._graph.drivers.get(name, ()):
            target = [one.node.left] if getattr(one.node, "isCompound", False) else []
            for value in (one.value, *target, *(test for test, _ in one.guards)):
                yield from ((one, read) for read in reads(value))

    def _reached_from(self, starts: set[str]) -> set[str]:
        readers: dict[str, set[str]] = {}
        for name in list(self._graph.drivers):
            for _, read in self._reads(name):
                readers.setdefault(read, set()).add(name)
        found, waiting = set(), list(starts)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += readers.get(name, ())
        return found
