"""No user takes the pool, every job ends, and no board idles in vain. On models of boards; a turn is 10 s."""

import random
from dataclasses import replace

import pytest

from dfe.manager.work.interface import LeaseRequest
from dfe.manager.work.lease_work import LeaseWork
from dfe.schedule import Goal
from tests.support.model_pools import CLOCK_HZ, Pool, board, order, play, was_promised

sharing = pytest.mark.parametrize("policy", ["goal", "triage", "edf", "fair"])
with_goals = pytest.mark.parametrize("policy", ["goal", "triage", "edf"])
HOUR_S = 3600.0


def long_run(user, quota, *, is_known=True, chunks=1, **others):
    """One that is known to be long has that many beats."""
    run = order(f"long of {user}", chunks, HOUR_S, user=user, quota=quota, **others)
    run.work.chunk_beats = int(HOUR_S * CLOCK_HZ) * is_known
    return run


def tiny(user, at_s, **others):
    return order("tiny", 1, 0.1, user=user, at_s=at_s, **others)


def lease(user, quota, boards):
    return LeaseRequest("lease", LeaseWork(boards), neighbours=boards, user=user, quota=quota)


def at_work(pool, time_s):
    pool.loop.advance(time_s, 120)
    return sum(one.state in ("working", "loading") for one in pool.loop.boards())


@sharing
@pytest.mark.parametrize("chunks", [1, 3])
def test_long_runs_stay_within_the_quota(policy, chunks):
    pool = Pool(2, policy)
    *runs, small = pool.submit(*(long_run("greedy", 1, chunks=chunks) for _ in range(2)), tiny("other", 30))
    assert at_work(pool, 29) == 1
    assert "fill the quota" in runs[1].history[-1].reason
    small.result()
    assert small.finished - small.arrived == pytest.approx(1.1)
    assert pool.loop.wait_for(None, 120)
    assert [run.state for run in runs] == ["done", "done"]
    assert not any(worker.dropped for worker in pool.workers)


@sharing
@pytest.mark.parametrize(("at_s", "latest_s"), [(0.5, 13), (500, 502)])
def test_a_run_beyond_the_quota_that_proves_long_gives_way_once(policy, at_s, latest_s):
    pool = Pool(2, policy)
    runs = [long_run("greedy", 1, is_known=False) for _ in range(2)]
    *runs, small, later = pool.play(*runs, tiny("other", at_s), tiny("other", 1000))
    assert small.finished < latest_s
    assert later.finished < 1002
    assert sum(worker.dropped for worker in pool.workers) == 1
    assert sorted(run.finished for run in runs) == pytest.approx([HOUR_S, 2 * HOUR_S], abs=3)


def test_a_run_beyond_the_quota_that_is_in_nobodys_way_goes_on():
    runs = play(2, *(long_run("alone", 1, is_known=False) for _ in range(2)), policy="goal")
    assert [run.finished for run in runs] == [HOUR_S + 1] * 2


@sharing
@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize("gap_s", [0, 100])
def test_three_users_together_leave_a_board(policy, is_known, gap_s):
    pool = Pool(8, policy)
    runs = [long_run(f"greedy {u}", 4, is_known=is_known, at_s=u * gap_s) for u in range(3) for _ in range(8)]
    small = pool.submit(*runs, *(tiny(f"other {n}", 400 + 20 * n) for n in range(5)))[len(runs) :]
    pool.loop.advance(600, 120)
    assert all(job.finished - job.arrived < 1.2 for job in small)


@sharing
def test_leases_and_long_runs_share_one_quota(policy):
    pool = Pool(8, policy)
    pool.submit(lease("greedy", 4, 3))
    pool.submit(*(long_run("greedy", 4) for _ in range(4)))
    assert at_work(pool, 100) == 1
    (second,) = pool.submit(lease("greedy", 4, 1))
    pool.loop.advance(200, 120)
    assert second.state == "queued"


@sharing
@pytest.mark.parametrize("neighbours", [None, 4])
@pytest.mark.parametrize("latest", range(4))
def test_a_full_pool_of_one_jobs_long_chunks_gives_way(policy, neighbours, latest):
    pool = Pool([replace(board(), reload_s=1.1 if n == latest else 1.0) for n in range(4)], policy)
    pool.play(order("k", 1, 0.1, user="greedy", quota=4, alike=True))
    run = order("k", 8, HOUR_S, user="greedy", quota=4, alike=True, neighbours=neighbours)
    run.work.chunk_beats = CLOCK_HZ // 40
    _, small = pool.submit(run, tiny("other", 50))
    pool.loop.advance(100, 120)
    assert small.state == "done"


def test_leases_count_against_promises():
    pool = Pool(2, "goal")
    pool.submit(lease("greedy", 1, 1))
    (job,) = pool.play(order("k", 20, goal=Goal(100), user="greedy", quota=1))
    assert not was_promised(job)
    assert "quota" in job._record.verdict


def test_a_second_users_lease_does_not_take_the_last_boards():
    pool = Pool(8, "goal")
    first, second, third = (
        pool.submit(lease(user, 4, n))[0] for user, n in zip("abc", (4, 4, 3), strict=True)
    )
    pool.loop.advance(100, 120)
    assert [one.state for one in (first, second, third)] == ["done", "queued", "done"]
    assert "left for other users" in second.history[-1].reason


