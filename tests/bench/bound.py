"""A time before which no policy can end a set of workflows, even one that knows the true times.

It is the dual bound of an integer program that places every task, and leaves out their order on a device.
"""

import itertools
import math
from collections import Counter, defaultdict

from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

MAX_TASKS = 100
"""With more, a task may be split among devices: a weaker bound, and much faster."""
NODES = 100


class Program:
    """Variables go by a tuple, and none is negative."""

    def __init__(self):
        self._columns, self._entries, self._least = defaultdict(itertools.count().__next__), [], []

    def require(self, least, *terms):
        """The sum of `(factor, variable)` is at least so much."""
        self._entries += [(factor, len(self._least), self._columns[name]) for factor, name in terms]
        self._least.append(least)

    def lowest(self, goal, choices, *, is_whole):
        factors, rows, columns = zip(*self._entries, strict=True)
        found = milp(
            [name == goal for name in self._columns],
            constraints=LinearConstraint(coo_array((factors, (rows, columns))), self._least),
            integrality=[is_whole and name[0] in choices for name in self._columns],
            bounds=Bounds(0, [1 if name[0] in choices else math.inf for name in self._columns]),
            options={"node_limit": NODES, "mip_rel_gap": 0.01},
        )
        return found.mip_dual_bound if is_whole else found.fun


def min_end_s(load, devices):
    program, places, lengths_s = Program(), range(len(devices)), _lengths_s(load, devices)
    tasks, end = load.tasks, ("makespan",)
    arrivals_s = {number: arrival_s for arrival_s, numbers in load.arrivals for number in numbers}
    kinds = {task.kind: {n for n, other in enumerate(tasks) if other.kind == task.kind} for task in tasks}
    known_s = {kind: min(map(arrivals_s.get, numbers)) for kind, numbers in kinds.items()}
    befores, afters = _relatives(tasks)
    # The critical paths to each task and from it, on the best devices.
    heads_s, tails_s, soonest_s = [], [0.0] * len(tasks), []
    for n, task in enumerate(tasks):
        heads_s.append(max([arrivals_s[n], *(soonest_s[parent] for parent in task.parents)]))
        starts_s = [max(heads_s[n], known_s[task.kind] + device.reload_s) for device in devices]
        soonest_s.append(min(starts_s[place] + lengths_s[n][place] for place in places))
    for n in reversed(range(len(tasks))):
        for parent in tasks[n].parents:
            tails_s[parent] = max(tails_s[parent], min(lengths_s[n]) + tails_s[n])

    def work(numbers, places):
        return [(-lengths_s[n][place], ("on", n, place)) for n in numbers for place in places]

    for n, task in enumerate(tasks):
        start = (1, ("start", n))
        program.require(1, *((1, ("on", n, place)) for place in places))
        program.require(heads_s[n], start)
        program.require(known_s[task.kind], start, *((-devices[p].reload_s, ("on", n, p)) for p in places))
        program.require(0, (1, ("end", n)), (-1, ("start", n)), *work([n], places))
        program.require(0, (1, end), (-1, ("end", n)))
        for parent in task.parents:
            program.require(0, start, (-1, ("end", parent)))
        for place in (place for place in places if devices[place].is_board):
            program.require(0, (1, ("image", task.kind, place)), (-1, ("on", n, place)))
    # Each device does its part of a group in the window that the rest of the graph leaves for it.
    for index, group in enumerate(_groups(tasks, kinds, befores, afters)):
        opens, closes = ("opens", index), ("closes", index)
        program.require(min(heads_s[n] for n in group), (1, opens))
        program.require(min(tails_s[n] for n in group), (1, end), (-1, closes))
        for other in set.intersection(*(befores[n] for n in group)):
            program.require(0, (1, opens), (-1, ("end", other)))
        for other in set.intersection(*(afters[n] for n in group)):
            program.require(0, (1, ("start", other)), (-1, closes))
        within = [kind for kind, numbers in kinds.items() if numbers <= group]
        for place, device in enumerate(devices):
            busy = work(group, [place])
            program.require(0, (1, closes), (-1, opens), *busy)
            if device.is_board:
                busy += [(-device.reload_s, ("image", kind, place)) for kind in within]
                # One image can be loaded before the window opens.
                program.require(-device.reload_s, (1, closes), (-1, opens), *busy)
                program.require(min(known_s[tasks[n].kind] for n in group), (1, closes), *busy)
    return program.lowest(end, ("on", "image"), is_whole=len(tasks) <= MAX_TASKS)


def _lengths_s(load, devices):
    """With the transfers that no placement saves: outputs, and inputs that one task alone reads."""
    readers = Counter(file for task in load.tasks for file in task.reads)
    own = {file for file, count in readers.items() if count == 1}
    own -= {file for task in load.tasks for file in task.writes}
    moved = [task.written_bytes + sum(load.sizes[f] for f in task.reads if f in own) for task in load.tasks]
    return [
        [times[device.is_board] + size * device.byte_s for device in devices]
        for times, size in zip(load.true_s, moved, strict=True)
    ]


def _relatives(tasks):
    """Each task's ancestors, and its descendants."""
    befores = []
    for task in tasks:
        befores.append({*task.parents}.union(*(befores[parent] for parent in task.parents)))
    return befores, [{n for n, before in enumerate(befores) if one in before} for one in range(len(tasks))]


def _groups(tasks, kinds, befores, afters):
    """All tasks, those of a kind, and those around a wide fork or join."""
    around = [*befores, *afters, *(set(task.parents) for task in tasks)]
    wide = [group for group in around if len(group) >= max(len(tasks) / 8, 2)]
    return list(dict.fromkeys(map(frozenset, (range(len(tasks)), *kinds.values(), *wide))))
