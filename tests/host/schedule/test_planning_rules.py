"""Who gives way, what is reserved and what is admitted, each on a snapshot that is worked out by hand."""

import pytest

from dfe.schedule.planning.admission import ArrivalHistory, leaves_room
from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.planning.long_runs import LongRuns
from dfe.schedule.planning.reservations import MAX_DROPS, reserve
from dfe.schedule.snapshot import BoardView, JobView, Snapshot


def job(number, user, **others):
    return JobView(number, "job", 0, f"kernel of {user}", 1, user=user, least_chunk_s=3600, **others)


def long_runs(users, quota, leased):
    """Board n has had a long run of the n-th user since second n. One more board is idle."""
    jobs = {n: job(n, user, quota=quota, chunks_running=1) for n, user in enumerate(users)}
    boards = [BoardView(n, "emu", job=n, running=n, began_s=n) for n in jobs]
    snapshot = Snapshot(100, (*boards, BoardView(len(jobs), "emu")), jobs, leased=leased)
    return LongRuns(snapshot, 10), boards


@pytest.mark.parametrize(("leased", "surplus"), [(0, set()), (1, {2}), (2, {1, 2}), (4, {0, 1, 2})])
def test_each_leased_board_puts_one_more_of_the_latest_runs_beyond_the_quota(leased, surplus):
    runs, _ = long_runs("aaa", 3, {"a": leased})
    assert runs.surplus == surplus


@pytest.mark.parametrize(("users", "gives_way"), [("aa", True), ("aab", False), ("aaab", True)])
def test_a_run_is_not_dropped_only_for_two_users_to_change_places(users, gives_way):
    runs, boards = long_runs(users, 1, {})
    assert runs.gives_way(boards[1], job(9, "b"), ()) == gives_way


@pytest.mark.parametrize(("boards", "reserved"), [(1, 1), (3, 1), (4, 2), (7, 3)])
def test_reservations_take_half_of_the_boards_at_most_or_just_one(boards, reserved):
    jobs = {n: job(n, "a", chunks_left=1, drops=MAX_DROPS) for n in range(8)}
    allocation = BoardAllocation(Snapshot(0, tuple(BoardView(n, "emu") for n in range(boards)), jobs))
    assert [len(one.boards) for one in reserve(allocation, {}, LaneBookings())] == [1] * reserved


@pytest.mark.parametrize(("every_s", "is_admitted"), [(10, False), (1000, True)])
def test_a_large_job_is_refused_only_if_small_ones_are_due_in_its_window(every_s, is_admitted):
    """Each small job needs the one board for a second. The window of 100 s would see 10 of them, or 0.1."""
    history = ArrivalHistory()
    for n in range(10):
        history = history.after(n * every_s, 1, 1)
    assert leaves_room(LaneBookings(), history.after(10 * every_s, 50, 100), 1) == is_admitted
