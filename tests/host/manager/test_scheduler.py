"""The event loop in virtual time, on models of boards."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfe
from dfe.schedule import POLICIES, Goal, HubView, Resources
from dfe.schedule.policies.fair import FairSharePolicy
from tests.support.model_pools import Pool, board, chunk_ends_s, order, play


class Counted(FairSharePolicy):
    calls = 0

    def decide(self, snapshot, state):
        self.calls += 1
        return super().decide(snapshot, state)


TAGS = st.sampled_from(["", "", "a", "b"])
BOARDS = st.builds(
    board,
    tags=TAGS,
    clock_hz=st.sampled_from([1e6, 1e6, 4e5]),
    reload_s=st.sampled_from([1.0, 1.0, 0.0, 8.0]),
    resources=st.sampled_from([Resources(10, 0, 0, 4), Resources(4, 0, 0, 1)]),
    hub=st.sampled_from([None, None, HubView("usb", 1e6)]),
)
JOBS = st.fixed_dictionaries(
    {
        "kernel": st.sampled_from("xyz"),
        "chunks": st.integers(1, 30),
        "chunk_s": st.sampled_from([0.01, 0.5, 7.0]),
        "at_s": st.integers(0, 20),
        "tags": TAGS,
        "goal": st.sampled_from([None, None, Goal(3), Goal(40), Goal(200), Goal(throughput=0.5)]),
        "needs": st.sampled_from([Resources(), Resources(luts=6), Resources(slots=3)]),
        "neighbours": st.sampled_from([None, None, None, 2]),
        "bytes_s": st.sampled_from([0, 0, 4e5, 3e6]),
        "noise": st.sampled_from([0, 0.3]),
    }
)
USERS = st.sampled_from([("dsp", None), ("vision", 1), ("cy", 2), ("di", 0)])


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.lists(BOARDS, max_size=4), st.integers(0, 2), st.lists(JOBS, min_size=1, max_size=10))
def test_every_job_ends_with_each_chunk_once_on_boards_that_suit_it(policy, boards, failures, specs):
    pool = Pool([*[board(tags="ab", resources=Resources(10, 0, 0, 4))] * 2, *boards], policy)
    pool.workers[-1].bad_runs = failures
    jobs = pool.play(*(order(**spec) for spec in specs))
    for job, spec in zip(jobs, specs, strict=True):
        assert job.result() == list(range(spec["chunks"]))
        assert job.started >= spec["at_s"]
        for used in (pool.workers[number].spec for number in job.boards):
            assert set(spec["tags"]) <= used.tags
            assert used.resources.covers(spec["needs"])
    for worker in pool.workers:
        assert worker.log[-1:] != ["load"] or policy == "goal"
        assert ("load", "load") not in itertools.pairwise(worker.log) or policy == "goal"


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(BOARDS, max_size=4), st.integers(0, 2), st.lists(st.tuples(JOBS, USERS), min_size=1, max_size=10)
)
def test_every_job_ends_among_users_with_quotas_while_images_are_built(policy, boards, failures, specs):
    boards = [*[board(tags="ab", resources=Resources(10, 0, 0, 4))] * 2, *boards]
    pool = Pool(boards, policy, is_long_running=True, clock="wall")
    pool.workers[0].build_s, pool.workers[-1].bad_runs = 20, failures
    jobs = pool.play(*(order(**spec, user=user, quota=quota) for spec, (user, quota) in specs))
    assert [job.result() for job in jobs] == [list(range(spec["chunks"])) for spec, _ in specs]


def test_boards_are_taken_back_for_a_newcomer_and_returned():
    long, short = play(4, order("long", 400), order("short", 4, at_s=10.5))
    assert short.history[0] == (10.5, (2, 3), "equal shares")
    assert (short.reloads, short.started, short.finished) == ([(11, 2, 12), (11, 3, 12)], 12.0, 14.0)
    assert long.history[:3] == [
        (0.0, (0, 1, 2, 3), "equal shares"),
        (10.5, (0, 1), "gave 2 boards to short (equal shares)"),
        (14.0, (0, 1, 2, 3), "equal shares"),
    ]
    # 400 chunks, 4 of the other job and 8 reloads, on four boards.
    assert long.finished == 103.0


def test_a_short_job_is_not_held_up_by_a_board_that_comes_free_while_it_loads():
    _, second = play(2, order("x", 1, 0.5), order("y", 10, 0.01, at_s=1.0))
    assert (second.boards, second.finished) == ((1,), pytest.approx(2.1))


def test_a_job_whose_first_chunk_is_long_does_not_wait_for_it_to_grow():
    _, second = play(2, order("x", 1, 0.5), order("y", 2, 100.0, at_s=1.0))
    assert second.reloads == [(1, 1, 2), (3, 0, 4)]


def test_long_jobs_take_turns_when_they_outnumber_the_boards():
    jobs = play(2, *(order(image, 300) for image in "xyz"))
    assert max(job.started for job in jobs) < 15
    assert min(job.finished for job in jobs) > 400
    assert sum(len(job.reloads) for job in jobs) < 90


def test_small_jobs_are_batched_by_image():
    jobs = play(2, *(order("xyz"[n % 3], 1, 0.001) for n in range(300)))
    assert sum(len(job.reloads) for job in jobs) <= 4


def test_the_policy_is_not_asked_for_each_chunk():
    policy = Counted()
    play(4, order("x", 10_000, 0.01), policy=policy)
    assert policy.calls < 10


def failing(boards, **faults):
    pool = Pool(boards)
    vars(pool.workers[0]).update(faults)
    return pool


def test_a_failed_board_rests_and_its_chunk_runs_elsewhere():
    (job,) = failing(2, bad_runs=1).play(order("x", 2, 0.25))
    assert (job.result(), job.boards, job.finished) == ([0, 1], (1,), 1.5)
    assert (1.25, (1,), "board 0 failed: unplugged") in job.history


def test_a_board_returns_after_longer_and_longer_rests():
    (job,) = failing(1, bad_loads=3).play(order("x"))
    assert ([load.time for load in job.reloads], job.result()) == ([0, 1, 3, 7], [0])


def test_a_board_that_works_between_its_failures_is_never_retired():
    pool = Pool(1)
    for _ in range(5):
        pool.workers[0].bad_runs = 1
        assert pool.play(order("x"))[0].state == "done"


def test_jobs_that_no_board_can_ever_serve_fail():
    pool = failing([board(tags="a"), board()], bad_loads=99)
    stuck, later, fine = pool.play(order("x", tags="a"), order("x", at_s=50, tags="a"), order("y"))
    for job in (stuck, later):
        with pytest.raises(dfe.BoardError, match=r"no board is left .* board 0 failed: no answer"):
            job.result()
    assert (len(pool.workers[0].log), fine.state) == (4, "done")


def test_a_chunk_that_brings_down_boards_does_not_cost_the_pool():
    poison, later = play(1, order("poison"), order("x", at_s=100))
    assert "3 times in chunk 0" in str(poison.error)
    assert later.state == "done"


def test_triage_takes_boards_for_a_deadline_that_equal_shares_would_miss():
    for name, is_met in {"fair": False, "triage": True}.items():
        urgent = order("urgent", 30, at_s=10.5, goal=Goal(deadline_s=14))
        assert play(4, order("long", 400), urgent, policy=name)[1].met is is_met


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("goal", [None, Goal(deadline_s=150)])
def test_a_few_long_chunks_use_an_idle_pool_before_their_speed_is_known(policy, goal):
    (job,) = play(4, order("x", 4, 100.0, goal=goal), policy=policy)
    assert job.finished == 101


def test_a_verdict_reaches_the_job():
    class Generous:
        def decide(self, snapshot, state):
            return (
                dfe.Decision([dfe.Move(0, 0, "yours")], [] if state else [dfe.Verdict(0, True, "easy")]),
                1,
                None,
            )

    (job,) = play(1, order("x"), policy=Generous())
    assert (job.promised, job.history[0]) == (True, (0.0, (), "easy"))


def test_a_policy_keeps_its_state_and_is_woken():
    class Late:
        def decide(self, snapshot, state):
            if state is None:
                return dfe.Decision(), "asleep", 5.0
            return (
                dfe.Decision([dfe.Move(b.id, min(snapshot.jobs), state) for b in snapshot.boards]),
                state,
                None,
            )

    (job,) = play(2, order("x"), policy=Late())
    assert (job.history[0], job.finished) == ((5.0, (0, 1), "asleep"), 7.0)


@pytest.mark.parametrize(("moves", "message"), [([], "every board idle"), ([dfe.Move(9, 0, "?")], "board 9")])
def test_a_policy_that_is_idle_or_wrong_fails_its_jobs(moves, message):
    class Mine:
        def decide(self, snapshot, state):
            return dfe.Decision(moves), None, None

    (job,) = play(1, order("x"), policy=Mine())
    with pytest.raises(dfe.InputError, match=f"policy Mine .*{message}"):
        job.result()


@pytest.mark.parametrize("policy", ["goal", "fair"])
def test_two_long_jobs_on_one_board_take_turns_to_the_end(policy):
    for job in play(1, order("a", 300), order("b", 300), policy=policy):
        ends_s = chunk_ends_s(job)
        assert max(later - earlier for earlier, later in itertools.pairwise(ends_s)) < 30


def test_a_history_names_another_user_and_not_that_users_job():
    first, _ = play(2, order("a", 99, user="dsp"), order("secret", 99, user="vision", at_s=5), policy="goal")
    reasons = " ".join(change.reason for change in first.history)
    assert (" to user vision" in reasons, "secret" in reasons) == (True, False)


def test_a_job_that_no_turn_can_serve_does_not_keep_waking_the_policy():
    pool = Pool(2, policy := Counted(), is_long_running=True)
    pool.loop.drain(1)
    pool.submit(order("wide", neighbours=2))
    pool.loop.advance(10_000, 60)
    assert policy.calls < 5
