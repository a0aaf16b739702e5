"""Hubs, slots and neighbours, on model boards."""

import itertools

import pytest

import dfe
from dfe.manager.core.hub_bandwidth import HubBandwidthModel
from dfe.schedule import (
    POLICIES,
    BoardView,
    ChunkSpeed,
    Goal,
    HubView,
    JobView,
    PackedImage,
    Resources,
    Snapshot,
    consult,
)
from tests.support import workloads
from tests.support.model_pools import Pool, board, order, play

HUBS = [board(hub=HubView(name, 1e6)) for name in "aabb"]


def boards_at(job, time_s):
    return [change.boards for change in job.history if change.time <= time_s][-1]


def test_a_hub_gives_modest_boards_all_they_want_and_divides_the_rest():
    traffic = HubBandwidthModel(100)
    assert [traffic.stretch(name, wanted) for name, wanted in (("a", 10), ("b", 180), ("c", 90))] == [1, 2, 2]
    traffic.leave("b")
    assert traffic.stretch("c", 90) == 1


def test_a_job_gets_no_board_that_it_could_not_feed():
    heavy, light = play(HUBS[:2] * 2, order("heavy", 50, bytes_s=1e6), order("light", 400), policy="goal")
    assert (len(boards_at(heavy, 20)), len(boards_at(light, 20))) == (1, 3)
    assert heavy.finished < 55


def test_heavy_jobs_are_spread_over_the_hubs():
    orders = [order(name, 50, bytes_s=9e5) for name in "xy"]
    x, y, _ = play(HUBS, *orders, order("light", 400), policy="goal")
    assert sorted(number // 2 for job in (x, y) for number in boards_at(job, 20)) == [0, 1]


def test_jobs_heavy_in_io_end_sooner_than_under_a_policy_that_is_blind_to_it():
    blind_s, aware_s = (
        max(job.finished for job in workloads.heavy_io(0, policy))
        for policy in (workloads.BlindToHubs(), "goal")
    )
    assert blind_s > 1.3 * aware_s


def test_a_promise_counts_the_bandwidth_of_the_hub():
    orders = [order(name, 50, bytes_s=8e5, goal=Goal(70)) for name in "xy"]
    assert sorted((job.promised, job.met) for job in play(HUBS[:2], *orders, policy="goal")) == [
        (False, False),
        (True, True),
    ]


def test_small_jobs_with_different_kernels_share_one_load():
    pool = Pool(1, "goal")
    jobs = pool.play(*(order(kernel, 1, 0.01) for kernel in "wxyzwxyz"))
    assert (pool.loop.reloads, max(job.finished for job in jobs)) == (1, pytest.approx(1.02))
    assert jobs[1].history[0].reason == "it shares a board with w"


@pytest.mark.parametrize(
    ("needs", "loads"), [(Resources(luts=3), 2), (Resources(luts=6), 4), (Resources(slots=2), 2)]
)
def test_jobs_share_a_board_only_as_far_as_its_resources_go(needs, loads):
    pool = Pool([board(resources=Resources(10, 0, 0, 4))], "goal")
    pool.play(*(order(kernel, 1, 0.01, needs=needs) for kernel in "wxyz"))
    assert pool.loop.reloads == loads


def test_a_guest_is_not_held_up_by_a_host_that_turns_out_long():
    _, guest = play(1, order("long", 1, 500.0), order("short", 3, 0.01), policy="goal")
    assert guest.finished == pytest.approx(1.03)


@pytest.mark.parametrize(("built", "guests"), [((), ()), ([PackedImage("emu", ("x", "y"))], (1,))])
def test_jobs_are_packed_only_into_an_image_that_is_built(built, guests):
    small = {"chunks_left": 1, "can_share": True, "speeds": {"emu": ChunkSpeed(0.01)}}
    jobs = {n: JobView(n, kernel, 0.0, kernel, 1, **small) for n, kernel in enumerate("xy")}
    boards = (BoardView(0, "emu", reload_s=1.0, resources=Resources(slots=4)),)
    decision, _, _ = consult(POLICIES["goal"](), Snapshot(0.0, boards, jobs, built=frozenset(built)), None)
    assert [(move.job, move.guests) for move in decision.moves] == [(0, guests)]
    assert [wish.guests for wish in decision.wishes] == ([] if built else [(1,)])


def test_many_small_jobs_end_far_sooner_than_under_fifo():
    assert workloads.small_jobs_s(0, "fifo") >= 5 * workloads.small_jobs_s(0, "goal")


def test_a_long_queue_is_shown_to_the_policy_a_part_at_a_time():
    class Watching(POLICIES["fifo"]):
        most = 0

        def decide(self, snapshot, state):
            self.most = max(self.most, len(snapshot.jobs))
            return super().decide(snapshot, state)

    policy = Watching()
    jobs = play(1, *(order("x", 1, 0.01) for _ in range(600)), policy=policy)
    assert policy.most == 256
    assert all(a.finished < b.finished for a, b in itertools.pairwise(jobs))


@pytest.mark.parametrize("policy", POLICIES)
def test_a_job_of_several_boards_gets_neighbours_and_is_not_starved_by_small_ones(policy):
    small = [order(f"s{n}", 1, 5.0, at_s=n) for n in range(150)]
    boards = [board(tags=tags) for tags in ("a", "", "a", "a", "a", "")]
    large, *_ = play(boards, order("large", 9, tags="a", neighbours=3, at_s=8), *small, policy=policy)
    assert {change.boards for change in large.history} == {(2, 3, 4), ()}
    assert large.finished < 70


def test_single_boards_are_taken_from_the_short_runs_of_the_chain():
    boards = [board(tags=tags) for tags in ("", "", "", "a", "")]
    orders = (
        order("middle", 1, 50.0, tags="a"),
        order("single", 1, 50.0, at_s=1),
        order("three", 3, neighbours=3, at_s=2),
    )
    _, single, three = play(boards, *orders, policy="backfill")
    assert (single.boards, three.finished) == ((4,), 4.0)


def test_a_job_of_several_boards_is_promised():
    orders = order("plain", 400), order("gang", 60, neighbours=3, goal=Goal(35), at_s=5)
    _, gang = play(4, *orders, policy="goal")
    assert (gang.promised, gang.met, len(gang.boards)) == (True, True, 3)


def test_a_job_fails_once_no_chain_is_long_enough():
    pool = Pool(3, "goal")
    pool.workers[1].dead_from_s = 3
    (job,) = pool.play(order("gang", 60, neighbours=2))
    with pytest.raises(dfe.BoardError, match="no board is left"):
        job.result()
