"""When a job would end on each number of boards."""

import bisect
import functools
import math
from collections.abc import Sequence

from dfe.schedule.snapshot import JobView


def rounding_s(time_s: float) -> float:
    """How far two reckonings of this time may differ: a microsecond, or more where floats are coarser."""
    return max(1e-6, 4 * math.ulp(time_s))


class Pace:
    """A trace gives a job's rates. Otherwise each board adds what its finished chunks have shown."""

    def __init__(self, job: JobView, now_s: float, held: int, most: int, change_s: float) -> None:
        """The job has `held` boards and could have `most`. Any other number first costs it `change_s`."""
        self.job = job
        self.held = held
        self.most = most
        self.work_left = job.size - job.work_done
        self.change_s = change_s
        self.is_known = bool(job.rates or job.board_s)
        self.now_s = now_s
        self.counts: Sequence[int]
        """The numbers of boards worth having, each faster than the one before."""
        if job.rates:
            self.counts = _rising(tuple(job.rates.items()), most)
        else:
            self.counts = range(1, min(most, job.chunks_left + job.chunks_running) + 1)

    def rate(self, count: int) -> float:
        if self.job.rates:
            return self.job.rates.get(count, 0.0)
        return count * self.job.work_done / self.job.board_s if self.job.board_s else 0.0

    def start_s(self, count: int) -> float:
        """When it would next make progress."""
        return max(self.now_s, self.job.paused_until_s) if count == self.held else self.now_s + self.change_s

    def end_s(self, count: int) -> float:
        rate = self.rate(count)
        return self.start_s(count) + self.work_left / rate if rate else math.inf

    def next_above(self, count: int) -> int | None:
        index = bisect.bisect_right(self.counts, count)
        return self.counts[index] if index < len(self.counts) else None

    def most_within(self, count: int) -> int:
        index = bisect.bisect_right(self.counts, count)
        return self.counts[index - 1] if index else 0

    def fewest_in_time(self) -> int | None:
        """The fewest boards on which it meets its goal, if any do."""
        latest_s = self.job.due_s + rounding_s(self.now_s)
        # Staying as it is costs no change, so that may do where more boards would not.
        staying = self.held if self.held and self.end_s(self.held) <= latest_s else None
        left_s = latest_s - self.now_s - self.change_s
        index = bisect.bisect_left(self.counts, True, key=lambda n: self.rate(n) * left_s >= self.work_left)
        changing = self.counts[index] if index < len(self.counts) else None
        return min(filter(None, (staying, changing)), default=None)

    def step_down_s(self, count: int, fewer: int) -> float:
        """After how long on `count` boards the rest can be done in time on `fewer`, as a time."""
        start_s, fast, slow = self.start_s(count), self.rate(count), self.rate(fewer)
        shortfall = self.work_left - slow * (self.job.due_s - start_s - self.change_s)
        return start_s + shortfall / (fast - slow) if fast > slow else math.inf


@functools.lru_cache(maxsize=1024)
def _rising(rates: tuple[tuple[int, float], ...], most: int) -> tuple[int, ...]:
    counts, best = [], 0.0
    for count, rate in rates:
        if count <= most and rate > best:
            counts.append(count)
            best = rate
    return tuple(counts)
