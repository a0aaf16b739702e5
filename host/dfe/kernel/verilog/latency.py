"""Counts the registers between a core's ports. Signals go by their hierarchical names."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from dfe.kernel.interface import MAX_LATENCY_CYCLES
from dfe.kernel.pins import PipelineDepth
from dfe.kernel.verilog.assignments import AssignmentGraph, CaseItem, Guard, SignalAssignment, bare, signal
from dfe.kernel.verilog.stages import SignalPart, StageGraph


def pipeline_depth(
    graph: AssignmentGraph,
    stages: StageGraph,
    sources: Sequence[str],
    sinks: Sequence[str],
    enable: str | None,
    running: Mapping[str, bool],
    clocks: set[str],
) -> PipelineDepth | None:
    """What `CoreLogic.depth` gives. `running` has the level of each reset while it is off."""
    starts, ends = [SignalPart(name) for name in sources], [p for name in sinks for p in stages.parts(name)]
    cone = stages.cone(ends)
    reached = stages.reached(starts, cone)
    if not reached.issuperset([*starts, *ends]) or not (order := _in_order(stages, reached)):
        return None
    # What the enable, or with none a loop of registers, can affect.
    paced = stages.reached([SignalPart(enable)] if enable else _in_loops(stages, cone - reached), cone)
    disabled = {enable: False} if enable else {}
    spans: dict[SignalPart, dict[SignalPart, tuple[int, int]]] = {start: {start: (0, 0)} for start in starts}
    for part in order:
        if stages.is_memory(part):
            return None  # It delays by its addresses.
        own = spans.setdefault(part, {})
        for one, source, is_condition in stages.dependencies(part):
            is_frozen = bool(enable) and graph.is_barred(one, disabled)
            if one.is_clocked and is_condition and source in paced and not is_frozen:
                return None  # A low enable clears it, or a state machine loads it.
            if source not in reached:
                continue
            if one.is_clocked and not is_on_clock(graph, one, clocks):
                return None  # It is no delay of one cycle.
            if one.is_clocked and not (
                getattr(one.node, "isNonBlocking", False) and (is_frozen or not enable)
            ):
                return None
            for start, (least, most) in spans[source].items():
                known = own.get(start, (least + 1, 0))
                own[start] = min(known[0], least + one.is_clocked), max(known[1], most + one.is_clocked)
    found = [span for end in ends for span in spans[end].values()]
    least, most = min(span[0] for span in found), max(span[1] for span in found)
    if any(span[0] != least for span in found) or most > MAX_LATENCY_CYCLES:
        return None
    longest: dict[SignalPart, int] = {}
    for part in _in_order(stages, cone) or ():
        paths = (longest[source] + one.is_clocked for one, source, _ in stages.dependencies(part))
        longest[part] = max(paths, default=int(part.name in graph.registers))
    has_state = not longest or not all(
        is_always_loaded(graph, stages.assignments(part), {**running, **dict.fromkeys(disabled, True)})
        for part in cone
        if part.name in graph.registers
    )
    return PipelineDepth(least, most, has_state, max(longest.values(), default=0))


def is_on_clock(graph: AssignmentGraph, one: SignalAssignment, clocks: set[str]) -> bool:
    """Whether it happens at the rising edges of one of these ports, or of a mere copy."""
    for name in one.rising_edges:
        copies = {name}
        while len(some := graph.drivers.get(name, [])) == 1 and not (some[0].is_clocked or some[0].guards):
            if (name := signal(some[0].value) or "") in copies:
                break
            copies.add(name)
        if copies & clocks:
            return True
    return False


def reset_delay(graph: AssignmentGraph, stages: StageGraph, resets: set[str], sinks: Sequence[str]) -> int:
    """The most registers in a row that depend only on these resets, and may affect those signals."""
    cone = stages.cone(part for name in sinks for part in stages.parts(name))
    delays: dict[SignalPart, int] = {}
    for part in _in_order(stages, cone - _in_loops(stages, cone)) or ():
        sources = [one.source for one in stages.dependencies(part)]
        if part.name in resets or (sources and all(source in delays for source in sources)):
            delays[part] = max(map(delays.__getitem__, sources), default=0) + (part.name in graph.registers)
    return max(delays.values(), default=0)


def distances(stages: StageGraph, name: str) -> dict[SignalPart, int]:
    """The fewest registers from each part to a signal."""
    found: dict[SignalPart, int] = {}
    waiting = deque((part, 0) for part in stages.parts(name))
    while waiting:
        part, distance = waiting.popleft()
        if part in found:
            continue
        found[part] = distance
        for one, source, _ in stages.dependencies(part):
            if one.is_clocked:
                waiting.append((source, distance + 1))
            else:
                waiting.appendleft((source, distance))
    return found


def _sorter(stages: StageGraph, parts: set[SignalPart]) -> TopologicalSorter[SignalPart]:
    return TopologicalSorter(
        {part: parts & {one.source for one in stages.dependencies(part)} for part in parts}
    )


def _in_order(stages: StageGraph, parts: set[SignalPart]) -> list[SignalPart] | None:
    """Each after those that it reads, unless they have a loop."""
    try:
        return list(_sorter(stages, parts).static_order())
    except CycleError:
        return None


def _in_loops(stages: StageGraph, parts: set[SignalPart]) -> set[SignalPart]:
    """Those that are in a loop, or after one."""
    sorter, left = _sorter(stages, parts), set(parts)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        left.difference_update(ready)
        sorter.done(*ready)
    return left


def is_always_loaded(
    graph: AssignmentGraph, assignments: Sequence[SignalAssignment], given: Mapping[str, bool]
) -> bool:
    """Whether one of them happens in every cycle in which some signals are `given`."""

    def cover(conditions: Sequence[tuple[Guard, ...]]) -> bool:
        if not all(conditions):
            return True
        statements: dict[int, list[tuple[Guard, ...]]] = {}
        for guards in conditions:
            statements.setdefault(id(guards[0][0]), []).append(guards)
        return any(map(covers_branches, statements.values()))

    def covers_branches(conditions: list[tuple[Guard, ...]]) -> bool:
        test, first = conditions[0][0]
        if isinstance(first, bool):
            sides = (True, False) if (truth := graph.truth(test, given)) is None else [truth]
            return all(cover([one[1:] for one in conditions if one[0][1] is side]) for side in sides)
        items: dict[int, tuple[CaseItem, list[tuple[Guard, ...]]]] = {}
        for (_, item), *rest in conditions:
            assert isinstance(item, CaseItem)
            items.setdefault(len(item.earlier), (item, []))[1].append(tuple(rest))
        labels = sum(len(item.labels or ()) for item, _ in items.values())
        has_default = labels in items and items[labels][0].labels is None
        is_full = has_default or labels == 1 << bare(test).type.bitWidth
        return is_full and all(cover(rests) for _, rests in items.values())

    return cover([one.guards for one in assignments])
