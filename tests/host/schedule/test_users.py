"""Fair shares and quotas among users, on models of boards. A turn is 10 s."""

from collections import Counter

import pytest

from dfe.schedule import Goal, Resources
from tests.support.model_pools import Pool, board, order, was_promised

sharing = pytest.mark.parametrize("policy", ["goal", "triage", "edf", "fair"])
with_goals = pytest.mark.parametrize("policy", ["goal", "triage", "edf"])


def boards_of(pool, jobs, until_s):
    """Each user's mean number of boards at work."""
    pool.loop.advance(until_s, 120)
    used = Counter()
    for job in jobs:
        used[job._record.order.user] += job._record.board_s / until_s
    return dict(used)


@sharing
def test_a_user_with_one_job_gets_as_much_as_one_with_a_hundred(policy):
    pool = Pool([board(resources=Resources(slots=1))] * 4, policy)
    jobs = pool.submit(
        *(order(f"k{n}", 500, user="dsp") for n in range(100)), order("x", 5000, user="vision")
    )
    assert boards_of(pool, jobs, 300) == {
        "dsp": pytest.approx(2 * 10 / 11, abs=0.02),
        "vision": pytest.approx(2, abs=0.02),
    }


@sharing
@pytest.mark.parametrize(("boards", "users"), [(4, 3), (4, 5), (2, 7), (1, 2)])
def test_users_take_turns_with_the_boards_that_do_not_go_round(policy, boards, users):
    pool = Pool(boards, policy)
    jobs = pool.submit(*(order(f"k{u}", 5000, user=str(u)) for u in range(users) for _ in range(1 + 3 * u)))
    used = boards_of(pool, jobs, 700).values()
    assert sum(used) > 0.88 * boards
    assert max(used) < 1.15 * min(used)


@pytest.mark.slow
@sharing
@pytest.mark.parametrize(("boards", "users"), [(4, 1), (1, 1), (2, 5)])
@pytest.mark.parametrize("kernel", ["k0", "other"])
def test_backlogs_of_tiny_jobs_delay_another_user_by_a_turn_at_most(policy, boards, users, kernel):
    pool = Pool(boards, policy)
    tiny = [order(f"k{n % users}", 1, 0.25, user=str(n % users), alike=True) for n in range(5000)]
    *_, job = pool.submit(*tiny, order(kernel, 1, 0.25, user="late", at_s=12.5))
    job.result()
    assert job.finished - job.arrived < 10 + 2
    assert pool.loop.reloads <= 4 * boards


@sharing
def test_a_users_own_jobs_take_turns_on_its_share(policy):
    pool = Pool([board(resources=Resources(slots=1))] * 2, policy)
    x, y, _ = pool.submit(
        order("x", 900, user="dsp"), order("y", 900, user="dsp"), order("z", 900, user="vision")
    )
    pool.loop.advance(600, 120)
    assert (x.progress, y.progress) == pytest.approx((0.3, 0.3), abs=0.02)


@sharing
def test_no_board_idles_for_fairness(policy):
    one, many = Pool(4, policy).play(order("x", 1, 100.0, user="dsp"), order("y", 300, user="vision"))
    assert (one.finished, many.finished) == (101, 101)


@sharing
def test_a_job_of_all_boards_gets_its_turn_among_users(policy):
    pool = Pool(4, policy)
    *_, gang = pool.submit(
        order("x", 9000, user="a"), order("y", 9000, user="b"), order("g", 8, user="c", neighbours=4)
    )
    assert gang.result() == list(range(8))
    assert gang.finished < 20


@with_goals
@pytest.mark.parametrize(("quota", "others"), [(None, 0), (2, 1), (1, 1.5), (0, 2)])
def test_goals_go_first_only_within_their_users_quota(policy, quota, others):
    pool = Pool(4, policy)
    urgent = [order(f"k{n}", 400, goal=Goal(440), user="dsp", quota=quota) for n in range(4)]
    jobs = pool.submit(*urgent, order("x", 9000, user="vision"))
    assert boards_of(pool, jobs, 100)["vision"] == pytest.approx(others, abs=0.3 if quota is None else 0.2)


@pytest.mark.parametrize("neighbours", [None, 3])
@pytest.mark.parametrize("goal", [Goal(130), Goal(throughput=2.2)])
def test_a_goal_beyond_the_quota_is_not_promised_and_is_told_why(goal, neighbours):
    for quota, is_promised in {2: False, 3: True}.items():
        (job,) = Pool(4, "goal").play(order("x", 300, goal=goal, quota=quota, neighbours=neighbours))
        assert (was_promised(job), job.met) == (is_promised, True)
        assert any("quota of 2 boards" in change.reason for change in job.history) != is_promised


def test_a_quota_counts_all_of_a_users_promises_and_nobody_elses():
    def goal(user, deadline_s):
        return order(f"{user}{deadline_s}", 100, goal=Goal(deadline_s), user=user, quota=1)

    jobs = Pool(4, "goal").play(goal("dsp", 130), goal("dsp", 131), goal("dsp", 300), goal("vision", 130))
    assert [was_promised(job) for job in jobs[2:]] == [True, True]
    assert sum(job.history[1].reason.startswith("promised") for job in jobs[:2]) == 1
    assert all(job.met for job in jobs if was_promised(job))


@sharing
def test_a_board_is_loaded_whenever_its_user_changes_and_never_has_two(policy):
    pool, users = Pool([board(resources=Resources(slots=4))], policy), "aabbab"
    for user in users:
        pool.play(order("same", user=user))
    assert pool.loop.reloads == 4
    jobs = pool.play(*(order(f"k{n % 3}", 1, 0.01, user=users[n % 5], alike=True) for n in range(30)))
    spans = [(job.started, job.finished, job._record.order.user) for job in jobs]
    for start_s, _, user in spans:
        others = [span for span in spans if span[2] != user and span[0] <= start_s]
        assert all(end_s + pool.workers[0].spec.reload_s <= start_s + 1e-6 for _, end_s, _ in others)


def test_a_promise_counts_the_load_that_a_change_of_user_costs():
    def is_promised(user):
        pool = Pool([board(reload_s=20)], "goal")
        pool.play(order("same", 3, user="dsp", alike=True))
        return was_promised(*pool.play(order("same", 3, goal=Goal(10), user=user, alike=True)))

    assert (is_promised("dsp"), is_promised("vision")) == (True, False)
