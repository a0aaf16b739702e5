"""What a daemon needs of the loop: boards that come and go, and jobs that an earlier loop began."""

import gc
import re
from dataclasses import replace
from types import FunctionType, ModuleType

import pytest

import dfe
from dfe.manager.core import image_builds, runtime_history
from dfe.manager.core.clock import WallClock
from dfe.manager.core.job_store import JobStore
from dfe.manager.core.live_state import BoardStatus
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.job_options import prepare_lease
from dfe.manager.work.simulated_worker import SimulatedWorker
from dfe.schedule import POLICIES, FairSharePolicy, Goal, Resources
from dfe.schedule.policies.goal import GoalPolicy
from tests.support.model_pools import Pool, board, chunk_ends_s, order


def states(pool, at_s):
    pool.loop.advance(at_s, 60)
    return [status.state for status in pool.loop.boards()]


@pytest.mark.parametrize("policy", POLICIES)
def test_jobs_wait_for_a_dead_board_which_is_probed_ever_more_rarely(policy):
    pool = Pool(1, policy, is_long_running=True)
    pool.workers[0].dead_from_s = 0
    jobs = pool.submit(order("x"), order("y", 3, goal=Goal(5)))
    pool.loop.advance(130, 60)
    assert pool.loop.boards() == [BoardStatus(0, "failed", (), (), "no answer")]
    assert pool.workers[0].probed_s == [1, 3, 7, 15, 31, 61, 91, 121]
    assert [(job.state, job.boards) for job in jobs] == [("queued", ())] * 2
    pool.workers[0].dead_from_s = float("inf")
    assert [job.result() for job in jobs] == [[0], [0, 1, 2]]
    assert min(job.started for job in jobs) == 153
    assert pool.loop.boards()[0].failure is None


def test_work_moves_off_a_board_that_dies():
    pool = Pool(2, is_long_running=True)
    pool.workers[0].dead_from_s = 3.5
    (job,) = pool.play(order("x", 50))
    assert job.result() == list(range(50))
    assert [reload.board for reload in job.reloads] == [0, 1]


def test_a_kernel_that_sound_boards_cannot_load_fails_its_job():
    pool = Pool(1, is_long_running=True)
    bad, good = pool.play(order("unloadable"), order("x", at_s=100))
    assert "failed 3 times to load its kernel" in str(bad.error)
    assert good.state == "done"


@pytest.mark.parametrize("policy", POLICIES)
def test_a_drained_board_ends_its_chunk_and_takes_no_more_until_it_is_back(policy):
    pool = Pool(1, policy, is_long_running=True)
    (job,) = pool.submit(order("x", 3, 2.0))
    assert states(pool, 0.5) == ["loading"]
    assert states(pool, 1.5) == ["working"]
    pool.loop.drain(0)
    assert pool.loop.boards() == [BoardStatus(0, "draining", ("x",), (job.id,), None)]
    assert states(pool, 100) == ["drained"]
    pool.loop.drain(0, False)
    assert (job.result(), chunk_ends_s(job)) == ([0, 1, 2], [3, 102, 104])
    assert states(pool, 200) == ["idle"]


def test_a_board_that_is_drained_first_or_in_a_load_runs_nothing():
    pool = Pool(3, is_long_running=True)
    pool.loop.drain(0)
    (job,) = pool.submit(order("x", 10))
    pool.loop.advance(0.5, 60)
    pool.loop.drain(1)
    assert (job.result(), job.boards) == (list(range(10)), (2,))
    with pytest.raises(dfe.InputError, match="no board 3"):
        pool.loop.drain(3)


def test_a_drained_board_ends_its_lease():
    pool = Pool(1, is_long_running=True)
    pool.play(prepare_lease([board()], 1, None, None))
    (job,) = pool.submit(order("x"))
    assert states(pool, 5) == ["leased"]
    pool.loop.drain(0)
    assert states(pool, 6) == ["draining"]
    pool.loop.take_back([0], 7, 0)
    assert (states(pool, 50), job.state) == (["drained"], "queued")


@pytest.mark.parametrize(("drained", "is_kept"), [([0], True), ([0, 1, 2], False)])
def test_draining_mends_a_promise_or_breaks_it(drained, is_kept):
    pool = Pool(4, "goal", is_long_running=True)
    (job,) = pool.submit(order("x", 100, goal=Goal(60)))
    pool.loop.advance(5.5, 60)
    assert job.promised
    for number in drained:
        pool.loop.drain(number)
    job.result()
    assert (job.promised, job.met) == (is_kept, is_kept)


