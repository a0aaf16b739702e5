"""The index of lanes that `goal` carries from one decision to the next."""

import copy
import random

import pytest

from dfe.schedule.policies.goal import GoalPolicy
from dfe.traces.job import TraceJob
from dfe.traces.trace_simulator import TraceSimulator
from tests.bench.decisions import CURVE, jobs_of, play


class Audited(GoalPolicy):
    lanes = 0

    def decide(self, snapshot, state):
        before = copy.deepcopy(state and state.bookings)
        answer = super().decide(snapshot, state)
        assert (state and state.bookings) == before
        assert super().decide(snapshot, state) == answer
        bookings, by_board = answer[1].bookings, {}
        lanes = sorted((lane for plan in bookings.plans.values() for lane in plan), key=lambda x: x.start_s)
        for lane in lanes:
            by_board[lane.board] = (*by_board.get(lane.board, ()), lane)
        assert bookings.lanes == by_board
        assert bookings.firsts == {board: own[0] for board, own in by_board.items()}
        assert bookings.total_s == pytest.approx(sum(lane.end_s - lane.start_s for lane in lanes))
        self.lanes += len(lanes)
        return answer


@pytest.mark.parametrize("kind", ["chunked", "traced"])
def test_a_decision_leaves_its_state_alone_and_indexes_just_its_plans(kind):
    policy = Audited()
    play(kind, 6, list(enumerate(jobs_of(6, 10, random.Random(0))))[:20], policy)
    assert policy.lanes > 100


def test_trials_that_fail_leave_nothing_booked():
    policy, jobs = Audited(), [TraceJob(str(n), n, 60, CURVE, n + 25) for n in range(12)]
    assert 0 < len(TraceSimulator(6, policy, 1.0).run(jobs).promised) < 12
