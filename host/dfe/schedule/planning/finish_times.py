"""When a job would end on each number of boards."""

import bisect
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from dfe.schedule.snapshot import JobView

WORTHWHILE_CHANGES = 4
"""Spare boards must save a job the time of this many changes: it will have to give them back, too."""
PUT_OFF_SHARE = 0.6
"""A job may stay a step short of the boards that it needs, until it needs them for this part of its time."""


def rounding_s(time_s: float) -> float:
    """How far two reckonings of this time may differ: a microsecond, or more where floats are coarser."""
    return max(1e-6, 4 * math.ulp(time_s))


class FinishTimeModel(ABC):
    """When a job would end on each number of boards."""

    __slots__ = ("change_s", "counts", "held", "job", "most", "now_s")

    counts: Sequence[int]
    """The numbers of boards worth having, each faster than the one before."""

    def __init__(self, job: JobView, now_s: float, held: int, most: int, change_s: float) -> None:
        """The job has `held` boards and could have `most`. Others first cost it `change_s`."""
        self.job, self.now_s, self.held, self.most, self.change_s = job, now_s, held, most, change_s

    @abstractmethod
    def start_s(self, count: int) -> float:
        """When it would next make progress."""

    @abstractmethod
    def run_s(self, count: int) -> float:
        """How long it would then take."""

    @abstractmethod
    def board_time_s(self, count: int) -> float:
        """What the rest of the job costs."""

    @abstractmethod
    def fewest_in_time(self) -> int | None:
        """The fewest boards on which it meets its goal, if any do."""

    def end_s(self, count: int) -> float:
        return self.start_s(count) + self.run_s(count)

    def least_board_time_s(self, needed: int) -> float:
        """What the rest of the job costs, if it has the `needed` boards no longer than its goal takes."""
        return self.board_time_s(needed)

    def put_off_s(self, needed: int) -> float:
        """Until when it can do with a step fewer boards than it needs, and make that up later."""
        return -math.inf

    def efficiency(self, count: int, more: int) -> float:
        """What each added board does, as a part of what each of the job's first boards does."""
        return 1.0

    def scales_fully(self) -> bool:
        """Whether it takes no more board time on the most boards than on the fewest."""
        return len(self.counts) < 2 or self.efficiency(self.counts[0], self.counts[-1]) >= 1

    def is_worthwhile(self, count: int, more: int) -> bool:
        return True

    def step_down_s(self, count: int, needed: int) -> float:
        """When, on `count` boards, it comes to need fewer than it does now."""
        return math.inf

    def next_above(self, count: int) -> int | None:
        index = bisect.bisect_right(self.counts, count)
        return self.counts[index] if index < len(self.counts) else None

    def most_within(self, count: int) -> int:
        index = bisect.bisect_right(self.counts, count)
        return self.counts[index - 1] if index else 0


