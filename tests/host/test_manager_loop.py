"""The event loop in virtual time, on models of boards."""

import itertools
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfe
from dfe.manager.clock import VirtualClock
from dfe.manager.loop import Loop
from dfe.manager.store import MemoryStore
from dfe.manager.work import Order
from dfe.schedule import POLICIES, Goal
from dfe.schedule.fair import Fair


@dataclass
class Work:
    image: str
    chunks: int
    chunk_s: float
    done: list = field(default_factory=list)

    @property
    def size(self):
        return self.chunks

    def size_of(self, index):
        return 1

    def add(self, index, outcome):
        self.done.append(outcome)

    def finish(self):
        return sorted(self.done)

    def discard(self):
        pass


@dataclass
class Worker:
    tags: frozenset = frozenset()
    bad_loads: int = 0
    bad_runs: int = 0
    image: str | None = None
    log: list = field(default_factory=list)
    target = "model"
    reload_s = 1.0

    def load(self, work):
        self.log.append(("load", work.image))
        if self.bad_loads:
            self.bad_loads -= 1
            raise dfe.BoardError("no answer")
        yield self.reload_s
        self.image = work.image

    def run(self, work, index, is_wanted):
        assert self.image == work.image
        self.log.append(("run", work.image))
        yield work.chunk_s
        if self.bad_runs or work.image == "poison":
            self.bad_runs, self.image = max(self.bad_runs - 1, 0), None
            raise dfe.BoardError("unplugged")
        return index

    def close(self):
        pass


class Counted(Fair):
    calls = 0

    def decide(self, snapshot, state):
        self.calls += 1
        return super().decide(snapshot, state)


def order(image, chunks=1, chunk_s=1.0, at_s=0.0, tags="", goal=None):
    return Order(image, Work(image, chunks, chunk_s), goal, frozenset(tags), at_s)


def play(workers, *orders, policy=None):
    loop = Loop(workers, policy or Fair(), VirtualClock(), MemoryStore())
    jobs = [dfe.Job(loop, record) for record in loop.submit(orders)]
    assert loop.drain(60)
    return jobs


def pool(size):
    return [Worker() for _ in range(size)]


TAGS = st.sampled_from(["", "", "a", "b"])
GOALS = st.sampled_from([None, Goal(deadline_s=3), Goal(deadline_s=40), Goal(throughput=0.5)])
JOBS = st.tuples(
    st.sampled_from("xyz"),
    st.integers(1, 30),
    st.sampled_from([0.01, 0.5, 7.0]),
    st.integers(0, 20),
    TAGS,
    GOALS,
)


@pytest.mark.parametrize("policy", POLICIES)
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(TAGS, max_size=4), st.integers(0, 2), st.lists(JOBS, min_size=1, max_size=10))
def test_every_job_ends_with_each_chunk_once_and_no_reload_is_wasted(policy, boards, failures, specs):
    workers = [Worker(frozenset("ab")), *(Worker(frozenset(tags)) for tags in boards)]
    workers[-1].bad_runs = failures
    jobs = play(workers, *(order(*spec) for spec in specs), policy=POLICIES[policy]())
    for job, (_, chunks, _, at_s, tags, _) in zip(jobs, specs, strict=True):
        assert job.result() == list(range(chunks))
        assert job.started >= at_s
        assert all(set(tags) <= workers[board].tags for board in job.boards)
    for worker in workers:
        for (action, image), following in itertools.pairwise([*worker.log, None]):
            assert action == "run" or following == ("run", image)
    steps = (pair for worker in workers for pair in itertools.pairwise(worker.log))
    assert sum(following == ("load", image) for (_, image), following in steps) <= failures


def test_boards_are_taken_back_for_a_newcomer_and_returned():
    long, short = play(pool(4), order("long", 400), order("short", 4, at_s=10.5))
    assert short.history[0] == (10.5, (0, 1), "equal shares")
    assert (short.reloads, short.started, short.finished) == ([(11.0, 0), (11.0, 1)], 12.0, 14.0)
    assert long.history[:3] == [
        (0.0, (0, 1, 2, 3), "a board is free"),
        (10.5, (2, 3), "yields to short: equal shares"),
        (14.0, (0, 1, 2, 3), "a board is free"),
    ]
    # 400 chunks, 4 of the other job and 8 reloads, on four boards.
    assert long.finished == 103.0


