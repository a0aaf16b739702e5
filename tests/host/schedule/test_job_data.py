"""Policies prefer a board that has a job's data, and count its transfer to one that has not."""

import pytest

from dfe.manager.policies import find_policy
from dfe.schedule import BoardView, ChunkSpeed, Goal, JobView, Snapshot


def decide(policy, holders, deadline_s=None, boards=3):
    """One chunk of a second, whose data takes ten to send. Every board has its kernel."""
    views = tuple(
        BoardView(
            n, "emu", reload_s=1.0, kernels=("k",), data_of=frozenset([7] * (n in holders)), byte_s=1e-6
        )
        for n in range(boards)
    )
    goal = {"goal": Goal(deadline_s), "due_s": deadline_s} if deadline_s else {}
    speeds = {"emu": ChunkSpeed(1.0)}
    job = JobView(7, "job", 0.0, "k", 1, chunks_left=1, chunk_size=1, data_bytes=1e7, speeds=speeds, **goal)
    return find_policy(policy).decide(Snapshot(0.0, views, {7: job}), None)[0]


@pytest.mark.parametrize("policy", ["goal", "fair", "fifo", "edf"])
@pytest.mark.parametrize("holder", [0, 1, 2])
def test_a_job_goes_to_the_board_that_has_its_data(policy, holder):
    (move,) = decide(policy, [holder]).moves
    assert (move.board, move.job) == (holder, 7)


@pytest.mark.parametrize(
    ("holders", "deadline_s", "promised"), [([1], 5, True), ([], 5, False), ([], 30, True)]
)
def test_a_promise_counts_the_transfer(holders, deadline_s, promised):
    decision = decide("goal", holders, deadline_s)
    assert [verdict.promised for verdict in decision.verdicts] == [promised]