class ChunkedFinishTime(FinishTimeModel):
    """The `FinishTimeModel` of a job of chunks.

    Each board takes whole chunks by itself, and only a new one stands still for a change.
    """

    __slots__ = ("_chunks", "_speed")

    def __init__(self, job: JobView, now_s: float, held: int, most: int, change_s: float) -> None:
        super().__init__(job, now_s, held, most, change_s)
        self.counts = range(job.neighbours or 1, min(job.neighbours or most, most) + 1)
        self._speed = max(job.speeds.values()) if job.speeds else None
        self._chunks = job.chunks_left + job.chunks_running

    def start_s(self, count: int) -> float:
        return self.now_s if self.held else self.now_s + self.change_s

    def run_s(self, count: int) -> float:
        return -(-self._chunks // count) * self._speed.chunk_s if self._speed else math.inf

    def board_time_s(self, count: int) -> float:
        return self._chunks * self._speed.chunk_s if self._speed else math.inf

    def fewest_in_time(self) -> int | None:
        if not self._speed or not self.counts:
            return None
        speed, left_s = self._speed, self.job.due_s - self.now_s
        # Margins are dropped before the job is given up.
        for chunks_in in (speed.chunks_in, lambda time_s: max(int(time_s / speed.chunk_s), 0)):
            each = chunks_in(left_s)
            if (lacking := self._chunks - each * self.held) <= 0:
                count = -(-self._chunks // each)
            elif each := chunks_in(left_s - self.change_s):
                count = self.held - (-lacking // each)
            else:
                continue
            if count <= self.counts[-1]:
                return max(count, self.counts[0])
        return None


class TracedFinishTime(FinishTimeModel):
    """The `FinishTimeModel` of a traced job.

    All of the job's boards work as one, at the trace's rate, and all stand still for a change.
    """

    __slots__ = ("rates", "work_left")

    def __init__(self, job: JobView, now_s: float, held: int, most: int, change_s: float) -> None:
        super().__init__(job, now_s, held, most, change_s)
        self.rates: Mapping[int, float] = job.rates or {}
        self.work_left = job.size - job.work_done
        self.counts = _rising(tuple(self.rates.items()), most)

    def rate(self, count: int) -> float:
        return self.rates.get(count, 0.0)

    def start_s(self, count: int) -> float:
        return max(self.now_s, self.job.paused_until_s) if count == self.held else self.now_s + self.change_s

    def run_s(self, count: int) -> float:
        rate = self.rates.get(count)
        return self.work_left / rate if rate else math.inf

    def board_time_s(self, count: int) -> float:
        return count * self.work_left / self.rates[count]

    def least_board_time_s(self, needed: int) -> float:
        fewer, left_s = self.most_within(needed - 1), self.job.due_s - self.now_s
        fast, slow = self.rate(needed), self.rate(fewer)
        if fast <= slow or self.work_left <= slow * left_s:
            return self.board_time_s(needed)
        return fewer * left_s + (needed - fewer) * (self.work_left - slow * left_s) / (fast - slow)

    def put_off_s(self, needed: int) -> float:
        fast, slow = self.rate(needed), self.rate(self.most_within(needed - 1))
        if self.held >= needed or needed >= self.counts[-1] or fast <= slow:
            return -math.inf
        rate, margin_s = slow + PUT_OFF_SHARE * (fast - slow), WORTHWHILE_CHANGES * self.change_s
        spare_s = (rate * (self.job.due_s - self.now_s - margin_s) - self.work_left) / (rate - slow)
        return self.now_s + spare_s if spare_s > rounding_s(self.now_s) else -math.inf

    def fewest_in_time(self) -> int | None:
        latest_s = self.job.due_s + rounding_s(self.now_s)
        # Staying as it is costs no change, so that may do where more boards would not.
        staying = self.held if self.held and self.end_s(self.held) <= latest_s else None
        left_s = latest_s - self.now_s - self.change_s
        for count in self.counts:
            if self.rates[count] * left_s >= self.work_left:
                return min(count, staying or count)
        return staying

    def efficiency(self, count: int, more: int) -> float:
        if not count:
            return 1.0
        first = self.counts[0]
        return (self.rate(more) - self.rate(count)) / (more - count) / (self.rate(first) / first)

    def is_worthwhile(self, count: int, more: int) -> bool:
        if not count or more <= self.held or not self.change_s:
            return True
        return self.end_s(count) - self.end_s(more) > WORTHWHILE_CHANGES * self.change_s

    def step_down_s(self, count: int, needed: int) -> float:
        fewer = self.most_within(needed - 1)
        start_s, fast, slow = self.start_s(count), self.rate(count), self.rate(fewer)
        if not fewer or count < needed or fast <= slow:
            return math.inf
        shortfall = self.work_left - slow * (self.job.due_s - start_s - self.change_s)
        time_s = start_s + shortfall / (fast - slow)
        return time_s + rounding_s(time_s)


@functools.lru_cache(maxsize=1024)
def _rising(rates: tuple[tuple[int, float], ...], most: int) -> tuple[int, ...]:
    counts, best = [], 0.0
    for count, rate in rates:
        if count <= most and rate > best:
            counts.append(count)
            best = rate
    return tuple(counts)