def test_a_short_job_is_not_held_up_by_a_board_that_comes_free_while_it_loads():
    _, second = play(pool(2), order("x", 1, 0.5), order("y", 10, 0.01, at_s=1.0))
    assert (second.boards, second.finished) == ((1,), pytest.approx(2.1))


def test_a_job_whose_first_chunk_is_long_does_not_wait_for_it_to_grow():
    _, second = play(pool(2), order("x", 1, 0.5), order("y", 2, 100.0, at_s=1.0))
    assert second.reloads == [(1.0, 1), (3.0, 0)]


def test_long_jobs_take_turns_when_they_outnumber_the_boards():
    jobs = play(pool(2), *(order(image, 300) for image in "xyz"))
    assert max(job.started for job in jobs) < 15
    assert min(job.finished for job in jobs) > 400
    assert sum(len(job.reloads) for job in jobs) < 90


def test_small_jobs_are_batched_by_image():
    jobs = play(pool(2), *(order("xyz"[n % 3], 1, 0.001) for n in range(300)))
    assert sum(len(job.reloads) for job in jobs) <= 4


def test_the_policy_is_not_asked_for_each_chunk():
    policy = Counted()
    play(pool(4), order("x", 10_000, 0.01), policy=policy)
    assert policy.calls == 2


def test_a_failed_board_rests_and_its_chunk_runs_elsewhere():
    (job,) = play([Worker(bad_runs=1), Worker()], order("x", 2, 0.25))
    assert (job.result(), job.boards, job.finished) == ([0, 1], (1,), 1.5)
    assert (1.25, (1,), "board 0 failed: unplugged") in job.history


def test_a_board_returns_after_longer_and_longer_rests():
    (job,) = play([Worker(bad_loads=3)], order("x"))
    assert ([time for time, _ in job.reloads], job.result()) == ([0, 1, 3, 7], [0])


def test_jobs_that_no_board_can_ever_serve_fail():
    workers = [Worker(frozenset("a"), bad_loads=99), Worker()]
    stuck, later, fine = play(workers, order("x", tags="a"), order("x", at_s=50, tags="a"), order("y"))
    for job in (stuck, later):
        with pytest.raises(dfe.BoardError, match=r"no board is left .* board 0 failed: no answer"):
            job.result()
    assert (len(workers[0].log), fine.state) == (4, "done")


def test_a_chunk_that_brings_down_boards_does_not_cost_the_pool():
    poison, later = play(pool(1), order("poison"), order("x", at_s=100))
    assert "3 times in chunk 0" in str(poison.error)
    assert later.state == "done"


def test_triage_takes_boards_for_a_deadline_that_equal_shares_would_miss():
    for name, is_met in {"fair": False, "triage": True}.items():
        urgent = order("urgent", 30, at_s=10.5, goal=Goal(deadline_s=14))
        assert play(pool(4), order("long", 400), urgent, policy=POLICIES[name]())[1].met is is_met


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("goal", [None, Goal(deadline_s=150)])
def test_a_few_long_chunks_use_an_idle_pool_before_their_speed_is_known(policy, goal):
    (job,) = play(pool(4), order("x", 4, 100.0, goal=goal), policy=POLICIES[policy]())
    assert job.finished == 101


def test_a_verdict_reaches_the_job():
    class Generous:
        def decide(self, snapshot, state):
            return (
                dfe.Decision([dfe.Move(0, 0, "yours")], [] if state else [dfe.Verdict(0, True, "easy")]),
                1,
                None,
            )

    (job,) = play(pool(1), order("x"), policy=Generous())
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

    (job,) = play(pool(2), order("x"), policy=Late())
    assert (job.history[0], job.finished) == ((5.0, (0, 1), "asleep"), 7.0)


@pytest.mark.parametrize(("moves", "message"), [([], "every board idle"), ([dfe.Move(9, 0, "?")], "board 9")])
def test_a_policy_that_is_idle_or_wrong_fails_its_jobs(moves, message):
    class Mine:
        def decide(self, snapshot, state):
            return dfe.Decision(moves), None, None

    (job,) = play(pool(1), order("x"), policy=Mine())
    with pytest.raises(dfe.InputError, match=f"policy Mine .*{message}"):
        job.result()