def test_every_user_can_lease_one_board():
    pool = Pool(4, "goal")
    leases = [pool.submit(lease(user, 2, 1))[0] for user in "abcd"]
    assert [one.state for one in leases] == ["done"] * 4


@sharing
def test_a_tiny_job_does_not_queue_behind_a_long_run(policy):
    pool = Pool(3, policy)
    runs = [long_run(user, 1, chunks=chunks) for user, chunks in (("a", 1), ("b", 2))]
    *_, small = pool.submit(*runs, order("short chunks", 10_000, user="c"), tiny("d", 100))
    small.result()
    assert small.finished - small.arrived < 10 + 3


@pytest.mark.parametrize("boards", [1, 2])
@pytest.mark.parametrize("user", ["victim", "other"])
@pytest.mark.parametrize("every_s", [2.0, 7.0, 15.0])
def test_tiny_deadlines_interrupt_an_unchunked_job_twice_at_most(boards, user, every_s):
    pool = Pool([board("a")] + [board()] * (boards - 1), "goal")
    stream = [tiny(user, n * every_s, goal=Goal(1.8), alike=True, tags="a") for n in range(150)]
    victim, *stream = pool.play(order("victim", 1, 20.0, user="victim", tags="a", at_s=3), *stream)
    assert victim.finished < 3 * (20 + 10) + 3
    assert pool.workers[0].dropped <= 2
    assert all(job.met for job in stream if was_promised(job))
    assert sum(map(was_promised, stream)) > 100


@with_goals
@pytest.mark.parametrize("boards", [1, 2])
def test_goals_that_fill_the_pool_do_not_keep_another_user_out(policy, boards):
    stream = [
        order("k", 4, 0.5, user=f"greedy {u}", quota=1, goal=Goal(4), at_s=1.9 * n, alike=True)
        for n in range(150)
        for u in range(boards)
    ]
    small, *stream = play(boards, tiny("other", 50), *stream, policy=policy)
    assert small.finished - small.arrived < 2 * 10 + 8
    assert all(job.met for job in stream if was_promised(job))


def test_a_displaced_job_takes_the_first_board_that_falls_idle():
    runs = [order("montecarlo", 1, 60.0) for _ in range(4)]
    *runs, fir = play(4, *runs, order("fir", 8, 0.5, goal=Goal(9), at_s=5, alike=True), policy="goal")
    assert max(run.finished for run in runs) < max(fir.finished, 61) + 1 + 60 + 1


def mix(seed):
    rng = random.Random(seed)
    boards = [board("a" if n == 0 or rng.random() < 0.5 else "") for n in range(rng.choice([2, 3, 4, 6]))]
    kernels = [(f"k{n}", rng.choice([0.1, 0.7, 4, 30, 200])) for n in range(4)]
    users, orders, at_s = rng.choice(["x", "xyz"]), [], 0.0
    for _ in range(rng.choice([4, 8, 14])):
        at_s += rng.choice([0, rng.expovariate(1 / 20)])
        (kernel, chunk_s), chunks = rng.choice(kernels), rng.choice([1, 1, 1, 2, 5, 12])
        goal = rng.choice([None, Goal(2 + chunks * chunk_s * rng.uniform(0.4, 2))])
        job = order(kernel, chunks, chunk_s, tags=rng.choice(["", "", "a"]), alike=rng.random() < 0.5)
        orders.append(replace(job, goal=goal, at_s=at_s, user=rng.choice(users)))
    return boards, orders


def longest_idle_wait_s(boards, orders, policy):
    """The longest that one board was idle while one job that suits it had no chunk on any."""
    pool, since_s, longest_s = Pool(boards, policy), {}, 0.0
    pool.submit(*orders)
    table, live, clock = pool.loop._table, pool.loop._dispatcher.boards, pool.loop.clock
    while table.jobs:
        # To just before the next event, when all that happens now has happened.
        pool.loop.advance(clock.now_s, 120)
        while clock._events and clock._events[0][0] <= clock.now_s:
            pool.loop.advance(clock.now_s, 120)
        waiting = [job for job in table.jobs.values() if table.is_shown(job) and not job.running]
        idle = [one for one in live if not (one.chunks or one.loading)]
        pairs = [(j, b) for j in waiting for b in idle if j.record.order.tags <= b.worker.spec.tags]
        since_s = {pair: since_s.get(pair, clock.now_s) for pair in pairs}
        if clock._events:
            pool.loop.advance(clock._events[0][0], 120)
        longest_s = max([longest_s, *(clock.now_s - time_s for time_s in since_s.values())])
    return longest_s


@pytest.mark.slow
@sharing
def test_no_board_idles_while_a_job_that_suits_it_waits(policy):
    """But for the time of two reloads, in which a board that holds its kernel may come free."""
    waits_s = {seed: longest_idle_wait_s(*mix(seed), policy) for seed in range(60)}
    assert {seed: wait_s for seed, wait_s in waits_s.items() if wait_s > 2.01} == {}


@with_goals
def test_a_backlog_of_tiny_jobs_does_not_keep_the_reserved_board(policy):
    stream = [order("k", 4, 0.5, user="greedy", goal=Goal(4), at_s=1.9 * n, alike=True) for n in range(150)]
    backlog = [tiny("first", 20, alike=True) for _ in range(2000)]
    small, *_ = play(1, tiny("second", 60), *stream, *backlog, policy=policy)
    assert small.finished - small.arrived < 4 * 10 + 8
