"""Policy `goal` under the manager's loop, on model boards."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfe
from dfe.schedule import Goal, HubView
from dfe.schedule.policies.goal import GoalPolicy
from tests.support import workloads
from tests.support.model_pools import Pool, board, order, was_promised


def play(boards, *orders):
    return Pool(boards, "goal").play(*orders)


def told(job, words):
    return [change.time for change in job.history if words in change.reason]


def known(boards, *kernels, chunk_s=1.0):
    """A pool at 1,000 s, whose every board has run these kernels."""
    pool = Pool(boards, "goal")
    for kernel in kernels:
        pool.play(order(kernel, 16 * len(pool.workers), chunk_s, alike=True))
    pool.loop.advance(1000, 60)
    return pool


BOARDS = st.builds(
    board,
    tags=st.sampled_from(["", "a"]),
    clock_hz=st.sampled_from([1e6, 1e6, 3e5]),
    reload_s=st.sampled_from([1.0, 1.0, 0.1, 9.0]),
    hub=st.sampled_from([None, None, HubView("usb", 1e6)]),
)


@st.composite
def jobs(draw):
    chunks, chunk_s = draw(st.integers(1, 40)), draw(st.sampled_from([0.05, 0.5, 4.0]))
    allowed_s = 2 + chunks * chunk_s * draw(st.floats(0.3, 4))
    return {
        "kernel": draw(st.sampled_from("xy")) + str(chunk_s),
        "chunks": chunks,
        "chunk_s": chunk_s,
        "at_s": draw(st.integers(0, 40)),
        "goal": draw(
            st.sampled_from([None, Goal(allowed_s), Goal(allowed_s), Goal(throughput=chunks / allowed_s)])
        ),
        "tags": draw(st.sampled_from(["", "", "a"])),
        "neighbours": draw(st.sampled_from([None, None, None, None, 2])),
    }


@pytest.mark.slow
@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.lists(BOARDS, max_size=4), st.lists(jobs(), min_size=1, max_size=12), st.sampled_from([0, 3e5, 2e6])
)
def test_while_nothing_fails_or_slows_no_arrival_breaks_a_promise(boards, specs, bytes_s):
    orders = [order(**spec, alike=True, bytes_s=bytes_s * ("x" in spec["kernel"])) for spec in specs]
    for job in play([board(tags="a"), board(tags="a"), *boards], *orders):
        assert job.state == "done"
        assert not was_promised(job) or (job.met and job.promised)


def test_a_promise_starts_no_chunk_on_a_slow_board_that_would_end_late():
    for due_s in range(50, 60):
        (job,) = play([board(), board(), board(clock_hz=3e5)], order("x", 24, 4.0, goal=Goal(due_s)))
        assert job.met or not was_promised(job)


def test_a_job_of_several_boards_keeps_them_all_through_its_last_chunk():
    gang, _ = play(2, order("gang", 27, 4.0, neighbours=2, goal=Goal(400)), order("x", 3, at_s=54))
    assert (gang.promised, gang.met) == (True, True)


def test_a_rate_that_has_been_missed_is_not_promised_afterwards():
    _, late = play(2, order("x", 100, goal=Goal(65)), order("y", 400, goal=Goal(throughput=1), at_s=5))
    assert told(late, "not promised")
    assert not was_promised(late)


def test_a_deadline_takes_boards_from_best_effort_and_gives_them_back():
    long, urgent = play(4, order("long", 400), order("urgent", 30, at_s=10.5, goal=Goal(17)))
    assert (urgent.promised, urgent.met) == (True, True)
    assert max(len(change.boards) for change in urgent.history) >= 3
    assert (
        urgent.finished,
        (0, 1, 2, 3),
        "it gets its share of the boards that no goal needs",
    ) in long.history


def test_the_verdict_comes_with_the_first_chunk_or_at_once_for_a_kernel_that_has_run():
    pool = Pool(2, "goal")
    (first,) = pool.submit(order("x", 10, alike=True, goal=Goal(20)))
    assert not first.promised
    first.result()
    assert told(first, "promised: its boards") == [2.0]
    assert pool.submit(order("x", 10, alike=True, goal=Goal(20)))[0].promised


@pytest.mark.parametrize("goal", [Goal(10), Goal(throughput=4)])
def test_a_job_that_is_not_promised_is_told_a_goal_that_is(goal):
    def second(goal):
        pool = known(2, "x", "y")
        pool.submit(order("x", 30, alike=True, goal=Goal(40)))
        return pool.submit(order("y", 40, alike=True, goal=goal))[0]

    refused = second(goal)
    assert (refused.promised, refused.result()) == (False, list(range(40)))
    assert told(refused, "that could be promised is") == [1000]
    assert 20 < refused.offer.allowed_s(40) < 50
    again = second(refused.offer)
    assert again.promised
    again.result()
    assert again.met


def test_strict_refuses_as_soon_as_the_speed_is_known_and_frees_the_boards():
    refused, fine = play(2, *(order(k, 40, goal=Goal(s), is_strict=True) for k, s in (("x", 10), ("y", 60))))
    with pytest.raises(dfe.RunError, match=r"strict, and was not promised; the earliest deadline .* is \d"):
        refused.result()
    assert (refused.finished, fine.met) == (2.0, True)


def test_a_goal_that_no_kernel_could_meet_is_refused_before_it_runs():
    (job,) = Pool(2, "goal").submit(order("x", 400, alike=True, goal=Goal(20), is_strict=True))
    assert "even at a beat a cycle" in str(job.error)


def test_a_tight_goal_is_promised_once_its_speed_is_sure():
    (job,) = play(1, order("x", 100, goal=Goal(118), is_strict=True))
    assert (job.promised, job.met) == (True, True)


def test_a_patient_promise_is_moved_for_an_urgent_one():
    patient, urgent = play(1, order("x", 50, goal=Goal(100)), order("y", 8, goal=Goal(15), at_s=10))
    assert (patient.promised, urgent.promised, patient.met, urgent.met) == (True,) * 4


def test_a_long_chunk_is_dropped_for_a_promise_and_runs_again():
    pool = known(1, "x")
    (long,) = pool.submit(order("long", 1, 500.0))
    pool.loop.advance(1010, 60)
    (urgent,) = pool.play(order("x", 5, alike=True, goal=Goal(10)))
    assert (urgent.met, long.result(), pool.workers[0].dropped) == (True, [0], 1)


def test_a_short_chunk_is_waited_for():
    pool = known(1, "x", "y", chunk_s=0.5)
    pool.submit(order("x", 100, 0.5, alike=True))
    pool.loop.advance(1010.2, 60)
    assert pool.play(order("y", 10, 0.5, alike=True, goal=Goal(10)))[0].met
    assert not pool.workers[0].dropped


def test_a_failed_board_is_replaced_where_there_is_room():
    pool = Pool(3, "goal")
    pool.workers[0].dead_from_s = 10
    job, _ = pool.play(order("x", 60, goal=Goal(50)), order("plain", 100))
    assert (job.promised, job.met, told(job, "broken")) == (True, True, [])


def test_a_failed_board_breaks_one_large_promise_rather_than_two_small_and_says_so_at_once():
    pool = known(2, "x")
    small = pool.submit(*(order("x", 20, alike=True, goal=Goal(due_s)) for due_s in (50, 52)))
    (large,) = pool.submit(order("x", 42, alike=True, goal=Goal(55)))
    assert all(job.promised for job in (*small, large))
    pool.workers[small[0].history[-1].boards[0]].dead_from_s = 1003
    pool.play()
    assert (told(large, "promise broken")[0], large.promised) == (1003, False)
    assert [(job.met, told(job, "broken")) for job in small] == [(True, [])] * 2


def test_a_job_that_slows_down_gets_more_boards():
    job, _ = play(4, order("x", 200, lambda n: 0.2 if n < 50 else 0.8, goal=Goal(60)), order("plain", 900))
    assert (job.promised, job.met, told(job, "broken")) == (True, True, [])


def test_a_job_that_slows_beyond_help_is_told_within_a_few_chunks_and_breaks_no_other_promise():
    slow, other = play(
        2, order("x", 100, lambda n: 0.2 if n < 10 else 2.0, goal=Goal(40)), order("y", 30, goal=Goal(45))
    )
    assert told(slow, "promise broken")[0] <= 1 + 10 * 0.2 + 3 * 2.0
    assert (slow.promised, slow.met, other.met) == (False, False, True)


def test_speeds_are_learned_for_each_kind_of_board():
    pool = Pool([board(clock_hz=1e5), board(), board(clock_hz=1e5), board()], "goal")
    job, _ = pool.play(order("x", 100, goal=Goal(70)), order("plain", 200, at_s=15))
    assert (job.promised, job.met) == (True, True)
    assert {1, 3} <= set([change.boards for change in job.history if change.time <= 20][-1])


def test_promises_with_time_to_spare_take_turns_with_best_effort():
    *ahead, plain = play(2, *(order(k, 300, goal=Goal(1000)) for k in "xy"), order("plain", 20, at_s=20))
    assert plain.finished < 100
    assert all(job.promised and job.met for job in ahead)


def test_with_unknown_rates_and_noise_promises_are_kept():
    kept = workloads.promises_kept(workloads.unknown_rates(seed=0))
    assert len(kept) > 35
    assert sum(kept) >= 0.98 * len(kept)


def test_the_end_of_another_promise_moves_no_throughput():
    class Watching(GoalPolicy):
        ends = 0

        def decide(self, snapshot, state):
            answer = super().decide(snapshot, state)
            if state and state.plans.keys() - snapshot.jobs.keys():
                for job in snapshot.jobs.values():
                    self.ends += 1
                    assert set(answer[1].plans[job.id]) <= set(state.plans[job.id])
            return answer

    policy = Watching()
    jobs = Pool(4, policy).play(order("x", 20, goal=Goal(60)), order("y", 200, goal=Goal(throughput=1.5)))
    assert all(job.promised and job.met for job in jobs)
    assert policy.ends == 1


def test_a_promised_throughput_holds_while_other_jobs_come_and_go():
    good_s, all_s = workloads.time_at_rate(seed=0, jobs=9)
    assert all_s > 300
    assert good_s >= 0.95 * all_s