def test_an_offer_lasts_only_while_a_board_that_suits_its_job_is_in_service():
    pool = Pool([board("a"), board("a"), board()], "goal", is_long_running=True)
    (job,) = pool.submit(order("x", 100, tags="a", goal=Goal(70)))
    pool.loop.advance(5.5, 60)
    pool.loop.drain(0)
    pool.loop.advance(5.6, 60)
    assert job._record.verdict.startswith("promise broken: board 0 is draining; the earliest deadline")
    assert job.offer.deadline_s > 90
    pool.loop.drain(1)
    pool.loop.advance(5.7, 60)
    assert (job.offer, job._record.verdict) == (None, "not promised: no board that can run it is in service")


@pytest.mark.parametrize("boards", [[board("a")], [board("a"), board()]])
def test_a_job_whose_last_chunk_is_late_on_a_drained_board_gets_no_offer(boards):
    pool = Pool(boards, "goal", is_long_running=True)
    (job,) = pool.submit(order("x", 10, lambda index: 100 if index == 9 else 1, tags="a", goal=Goal(30)))
    pool.loop.advance(20, 60)
    pool.loop.drain(0)
    pool.loop.advance(40, 60)
    assert job._record.verdict.startswith("promise broken")
    assert job.offer is None


def test_a_slowdown_is_not_blamed_on_a_board_that_was_drained_before_the_promise():
    pool = Pool(2, "goal", is_long_running=True)
    pool.loop.drain(1)
    (job,) = pool.play(order("x", 20, lambda index: 1 if index < 10 else 9, goal=Goal(40)))
    assert re.match("promise broken: .* slower than measured", job._record.verdict)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_job_is_queued_again_while_it_has_no_board(policy):
    pool = Pool(1, policy, is_long_running=True)
    (job,) = pool.submit(order("x", 3, 2.0))
    pool.loop.advance(1.5, 60)
    pool.loop.drain(0)
    assert (states(pool, 2), job.state) == (["draining"], "running")
    assert (states(pool, 10), job.state) == (["drained"], "queued")
    pool.loop.drain(0, False)
    assert (states(pool, 11), job.state, job.started) == (["working"], "running", 1)


def test_a_job_whose_chunk_is_dropped_is_queued():
    class Newest:
        def decide(self, snapshot, state):
            return dfe.Decision([dfe.Move(0, max(snapshot.jobs), "newest", at_once=True)]), None, None

    pool = Pool(1, Newest)
    old, new = pool.submit(order("x", 1, 50.0), order("y", 1, 50.0, at_s=10))
    for time_s, expected in ((5, "running queued"), (20, "queued running"), (80, "running done")):
        pool.loop.advance(time_s, 60)
        assert [old.state, new.state] == expected.split()


class Resuming(JobStore):
    def add(self, order, arrival_s):
        record = super().add(order, arrival_s)
        if order.name != "old":
            return record
        kept = frozenset({0, 1, 4, 7})
        return replace(record, id=70, arrival_s=-50, state="running", kept=kept, chunks_done=4, work_done=4)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("goal", [None, Goal(10), Goal(100), Goal(throughput=0.1)])
def test_a_resumed_job_runs_only_the_chunks_that_are_left_and_keeps_its_place(policy, goal):
    pool = Pool([board(resources=Resources(slots=1))], policy, store=Resuming())
    new, old = pool.play(order("new", 2), order("old", 8, goal=goal))
    assert (old.result(), old.progress) == ([2, 3, 5, 6], 1)
    assert old.finished < new.finished


@pytest.mark.parametrize("clock", ["virtual", "wall"])
@pytest.mark.parametrize("step", ["note", "promise", "start", "keep"])
def test_a_fault_in_one_jobs_event_is_logged_and_fails_that_job_alone(step, clock, caplog):
    def faulty(record, *arguments):
        if record.order.name == "bad":
            raise KeyError("a bug")
        getattr(JobStore, step)(store, record, *arguments)

    setattr(store := JobStore(), step, faulty)
    pool = Pool(2, "goal", store=store, clock=clock)
    bad, *others = pool.play(order("bad", 9, goal=Goal(99)), order("x", 9), order("y", 9, at_s=50))
    assert (bad.state, repr(bad.error), pool.loop.clock.failure) == ("failed", "KeyError('a bug')", None)
    assert [job.result() for job in others] == [list(range(9))] * 2
    assert "internal error in job 0 ('bad')" in caplog.text
    assert "KeyError: 'a bug'" in caplog.text


@pytest.mark.parametrize(("method", "state"), [("size_of", "failed"), ("discard", "done")])
def test_faulty_work_stops_no_other_job(method, state, caplog):
    faulty = order("bad", 3, at_s=2)
    setattr(faulty.work, method, lambda *_: 1 / 0)
    bad, good = Pool(1).play(faulty, order("x", 9))
    assert (bad.state, good.result()) == (state, list(range(9)))
    assert "ZeroDivisionError" in caplog.text


