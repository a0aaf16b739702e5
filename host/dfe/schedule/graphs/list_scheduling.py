"""List scheduling: by upward rank, each task to the device on which it ends first."""

from dataclasses import dataclass

from dfe.schedule.graphs.partial_schedule import PartialSchedule
from dfe.schedule.graphs.view import GraphView, Queues, plannable

DEPTH_PER_DEVICE = 4


@dataclass(frozen=True)
class UpwardRankPolicy:
    """List scheduling by upward rank.

    Plans the ready tasks afresh whenever a device is free, and commits only to those that start now.
    """

    on_cores: bool = True
    on_boards: bool = True

    def decide(self, view: GraphView, _state: None, /) -> tuple[Queues | None, None]:
        devices = [
            n for n, one in enumerate(view.devices) if (self.on_boards if one.is_board else self.on_cores)
        ]
        idle = {n for n in devices if view.free_s[n] <= view.now_s and not view.queues[n]}
        if not (idle and view.ready):
            return None, None
        draft = PartialSchedule(view)
        queues = [[n for n in queue if draft.can_run(n, device)] for device, queue in enumerate(view.queues)]
        loaded_for = {number: device for device, queue in enumerate(queues) for number in queue}
        for number, device in loaded_for.items():
            draft.place(number, device)
        depth = DEPTH_PER_DEVICE * len(devices)
        for place, number in enumerate(n for n in view.ready if n not in loaded_for):
            if not (idle and depth):
                break
            # Tasks that no idle device can run must not hide those that one can.
            is_offered = any(draft.can_run(number, device) for device in idle)
            depth -= is_offered
            if is_offered or (place < depth and any(draft.can_run(number, device) for device in devices)):
                draft.place(number, device := draft.best(number, devices))
                if device in idle:
                    idle.remove(device)
                    queues[device].append(number)
        return queues, None


class HeftPolicy:
    """HEFT, as a baseline. At each arrival it plans every task, on true times, and fills idle gaps."""

    knows_true_times = True

    def decide(self, view: GraphView, arrivals: int | None, /) -> tuple[Queues | None, int]:
        if arrivals == view.arrivals:
            return None, arrivals
        draft, devices = PartialSchedule(view), range(len(view.devices))
        for number in plannable(view):
            draft.place(number, draft.best(number, devices))
        return draft.queues(), view.arrivals
