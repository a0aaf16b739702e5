"""Gathers the tasks of a graph into convex clusters: no path leaves a cluster and comes back to it."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

MAX_SEARCH = 256
"""The edges that are followed to show that two clusters have none between them."""


def clusters(
    parents: Sequence[Collection[int]],
    partners: Sequence[Iterable[int]],
    accepts: Callable[[list[int], list[int]], bool],
) -> list[list[int]]:
    """Merges each task's cluster with those of its partners, greedily. Tasks are numbered, parents first.

    Returns all clusters, those of one task too. Parents come first, among clusters and within each.

    Args:
        parents: Of each task.
        partners: For each task, the parents to try, the most promising first.
        accepts: Whether two clusters, that of the parent and that of the task, are to become one.
    """
    home = list(range(len(parents)))
    members: dict[int, list[int]] = {}
    """By the last task of each cluster."""
    children: list[list[int]] = [[] for _ in parents]

    def has_detour(first: int, second: int) -> bool:
        stack, seen, edges = [first], {first}, 0
        while stack:
            cluster = stack.pop()
            for child in (home[child] for task in members[cluster] for child in children[task]):
                if (edges := edges + 1) > MAX_SEARCH or (child == second and cluster != first):
                    return True
                if child != second and child not in seen:
                    seen.add(child)
                    stack.append(child)
        return False

    for task, own in enumerate(parents):
        members[task] = [task]
        for parent in own:
            children[parent].append(task)
        # One that is in the way of another may have joined by the second round.
        waiting = list(partners[task])
        for _ in range(2):
            tried, waiting = waiting, []
            for other in (home[parent] for parent in tried if home[parent] != task):
                if has_detour(other, task):
                    waiting.append(other)
                elif accepts(members[other], members[task]):
                    members[task] = sorted([*members.pop(other), *members[task]])
                    for member in members[task]:
                        home[member] = task
    return parents_first(list(members.values()), parents)


def parents_first(groups: Sequence[list[int]], parents: Sequence[Collection[int]]) -> list[list[int]]:
    """Convex clusters in an order in which they can run, and otherwise in that of their last tasks."""
    home = {task: group[-1] for group in groups for task in group}
    members = {group[-1]: group for group in groups}
    children: dict[int, list[int]] = {last: [] for last in members}
    awaited = Counter[int]()
    for last, group in members.items():
        for parent in {home[parent] for task in group for parent in parents[task]} - {last}:
            children[parent].append(last)
            awaited[last] += 1
    ready, ordered = sorted(last for last in members if not awaited[last]), []
    while ready:
        ordered.append(members[last := heapq.heappop(ready)])
        for child in children[last]:
            awaited[child] -= 1
            if not awaited[child]:
                heapq.heappush(ready, child)
    assert len(ordered) == len(groups), "a cluster is not convex"
    return ordered


def on_cycles(edges: Sequence[tuple[Hashable, Hashable]]) -> set[Hashable]:
    """The nodes that lie on a cycle or between two, whatever the direction of its edges."""
    while True:
        degrees = Counter(node for edge in edges for node in edge)
        inner = [edge for edge in edges if all(degrees[node] > 1 for node in edge)]
        if len(inner) == len(edges):
            return set(degrees)
        edges = inner
