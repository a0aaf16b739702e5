"""Images are built in the background. On these models a build takes 5 s, and 500 s for a `slow` kernel."""

import pytest

import dfe
from dfe.manager.core import image_builds
from dfe.schedule import POLICIES, Goal
from tests.support.model_pools import Pool, board, order


def mixed(policy="goal"):
    """Board 0 builds in 5 s, and board 1 in 50 s."""
    pool = Pool([board(), board(target="fpga", tags="f")], policy, clock="wall")
    pool.workers[1].build_s = 50
    return pool


@pytest.mark.parametrize("policy", POLICIES)
def test_a_slow_build_holds_up_no_board_and_no_other_build(policy):
    slow, quick, again = Pool(1, policy, clock="wall").play(order("slow"), order("x"), order("x", at_s=20))
    assert (quick.finished, again.finished, slow.reloads) == (7, 21, [(500, 0, 501)])
    assert slow.history[0] == (0, (), "it waits for its image to be built")
    assert not any("image" in change.reason for change in again.history)


def test_in_virtual_time_nothing_is_built():
    pool = Pool(1)
    assert (pool.play(order("slow"))[0].finished, pool.workers[0].builds) == (2, [])


@pytest.mark.parametrize("policy", ["goal", "triage", "edf", "fair"])
@pytest.mark.parametrize("goal", [None, Goal(160)])
def test_a_job_starts_on_the_boards_whose_image_comes_first(policy, goal):
    (job,) = mixed(policy).play(order("x", 200, goal=goal))
    assert job.reloads == [(5, 0, 6), (50, 1, 51)]


def test_a_policy_that_ignores_builds_makes_no_board_wait_in_a_load():
    class All:
        def decide(self, snapshot, state):
            return dfe.Decision([dfe.Move(b.id, 0, "mine") for b in snapshot.boards]), None, None

    (job,) = mixed(All()).play(order("x", 200))
    assert job.reloads == [(5, 0, 6), (50, 1, 51)]


def test_only_images_for_boards_that_suit_the_job_are_built_and_each_once():
    pool = mixed()
    pool.play(order("x", tags="f"), order("x", tags="f"))
    assert [worker.builds for worker in pool.workers] == [[], [(0, "x")]]


def test_two_are_built_at_a_time_and_no_user_waits_for_anothers():
    pool = Pool(1, clock="wall")
    pool.play(*(order(kernel, 5, user="dsp") for kernel in "abcd"), order("z", 5, user="vision"))
    singles = [build for build in pool.workers[0].builds if "+" not in build[1]]
    assert singles == [(0, "a"), (0, "b"), (0, "z"), (5, "c"), (5, "d")]


def test_a_build_whose_jobs_are_cancelled_is_not_begun():
    pool = Pool(1, clock="wall")
    for job in pool.submit(*map(order, "abc")):
        job.cancel()
    (job,) = pool.play(order("a", at_s=100))
    assert (pool.workers[0].builds, job.finished) == ([(100, "a")], 107)


@pytest.mark.parametrize(("cancelled", "begun_s"), [(1, [0]), (2, [0, 5])])
def test_a_build_is_stopped_with_its_last_job_and_begins_again_for_a_later_one(cancelled, begun_s):
    pool = Pool(1, clock="wall")
    jobs = pool.submit(order("x"), order("x"))
    pool.loop.advance(1, 120)
    for job in jobs[:cancelled]:
        job.cancel()
    (later,) = pool.play(order("x", at_s=2))
    assert (later.state, [time_s for time_s, _ in pool.workers[0].builds]) == ("done", begun_s)


@pytest.mark.parametrize(("is_forgotten", "builds"), [(False, 1), (True, 2)])
def test_a_build_outlasts_a_job_that_is_done_elsewhere_but_not_its_kernel(is_forgotten, builds):
    pool = mixed()
    assert pool.play(order("x"))[0].finished == 7
    if is_forgotten:
        pool.loop.forget_images("x")
    pool.play(order("x", tags="f", at_s=100))
    assert len(pool.workers[1].builds) == builds


def test_a_failed_build_fails_its_jobs_and_is_tried_again_for_the_next():
    pool = Pool(1, clock="wall")
    pool.workers[0].unbuildable = ["x"]
    jobs = pool.play(order("x"), order("x"))
    assert [(str(job.error), job.reloads) for job in jobs] == [("it does not fit", [])] * 2
    pool.workers[0].unbuildable = []
    assert pool.play(order("x"))[0].state == "done"


def test_a_kernel_that_does_not_fit_one_kind_of_board_runs_on_the_others():
    pool = mixed()
    pool.workers[1].unbuildable = ["x"]
    first, second = pool.play(order("x", 100), order("x", 100, at_s=200))
    assert (first.boards, second.boards, pool.workers[1].builds) == ((0,), (0,), [(0, "x")])
    assert (50, (0,), "its image for fpga at 1 MHz cannot be built: it does not fit") in first.history


def test_images_that_are_long_unused_are_forgotten(monkeypatch):
    monkeypatch.setattr(image_builds, "MAX_IMAGES", 2)
    pool = Pool(1, clock="wall")
    pool.play(*(order(kernel, at_s=20 * n) for n, kernel in enumerate("abacab")))
    assert [label for _, label in pool.workers[0].builds] == list("abcb")


def test_jobs_share_a_board_only_by_an_image_that_is_built():
    class Packs:
        def decide(self, snapshot, state):
            host, *guests = snapshot.jobs
            return dfe.Decision([dfe.Move(0, host, "mine", guests)]), None, None

    x, y = Pool(1, Packs(), clock="wall").play(order("x"), order("y"))
    assert (x.reloads, y.reloads) == ([(5, 0, 6)], [(7, 0, 8)])