def test_a_fault_that_keeps_jobs_from_ending_stops_the_scheduler_and_can_be_seen():
    class Full(JobStore):
        def start(self, record, time_s):
            raise OSError("disk full")

        def end(self, record, state, time_s, error):
            if error:
                raise error

    clock = WallClock()
    loop = Scheduler(
        [SimulatedWorker(board(), clock)], FairSharePolicy(), clock, Full(), is_long_running=True
    )
    assert loop.clock.failure is None
    loop.submit([order("x")])
    with pytest.raises(OSError, match="disk full") as caught:
        loop.wait_for(None, 60)
    assert loop.clock.failure is caught.value


class Counting(GoalPolicy):
    most = 0

    def decide(self, snapshot, state):
        self.most = max(self.most, len(snapshot.jobs))
        return super().decide(snapshot, state)


def test_a_policy_sees_few_of_a_users_goals_and_the_most_urgent_next():
    policy = Counting()
    lax = (order("x", goal=Goal(1e4), alike=True) for _ in range(200))
    *jobs, urgent, other = Pool(1, policy, is_long_running=True).play(
        *lax, order("x", goal=Goal(30), alike=True), order("x", goal=Goal(30), alike=True, user="vision")
    )
    assert all(job.met for job in [*jobs, urgent, other])
    assert (policy.most, urgent.history[0].reason[:26]) == (65, "its goal is not judged yet")


def test_an_embedded_manager_shows_few_goals_and_an_urgent_one_at_once():
    policy = Counting()
    lax = (order("x", 50, goal=Goal(1e5), alike=True) for _ in range(100))
    jobs = Pool(1, policy).play(*lax, order("x", goal=Goal(5), alike=True, at_s=10))
    assert all(job.promised and job.met for job in jobs)
    assert policy.most == 65


def test_a_verdict_that_waits_comes_when_it_is_asked_for():
    pool = Pool(1, "goal")
    pool.play(order("x", alike=True))
    *_, fine, tight = pool.submit(*(order("x", goal=Goal(s), alike=True) for s in [1e4] * 99 + [0.5]))
    assert fine.history[-1].reason.startswith("its goal is not judged yet")
    assert (fine.promised, tight.promised) == (True, False)
    assert tight.offer.deadline_s > 1


@pytest.mark.parametrize("name", ["goal", "triage"])
def test_goals_out_of_reach_keep_no_others_from_the_policy(name):
    lost = [order("x", 3, goal=Goal(0.5), alike=True) for _ in range(400)]
    jobs = Pool(1, name, is_long_running=True).play(
        *lost, *(order("x", goal=Goal(50), alike=True) for _ in range(20))
    )
    assert all(job.state == "done" for job in jobs)
    assert all(job.met for job in jobs[400:])


def reachable(root):
    """How many references lead on from the root, apart from those of code."""
    seen, stack, count = set(), [root], 0
    while stack:
        item = stack.pop()
        count += 1
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen.add(id(item))
            stack += gc.get_referents(item)
    return count


def test_nothing_grows_with_the_jobs_kernels_and_users_that_have_been(monkeypatch):
    for module, name in [
        (image_builds, "MAX_IMAGES"),
        (image_builds, "MAX_PACKS"),
        (runtime_history, "MAX_PROFILES"),
    ]:
        monkeypatch.setattr(module, name, 4)
    monkeypatch.setattr("dfe.manager.core.clock._STALE_EVENTS", 0)
    monkeypatch.setattr("dfe.schedule.planning.admission.HISTORY_JOBS", 4)
    pool, sizes = Pool(2, "goal", is_long_running=True, clock="wall"), []
    for n in range(300):
        own = {"user": f"u{n}", "needs": Resources(luts=n)}
        (never,) = pool.submit(order("x", at_s=1e7, **own))
        never.cancel()
        small = (order(f"k{n} {k}", 1, 0.01, **own) for k in range(4))
        pool.play(*small, order(f"g{n}", 20, goal=Goal(1e6), user=f"v{n}"))
        for worker in pool.workers:
            worker.log, worker.builds = [], []
        if n % 50 > 45:
            sizes.append(reachable(pool.loop))
    assert min(sizes[-4:]) < max(sizes[:4]) + 100


def test_a_long_history_keeps_its_start_and_its_end():
    def interrupted(max_notes):
        others = (order("y", 2, at_s=30 * n) for n in range(1, 20))
        return Pool(1, store=JobStore(max_notes)).play(order("x", 600), *others)[0]

    whole, cut = interrupted(None), interrupted(8)
    assert cut.history == whole.history[:2] + whole.history[-6:]
    assert cut.reloads == whole.reloads[:2] + whole.reloads[-6:]
