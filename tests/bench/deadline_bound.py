"""An upper bound on the deadlines of a trace that a policy can meet, even one that knows every arrival.

Arrivals and deadlines cut time into intervals. In each, a job spends some time on each number of boards, and
the pool has so much board time. Pauses are free. Every real schedule is a solution.

In the linear program a job may count in part, if it does that part of its work in that part of each interval.
`by_highs` solves it, which takes minutes for some slices of 300 jobs. `relaxed_bound` takes seconds. It
searches the dual, which gives board time a price in each interval. Any prices give a bound: the worth of the
pool, plus 1 less its cheapest way to meet its deadline for each job that gains by that.

`max_deadlines_met` is the dual bound of the integer program, in which a job counts wholly or not at all. To
make that small, neighbouring intervals of about one price pool their board time, which can only raise it.
"""

import itertools
import math

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, linprog, milp
from scipy.sparse import coo_array
from scipy.special import expit

GRACE_S = 1e-3
"""More than a replay gives."""
ROUNDS = 300
SAME_PRICE = 0.3
"""As a difference of logarithms."""
MAX_COST = 7
"""A job that costs more, at the dual's prices, is left out of the integer program and bounded by itself."""
NODES = 10


def max_deadlines_met(jobs, boards):
    windows, lengths_s = _windows(jobs, boards)
    if not windows:
        return 0
    relaxed, prices, costs = _dual(windows, lengths_s, boards)
    cheap = [window for window, cost in zip(windows, costs, strict=True) if cost <= MAX_COST]
    whole = _integer_bound(cheap, lengths_s, _blocks(prices, boards * lengths_s), boards) if cheap else 0
    # A schedule that meets a dear job's deadline pays its cost, and gains 1.
    with_dear = relaxed + 1 - min(costs[costs > MAX_COST], default=math.inf)
    return math.floor(min(relaxed, max(whole, with_dear)) + 1e-3)


def relaxed_bound(jobs, boards):
    windows, lengths_s = _windows(jobs, boards)
    return math.floor(_dual(windows, lengths_s, boards)[0] + 1e-3) if windows else 0


def _blocks(prices, pool_s):
    """For each interval, the number of the block that it is pooled in. All low prices count as one."""
    dear = prices[prices * pool_s > 0.01]
    blocks, count, first = [], -1, math.inf
    for price in np.log(prices + 0.02 * np.median(dear if len(dear) else prices)):
        if abs(price - first) > SAME_PRICE:
            count, first = count + 1, price
        blocks.append(count)
    return np.array(blocks)


def _integer_bound(windows, lengths_s, blocks, boards):
    # The first columns say which jobs count. The others are the parts of its time in a block on each step.
    blocks_s = np.bincount(blocks, lengths_s)
    entries, limits, column = [], [boards] * len(blocks_s), len(windows)
    for met, (job, span) in enumerate(windows):
        work, within_s = len(limits), np.bincount(blocks[span], lengths_s[span])
        limits.append(0)
        entries.append((1, work, met))
        for (more, gain), block in itertools.product(_steps(job, boards), np.flatnonzero(within_s)):
            entries.append((more * within_s[block] / blocks_s[block], block, column))
            entries.append((-gain * within_s[block] / job.size, work, column))
            entries += [(1, len(limits), column), (-1, len(limits), met)]
            limits.append(0)
            column += 1
    factors, rows, columns = zip(*entries, strict=True)
    is_job = np.arange(column) < len(windows)
    found = milp(
        -1.0 * is_job,
        constraints=LinearConstraint(coo_array((factors, (rows, columns))), ub=limits),
        integrality=is_job,
        bounds=Bounds(0, 1),
        options={"node_limit": NODES},
    )
    return math.inf if found.mip_dual_bound is None else -found.mip_dual_bound


def _dual(windows, lengths_s, boards):
    """The lowest bound that the search finds, its prices, and what each job costs at those."""
    # An entry is a step to more boards in one interval: its board time, and the part of the job that it does.
    entries = [
        (np.full(len(span), number), span, more * lengths_s[span], gain * lengths_s[span] / job.size)
        for number, (job, span) in enumerate(windows)
        for more, gain in _steps(job, boards)
    ]
    owners, intervals, board_s, parts = map(np.concatenate, zip(*entries, strict=True))
    board_s, parts = board_s / np.maximum(parts, 1), np.minimum(parts, 1)
    firsts, dearness = np.searchsorted(owners, owners), np.log(board_s / parts)
    pool_s = boards * lengths_s
    log_prices = np.full(len(pool_s), math.log(len(windows) / pool_s.sum()))
    best = len(windows), np.full(len(pool_s), 1e-100), np.zeros(len(windows))
    for done in np.arange(ROUNDS) / ROUNDS:
        prices, order = np.exp(log_prices), np.argsort(1e3 * owners + log_prices[intervals] + dearness)
        before = np.cumsum(parts[order]) - parts[order]
        used_s = board_s[order] * np.clip((1 - before + before[firsts]) / parts[order], 0, 1)
        costs = np.bincount(owners, used_s * prices[intervals[order]])
        if (bound := prices @ pool_s + np.maximum(1 - costs, 0).sum()) < best[0]:
            best = bound, prices, costs
        # A price rises where more is wanted than there is, by ever smaller steps.
        step = 0.01**done
        wanted_s = np.bincount(intervals[order], used_s * expit((1 - costs) / step * 4)[owners], len(pool_s))
        log_prices = np.clip(log_prices + step * np.clip(wanted_s / pool_s - 1, -1, 1), -100, 100)
    return best


def by_highs(jobs, boards):
    windows, lengths_s = _windows(jobs, boards)
    if not windows:
        return 0
    # The first columns are the parts of the jobs that count. The others are parts of an interval.
    entries, limits, column = [], [boards] * len(lengths_s), len(windows)
    for met, (job, span) in enumerate(windows):
        work = len(limits)
        limits += [0] * (1 + len(span))
        entries.append((1, work, met))
        for time, interval in enumerate(span, work + 1):
            entries.append((-1, time, met))
            for count, rate in _rates(job, boards).items():
                done = rate * lengths_s[interval] / job.size
                entries += [(count, interval, column), (1, time, column), (-done, work, column)]
                column += 1
    factors, rows, columns = zip(*entries, strict=True)
    costs = -1.0 * (np.arange(column) < len(windows))
    found = linprog(costs, coo_array((factors, (rows, columns))), limits, bounds=(0, 1))
    assert found.success, found.message
    return math.floor(1e-3 - found.fun)


def _windows(jobs, boards):
    """Each job that could meet its deadline alone, with its intervals. And the lengths of all intervals."""
    spans_s = [
        (job, (job.arrival_s, job.deadline_s + GRACE_S))
        for job in jobs
        if job.deadline_s is not None
        and max(_rates(job, boards).values(), default=0) * (job.deadline_s + GRACE_S - job.arrival_s)
        >= job.size
    ]
    times_s = np.unique([span_s for _, span_s in spans_s])
    return [(job, np.arange(*np.searchsorted(times_s, span_s))) for job, span_s in spans_s], np.diff(times_s)


def _rates(job, boards):
    return {count: rate for count, rate in job.rates.items() if count <= boards}


def _steps(job, boards):
    """The boards and the rate that each step adds, along the concave hull of its curve."""
    rates, count, rate = _rates(job, boards), 0, 0.0
    while faster := [((r - rate) / (n - count), n) for n, r in rates.items() if n > count and r > rate]:
        more = max(faster)[1]
        yield more - count, rates[more] - rate
        count, rate = more, rates[more]
