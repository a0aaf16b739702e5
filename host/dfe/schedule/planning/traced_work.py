"""The work that lanes yield for a traced job, whose boards work as one, at a rate that is not their sum."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dfe.schedule.planning.finish_times import TracedFinishTime, rounding_s
from dfe.schedule.planning.lanes import BoardLane

CUSHION_CHANGES = 2
"""Where there is room, lanes allow for this many more pauses: one onto spare boards and one back."""


class _Stretch(NamedTuple):
    """A time on one number of boards."""

    start_s: float
    end_s: float
    boards: int


def needed_parts(
    pace: TracedFinishTime, lanes: Sequence[BoardLane], due_s: float
) -> tuple[BoardLane, ...] | None:
    """The parts of these lanes that hold the job's work in time, on the fewest boards at once."""
    if all(lane.start_s <= pace.now_s and lane.end_s == math.inf for lane in lanes):
        return _from_now(pace, lanes, due_s)
    counts, work = _counts(pace.now_s, lanes), pace.work_left
    for peak in pace.counts:
        if peak > len(lanes):
            break
        if pace.rate(peak) * (due_s - pace.now_s) >= work and (
            found := _fill(pace, counts, peak, work, due_s)
        ):
            cushion = CUSHION_CHANGES * pace.change_s * pace.rate(peak)
            return _cut(
                lanes, counts, (cushion and _fill(pace, counts, peak, work + cushion, due_s)) or found
            )
    return None


def _from_now(
    pace: TracedFinishTime, lanes: Sequence[BoardLane], due_s: float
) -> tuple[BoardLane, ...] | None:
    """The same for lanes that are open from now on, which make one stretch."""
    for count in pace.counts:
        if count > len(lanes):
            break
        if (done_s := pace.end_s(count)) <= due_s:
            if (padded_s := done_s + CUSHION_CHANGES * pace.change_s) <= due_s:
                done_s = padded_s
            now_s, end_s = pace.now_s, done_s + rounding_s(done_s)
            return tuple([BoardLane(x.board, x.job, x.kernel, now_s, now_s, end_s) for x in lanes[:count]])
    return None


def can_borrow(pace: TracedFinishTime, lanes: Sequence[BoardLane], count: int) -> bool:
    """Whether its lanes are still enough if it runs on `count` boards, and goes back at any moment."""
    stretches = list(_stretches(pace, _counts(pace.now_s, lanes), len(lanes)))
    if not stretches or not (boards := stretches[0].boards):
        return True
    work = sum(max(one.end_s - _resumes_s(pace, one), 0.0) * pace.rate(one.boards) for one in stretches)
    lost_s = pace.start_s(count) + pace.change_s - pace.start_s(boards)
    return lost_s <= 0 or work - pace.work_left >= lost_s * pace.rate(boards)


def _counts(now_s: float, lanes: Sequence[BoardLane]) -> list[tuple[float, int]]:
    """Each time from now on at which a lane starts or ends, and how many there are after it."""
    changes = defaultdict(int, {now_s: 0})
    for lane in lanes:
        changes[max(lane.start_s, now_s)] += 1
        changes[lane.end_s] -= 1
    times_s = sorted(changes)
    return list(zip(times_s, itertools.accumulate(map(changes.__getitem__, times_s)), strict=True))


def _stretches(pace: TracedFinishTime, counts: Sequence[tuple[float, int]], peak: int) -> Iterator[_Stretch]:
    start_s, boards = pace.now_s, pace.most_within(min(peak, counts[0][1]))
    for time_s, count in counts:
        if (usable := pace.most_within(min(peak, count))) != boards:
            yield _Stretch(start_s, time_s, boards)
            start_s, boards = time_s, usable


def _resumes_s(pace: TracedFinishTime, stretch: _Stretch) -> float:
    return pace.start_s(stretch.boards) if stretch.start_s <= pace.now_s else stretch.start_s + pace.change_s


def _fill(
    pace: TracedFinishTime, counts: Sequence[tuple[float, int]], peak: int, work: float, due_s: float
) -> list[_Stretch] | None:
    """Takes up to `peak` boards, until the work is done."""
    taken = []
    for stretch in _stretches(pace, counts, peak):
        resumes_s, rate = _resumes_s(pace, stretch), pace.rate(stretch.boards)
        if not stretch.boards or resumes_s >= stretch.end_s:
            continue
        if (done_s := resumes_s + work / rate) <= stretch.end_s:
            # Booked a moment longer, so that rounding cannot leave a crumb of work without boards.
            taken.append(stretch._replace(end_s=min(done_s + rounding_s(done_s), stretch.end_s)))
            return taken if done_s <= due_s else None
        taken.append(stretch)
        work -= (stretch.end_s - resumes_s) * rate
    return None


def _cut(
    lanes: Sequence[BoardLane], counts: Sequence[tuple[float, int]], stretches: Sequence[_Stretch]
) -> tuple[BoardLane, ...]:
    """Parts of the lanes that add up to these stretches. The job stays on a board for as long as it can."""
    parts, since_s, last_s = [], dict[BoardLane, float](), stretches[-1].end_s
    for time_s in [*(time_s for time_s, _ in counts if time_s < last_s), last_s]:
        boards = next((one.boards for one in stretches if one.start_s <= time_s < one.end_s), 0)
        staying = [lane for lane in since_s if lane.end_s > time_s][:boards]
        others = (lane for lane in lanes if lane.start_s <= time_s < lane.end_s and lane not in since_s)
        joining = dict.fromkeys(itertools.islice(others, boards - len(staying)), time_s)
        kept = {lane: since_s.pop(lane) for lane in staying}
        parts += [lane._replace(granted_s=s, start_s=s, end_s=time_s) for lane, s in since_s.items()]
        since_s = kept | joining
    return tuple(sorted(parts, key=lambda lane: lane.start_s))
