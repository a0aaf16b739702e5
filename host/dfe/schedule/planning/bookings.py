"""The lanes of a set of plans, board by board."""

import bisect
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dfe.schedule.planning.lanes import BoardLane, Plans
from dfe.schedule.snapshot import BoardView

_by_start = operator.attrgetter("start_s")


@dataclass
class LaneBookings:
    """An index of plans by board. Each decision changes a copy of the last one, rather than build its own."""

    plans: Plans = field(default_factory=dict)
    lanes: dict[int, tuple[BoardLane, ...]] = field(default_factory=dict)
    """In order of time, for each board that has any."""
    firsts: dict[int, BoardLane] = field(default_factory=dict)
    total_s: float = 0.0
    """The length of all lanes, their past included."""
    emptied: int = 0
    """How often a board has lost its last lane."""
    _openings_s: dict[int, float] = field(default_factory=dict)
    _by_opening: list[tuple[float, int]] = field(default_factory=list)
    _changed: set[int] = field(default_factory=set)
    """The boards whose opening is out of date."""

    def copy(self) -> "LaneBookings":
        return LaneBookings(
            self.plans,
            self.lanes.copy(),
            self.firsts.copy(),
            self.total_s,
            self.emptied,
            self._openings_s.copy(),
            self._by_opening.copy(),
            self._changed.copy(),
        )

    def become(self, plans: Plans, changed: Iterable[int] | None = None) -> None:
        """Holds just these plans from now on. The caller may know whose have `changed`."""
        if (old := self.plans) is plans:
            return
        if changed is None:
            changed = [number for number, plan in plans.items() if old.get(number) is not plan]
            changed += [number for number in old if number not in plans]
        for number in changed:
            self.unbook(old.get(number, ()))
            self.book(plans.get(number, ()))
        self.plans = plans

    def book(self, lanes: Iterable[BoardLane]) -> None:
        for lane in lanes:
            if booked := self.lanes.get(board := lane.board):
                index = bisect.bisect(booked, lane.start_s, key=_by_start)
                booked = (*booked[:index], lane, *booked[index:])
            else:
                booked = (lane,)
            self.lanes[board], self.firsts[board] = booked, booked[0]
            self.total_s += lane.end_s - lane.start_s
            self._changed.add(board)

    def unbook(self, lanes: Iterable[BoardLane]) -> None:
        for lane in lanes:
            booked = self.lanes[board := lane.board]
            index = booked.index(lane)
            if booked := booked[:index] + booked[index + 1 :]:
                self.lanes[board], self.firsts[board] = booked, booked[0]
            else:
                del self.lanes[board], self.firsts[board]
                self.emptied += 1
            self.total_s = self.total_s - (lane.end_s - lane.start_s) if self.lanes else 0.0
            self._changed.add(board)

    def openings(self, boards: Mapping[int, BoardView], now_s: float) -> Sequence[tuple[float, int]]:
        """In order, the time before which no other kernel could begin on each booked board, and the board.

        One that was found earlier still holds, since gaps only shrink as time passes.
        """
        for number in self._changed:
            if (old_s := self._openings_s.pop(number, None)) is not None:
                del self._by_opening[bisect.bisect_left(self._by_opening, (old_s, number))]
            if lanes := self.lanes.get(number):
                reload_s = boards[number].reload_s
                ready_s = now_s + reload_s
                for lane in lanes:
                    if lane.start_s > ready_s and not lane.is_warm:
                        break
                    ready_s = lane.end_s + reload_s
                self._openings_s[number] = ready_s
                bisect.insort(self._by_opening, (ready_s, number))
        self._changed.clear()
        return self._by_opening
