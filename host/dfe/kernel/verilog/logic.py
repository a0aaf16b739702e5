"""What depends on what in a core, for the ports whose names do not tell."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from dfe.kernel.bus_signals import WishboneMode
from dfe.kernel.interface import MAX_LATENCY_CYCLES, KernelPort, RegisterBus, ResetPort
from dfe.kernel.pins import CorePins
from dfe.kernel.verilog.assignments import AssignmentGraph, SignalAssignment, reads
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.wishbone_mode import wishbone_mode


class VerilogLogic:
    """The `CoreLogic` of a Verilog design. It follows whole variables, and not their bits."""

    def __init__(self, elaborate: Callable[[], Elaboration], pins: CorePins) -> None:
        self._elaborate = elaborate
        self._own = {port.name for port in pins.ports} - pins.members.keys()

    @cached_property
    def _graph(self) -> AssignmentGraph:
        return AssignmentGraph(self._elaborate())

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
        self, sources: Sequence[KernelPort], sinks: Sequence[KernelPort], enable: KernelPort | None
    ) -> int | None:
        if not self._own.issuperset(port.name for port in (*sources, *sinks)):
            return None
        graph = self._graph
        starts = {graph.port(port.name) for port in sources}
        reached = self._reached_from(starts)
        disabled = {graph.port(enable.name): False} if enable else {}
        # Each signal on a path must be the same number of registers before every output.
        distances = {graph.port(port.name): 0 for port in sinks}
        waiting = list(distances)
        while waiting:
            name = waiting.pop()
            if not all(self._keeps_pace(one, disabled) for one in graph.drivers.get(name, ())):
                return None
            for one, read in self._reads(name):
                if read not in reached:
                    continue
                if read in graph.types and graph.types[read].isUnpackedArray:
                    return None  # A RAM delays by its addresses.
                if one.is_clocked and not getattr(one.node, "isNonBlocking", False):
                    return None
                if one.is_clocked and disabled and not graph.is_barred(one, disabled):
                    return None
                if read not in distances:
                    waiting.append(read)
                if (
                    distances.setdefault(read, distances[name] + one.is_clocked)
                    != distances[name] + one.is_clocked
                ):
                    return None
        depths = {distances.get(name) for name in starts}
        is_whole = len(depths) == 1 and reached.issuperset(graph.port(port.name) for port in sinks)
        depth = depths.pop() if is_whole else None
        return depth if depth is not None and depth <= MAX_LATENCY_CYCLES else None

    def _keeps_pace(self, one: SignalAssignment, disabled: dict[str, bool]) -> bool:
        """False for a register that a low enable clears, or, with no enable, that a state machine loads."""
        graph = self._graph
        if not one.is_clocked:
            return True
        causes = graph.cone(read for test, _ in one.guards for read in reads(test))
        if disabled:
            return graph.is_barred(one, disabled) or causes.isdisjoint(disabled)
        registers = causes & graph.registers
        return not any(name in graph.cone(read for _, read in self._reads(name)) for name in registers)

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
