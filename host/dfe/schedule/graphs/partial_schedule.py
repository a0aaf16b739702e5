"""A schedule in the making. Every policy, and the replay, gets its transfers and reloads from here."""

import math
from collections.abc import Mapping, Sequence

from dfe.schedule.graphs.view import GraphView, Queues, TaskView

_GAPS = 8
"""How many idle stretches of a device are remembered, for later tasks to fill."""


class PartialSchedule:
    """Tasks placed so far, with the transfers and reloads that they need."""

    def __init__(self, view: GraphView) -> None:
        self.view = view
        self.free_s = [free_s if free_s > view.now_s else view.now_s for free_s in view.free_s]
        self.images = list(view.images)
        self.ends_s: dict[int, float] = {}
        self.placed: list[tuple[float, int, int]] = []
        """The start, number and device of each task."""
        self._bytes_s = [device.byte_s for device in view.devices]
        self._old_copies = list(view.copies)
        self._new_copies: list[set[int]] = [set() for _ in view.devices]
        self.copied_bytes = list(view.copied_bytes or [0.0] * len(view.devices))
        self._gaps: list[list[tuple[float, float, str]]] = [[] for _ in view.devices]

    def ready_s(self, task: TaskView) -> float:
        ready_s, planned, started = self.view.now_s, self.ends_s, self.view.ends_s
        for parent in task.parents:
            if (end_s := planned[parent] if parent in planned else started[parent]) > ready_s:
                ready_s = end_s
        return ready_s

    def moves_s(self, task: TaskView, weights: Mapping[int, float] | None = None) -> list[float]:
        """On each device, the time to fetch its files and return its results. Files may count by weight."""
        sizes = self.view.sizes
        files = {file: sizes[file] * (weights[file] if weights else 1.0) for file in task.reads}
        size = task.written_bytes + sum(files.values())
        return [
            byte_s * (self._moved_bytes(task, device, files) if files and image == task.kind else size)
            for device, (byte_s, image) in enumerate(zip(self._bytes_s, self.images, strict=True))
        ]

    def move_s(self, task: TaskView, device: int) -> float:
        """As `moves_s`, for one device."""
        byte_s = self._bytes_s[device]
        return byte_s and byte_s * self._moved_bytes(
            task, device, {f: self.view.sizes[f] for f in task.reads}
        )

    def _moved_bytes(self, task: TaskView, device: int, files: Mapping[int, float]) -> float:
        if self.images[device] != task.kind:
            return task.written_bytes + sum(files.values())
        old, new = self._old_copies[device], self._new_copies[device]
        return task.written_bytes + sum(size for f, size in files.items() if f not in new and f not in old)

    def start_s(
        self, task: TaskView, device: int, ready_s: float, length_s: float, reloads: float = 1.0
    ) -> float:
        """In the first idle stretch that is long enough and has its image, or else at the end."""
        spec, free_s = self.view.devices[device], self.free_s[device]
        for from_s, until_s, image in self._gaps[device] if ready_s < free_s else ():
            start_s = from_s if from_s > ready_s else ready_s
            if start_s + length_s < until_s and (image == task.kind or not spec.is_board):
                return start_s
        if self.images[device] != task.kind:
            free_s += spec.reload_s * reloads
        return free_s if free_s > ready_s else ready_s

    def best(
        self,
        number: int,
        devices: Sequence[int],
        reloads: float = 1.0,
        weights: Mapping[int, float] | None = None,
        thrift: float = 0.0,
    ) -> int:
        """The device on which it would end first, were a reload and each file to count for so much.

        With `thrift`, the time that it takes from the device counts so many times more.
        One of the `devices` must be able to run it.
        """
        task, times, specs = self.view.tasks[number], self.view.times(number), self.view.devices
        ready_s, moves_s = self.ready_s(task), self.moves_s(task, weights)
        best, best_s = None, math.inf
        for device in devices:
            length_s = moves_s[device] + times[specs[device].is_board]
            cost_s = (1 + thrift) * length_s
            if thrift and self.images[device] != task.kind:
                cost_s += thrift * reloads * specs[device].reload_s
            if ready_s + cost_s < best_s:
                end_s = self.start_s(task, device, ready_s, length_s, reloads) + cost_s
                if end_s < best_s:
                    best, best_s = device, end_s
        return next(device for device in devices if self.can_run(number, device)) if best is None else best

    def can_run(self, number: int, device: int) -> bool:
        return self.view.times(number)[self.view.devices[device].is_board] < math.inf

    def place(self, number: int, device: int) -> float:
        """Returns its end."""
        view = self.view
        task, spec = view.tasks[number], view.devices[device]
        length_s = self.move_s(task, device) + view.times(number)[spec.is_board]
        start_s, gaps = self.start_s(task, device, self.ready_s(task), length_s), self._gaps[device]
        self.ends_s[number] = end_s = start_s + length_s
        self.placed.append((start_s, number, device))
        if start_s < self.free_s[device]:
            index = next(index for index, gap in enumerate(gaps) if gap[0] <= start_s <= end_s < gap[1])
            from_s, until_s, image = gaps[index]
            gaps[index : index + 1] = [(from_s, start_s, image)] * (from_s < start_s) + [
                (end_s, until_s, image)
            ]
        else:
            loaded_s = self.free_s[device] + spec.reload_s * (self.images[device] != task.kind)
            if loaded_s < start_s:
                gaps.append((loaded_s, start_s, task.kind))
            if self.images[device] != task.kind:
                self._drop_copies(device)
            if spec.is_board:
                self.keep_files(task, device)
            self.free_s[device], self.images[device] = end_s, task.kind
        del gaps[:-_GAPS]
        return end_s

    def keep_files(self, task: TaskView, device: int) -> tuple[bool, set[int]]:
        """Leaves a task's files in a board's memory. If they do not fit beside the others, those all go.

        Returns whether they went, and the files that are new. Any that there is no room for are left out.
        """
        sizes, capacity = self.view.sizes, self.view.devices[device].memory_bytes
        old, new, files = self._old_copies[device], self._new_copies[device], (*task.reads, *task.writes)
        files = tuple(file for file in files if sizes[file] <= capacity)
        added = {file for file in files if file not in new and file not in old}
        size = sum(sizes[file] for file in added)
        if is_full := self.copied_bytes[device] + size > capacity:
            self._drop_copies(device)
            added, size = set(), 0
            for file in dict.fromkeys(files):
                if size + sizes[file] <= capacity:
                    added.add(file)
                    size += sizes[file]
        self._new_copies[device] |= added
        self.copied_bytes[device] += size
        return is_full, added

    def _drop_copies(self, device: int) -> None:
        self._old_copies[device], self._new_copies[device], self.copied_bytes[device] = (), set(), 0.0

    def queues(self) -> Queues:
        queues: list[list[int]] = [[] for _ in self.free_s]
        for _, _, number, device in sorted((s, self.ends_s[n], n, d) for s, n, d in self.placed):
            queues[device].append(number)
        return queues
