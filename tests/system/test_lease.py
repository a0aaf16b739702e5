"""Rings of a manager's boards."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfe
from dfe.manager.policies import POLICIES

X = np.arange(4000, dtype=np.int32)


def boards_of(ring):
    return [int(member.engine.name) for member in ring._chain.members]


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
        manager.lease(2).close()
        assert 1 + cycles / 60e6 < manager.now < 1 + 3 * cycles / 60e6


def test_a_lease_waits_for_the_boards_of_a_promise():
    with dfe.Manager(1) as manager:
        scale(manager).result()
        job = scale(manager, deadline=100)
        assert job.promised
        with manager.lease():
            assert job.met


@pytest.mark.parametrize("clock", ["virtual", "wall"])
def test_waiting_for_ones_own_lease_ends(clock):
    with dfe.Manager(2, clock=clock) as manager:
        with manager.lease(1):
            with pytest.raises(TimeoutError, match="2 neighbouring boards"):
                manager.lease(2, timeout=0.05)
            job = scale(manager, boards=2)
            for wait in (job.result, manager.wait, lambda: manager.lease(2)):
                with pytest.raises(dfe.InputError, match="leased to the caller"):
                    wait()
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
    [({"boards": 3}, "there are 2"), ({"boards": 0}, "from 1"), ({"tags": "ecp5"}, "no board has that tag")],
)
def test_a_lease_that_cannot_be_had_is_refused(options, message):
    with dfe.Manager(2) as manager, pytest.raises(dfe.InputError, match=message):
        manager.lease(**options)
