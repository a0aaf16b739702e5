"""A quick estimate of when a graph would end, by which to compare ways of clustering it."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class ClusterView(NamedTuple):
    """A task or a cluster, with its times on a core and on its boards."""

    parents: Sequence[int]
    cpu_s: float
    board_s: float
    image: str
    boards: int


@dataclass
class _Board:
    """A board as the clusters that are placed so far leave it."""

    image: str | None
    free_s: float = 0.0


def makespan_s(
    units: Sequence[ClusterView],
    images: Sequence[str | None],
    cores: int,
    reload_s: float,
    build_s: Callable[[str], float],
) -> float:
    """The better of two list schedules. As on a manager, a build or a reload begins when it is needed.

    Args:
        units: Parents first.
        images: What each board holds.
    """
    return min(_listed(units, images, cores, reload_s, build_s, invests=one) for one in (False, True))


def _listed(
    units: Sequence[ClusterView],
    images: Sequence[str | None],
    cores: int,
    reload_s: float,
    build_s: Callable[[str], float],
    *,
    invests: bool,
) -> float:
    """Places each where it ends first.

    If it `invests`, that choice takes the reload of a board to be free if nothing more needs its image, and
    otherwise to cost two. A board is then kept for each image that has none.
    """
    boards, cores_s = list(map(_Board, images)), [0.0] * cores
    ends_s = [0.0] * len(units)
    built_s: dict[str, float] = {}
    uses = Counter[str | None](unit.image for unit in units if unit.board_s < unit.cpu_s)
    for place in _loaded_first(units, boards):
        unit = units[place]
        ready_s = max((ends_s[parent] for parent in unit.parents), default=0.0)
        loadable_s = max(ready_s, built_s.get(unit.image, ready_s + build_s(unit.image)))
        held = Counter(board.image for board in boards if uses[board.image] > 0)
        has_spare = not held[unit.image] or len(boards) - held.total() > len(uses) - len(held)
        starts = []
        for number, board in enumerate(boards):
            start_s = choice_s = max(board.free_s, ready_s)
            if board.image != unit.image:
                start_s = choice_s = max(board.free_s, loadable_s) + reload_s
                choice_s += invests * reload_s * (1 if held[board.image] or not has_spare else -1)
            starts.append((choice_s, start_s, number))
        chosen = sorted(starts)[: unit.boards]
        on_core_s = max(min(cores_s, default=math.inf), ready_s) + unit.cpu_s
        if on_core_s < chosen[-1][0] + unit.board_s:
            ends_s[place] = cores_s[cores_s.index(min(cores_s))] = on_core_s
        else:
            ends_s[place] = max(start_s for _, start_s, _ in chosen) + unit.board_s
            built_s.setdefault(unit.image, loadable_s)
            for *_, number in chosen:
                boards[number] = _Board(unit.image, ends_s[place])
        if unit.board_s < unit.cpu_s:
            uses[unit.image] -= 1
            if not uses[unit.image]:
                del uses[unit.image]
    return max(ends_s, default=0.0)


def _loaded_first(units: Sequence[ClusterView], boards: Sequence[_Board]) -> Iterator[int]:
    """Parents first, and otherwise those whose image one of the boards holds by then."""
    awaited, children = [len(unit.parents) for unit in units], defaultdict[int, list[int]](list)
    ready = defaultdict[str | None, list[int]](list)
    for place, unit in enumerate(units):
        for parent in unit.parents:
            children[parent].append(place)
        if not unit.parents:
            ready[unit.image].append(place)
    first, is_placed = 0, [False] * len(units)
    for _ in units:
        while is_placed[first]:
            first += 1
        heaps = [heap for board in boards if (heap := ready[board.image])] or [ready[units[first].image]]
        yield (place := heapq.heappop(min(heaps, key=lambda heap: heap[0])))
        is_placed[place] = True
        for child in children[place]:
            awaited[child] -= 1
            if not awaited[child]:
                heapq.heappush(ready[units[child].image], child)
