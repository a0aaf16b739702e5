"""Rings of a manager's boards."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfe
from dfe.manager.policies import POLICIES

X = np.arange(4000, dtype=np.int32)


@pytest.fixture(autouse=True)
def only_its_own_threads(monkeypatch):
    """Earlier tests leave the idle threads of pools, and for all a manager knows those hold its leases."""
    everyone = threading.enumerate
    strays = set(everyone()) - {threading.current_thread()}
    monkeypatch.setattr(threading, "enumerate", lambda: [one for one in everyone() if one not in strays])


def boards_of(ring):
    return [int(member.connection.name) for member in ring._chain.members]


def scale(manager, **options):
    return manager.submit("scale", X, scalars={"gain": 2}, chunk=500, **options)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_lease_gets_neighbours_and_jobs_get_the_rest(policy):
    with dfe.Ring("emu", size=2) as alone:
        expected = alone.allreduce([X, X]).cycles
    with dfe.Manager(3, policy=policy) as manager:
        early = scale(manager)
        with manager.lease(boards=2, timeout=60) as ring:
            leased, late = boards_of(ring), scale(manager)
            assert leased[1] == leased[0] + 1
            assert (late.result().data == 2 * X).all()
            assert not set(late.boards) & set(leased)
            result = ring.allreduce([X, X])
            assert (result.cycles, result.data[0].tolist()) == (expected, (2 * X).tolist())
        with pytest.raises(dfe.InputError, match="closed"):
            ring.barrier()
        assert (scale(manager, boards=3).result().data == early.result().data).all()


def test_a_lease_takes_the_time_that_its_boards_worked():
    with dfe.Manager(2) as manager:
        with manager.lease(2, timeout=0) as ring:
            cycles = ring.bcast(X).cycles
        assert manager.reloads == 2
        assert 1 + cycles / 60e6 < manager.now < 1 + 3 * cycles / 60e6


def test_goals_are_judged_by_the_boards_that_are_not_leased():
    with dfe.Manager(1) as manager:
        scale(manager).result()
        with manager.lease():
            jobs = [scale(manager, **goal) for goal in ({"deadline": 0.02}, {"throughput": 1e7}, {})]
            assert [(job.state, job.promised) for job in jobs] == [("queued", False)] * 3
        assert scale(manager, deadline=100, strict=True).promised


def test_a_ring_may_be_handed_to_another_thread():
    with dfe.Manager(1) as manager:
        closer = threading.Timer(0.05, manager.lease().close)
        closer.start()
        manager.lease().close()
        closer.join()


def test_a_ring_that_another_thread_keeps_using_is_waited_for(monkeypatch):
    def use(ring):
        with ring:
            end_s = time.monotonic() + 3
            while time.monotonic() < end_s:
                ring.bcast(X)

    monkeypatch.setattr("dfe.manager.core.lease_deadlock.HANDOVER_S", 1)
    with dfe.Manager(2) as manager, ThreadPoolExecutor(1) as thread:
        used = thread.submit(use, manager.lease(2))
        assert (scale(manager).result().data == 2 * X).all()
        used.result()


def test_threads_that_wait_for_each_others_leases_are_told():
    both_hold_one = threading.Barrier(2)

    def greedy(_):
        with manager.lease():
            both_hold_one.wait(60)
            try:
                manager.lease().close()
            except dfe.InputError as error:
                return str(error)
        return ""

    with dfe.Manager(2) as manager, ThreadPoolExecutor(2) as pool:
        assert sorted("each other" in message for message in pool.map(greedy, range(2))) == [False, True]


def test_a_lease_waits_for_the_boards_of_a_promise():
    with dfe.Manager(1) as manager:
        scale(manager).result()
        job = scale(manager, deadline=100)
        assert job.promised
        with manager.lease():
            assert job.met


@pytest.mark.parametrize("clock", ["virtual", "wall"])
def test_waiting_for_ones_own_lease_ends_beside_another_thread(clock, monkeypatch):
    monkeypatch.setattr("dfe.manager.core.lease_deadlock.HANDOVER_S", 0.2)
    with dfe.Manager(2, clock=clock) as manager, ThreadPoolExecutor(1) as bystander:
        bystander.submit(int).result()
        with manager.lease(1):
            job = scale(manager, boards=2)
            for wait in (job.result, manager.wait, lambda: manager.lease(2)):
                with pytest.raises(dfe.InputError, match="leased to the caller"):
                    wait()
            assert manager.now == 0 or clock == "wall"
            with pytest.raises(TimeoutError, match="2 neighbouring boards"):
                manager.lease(2, timeout=0.05)
        assert (job.result().data == 2 * X).all()


@pytest.mark.parametrize("clock", ["virtual", "wall"])
def test_threads_take_turns(clock):
    def turn(value):
        with manager.lease(2) as ring:
            return ring.allreduce([[value], [1]]).data[0].item()

    with dfe.Manager(3, clock=clock) as manager, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(turn, range(6))) == list(range(1, 7))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boards": 3}, "the pool has only 2"),
        ({"boards": 0}, "from 1"),
        ({"tags": "ecp5"}, "no board has that tag"),
    ],
)
def test_a_lease_that_cannot_be_had_is_refused(options, message):
    with dfe.Manager(2) as manager, pytest.raises(dfe.InputError, match=message):
        manager.lease(**options)
