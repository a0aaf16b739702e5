"""Policy `goal` on seeded mixes with a hub, slots, quotas and new kernels. Nothing fails or slows down."""

import random

import pytest

from dfe.schedule import Goal, HubView
from tests.support.model_pools import CLOCK_HZ, board, order, play, was_promised

FEATURES = ("kinds", "hub", "tags", "users", "neighbours", "rates", "alike")


def mix(seed, is_on_hub):
    rng = random.Random(seed)
    size = rng.choice([1, 2, 3, 5, 7])
    has = {feature for feature in FEATURES if rng.random() < 0.35}
    if is_on_hub:
        has, size = has | {"hub"}, rng.choice([3, 5, 7])
    boards = [
        board(
            "a" if "tags" in has and (number == 0 or rng.random() < 0.5) else "",
            CLOCK_HZ * (rng.choice([1, 0.5, 2]) if "kinds" in has else 1),
            reload_s=rng.choice([0.1, 1, 3]) if "kinds" in has else 1,
            hub=HubView("usb", 1e6) if "hub" in has and rng.random() < 0.7 else None,
        )
        for number in range(size)
    ]
    if "kinds" in has:
        rng.random()
    kernels = [(f"k{n}", rng.choice([0.05, 0.3, 1, 4]), rng.choice([0, 2e5, 6e5])) for n in range(4)]
    orders, at_s = [], 0
    for _ in range(rng.choice([3, 8, 20])):
        at_s += rng.choice([0, rng.expovariate(1 / 8)])
        (kernel, chunk_s, bytes_s), chunks = kernels[rng.randrange(4)], rng.choice([1, 2, 3, 7, 20, 50])
        allowed_s = 1 + chunks * chunk_s * rng.choice([rng.uniform(0.3, 1.3), rng.uniform(1, 5)])
        deadline = Goal(allowed_s := allowed_s + rng.choice([0, 3]))
        rate = Goal(throughput=chunks / allowed_s) if "rates" in has else deadline
        options = {"goal": rng.choice([None, deadline, deadline, rate]), "at_s": at_s}
        if "users" in has:
            options["user"], options["quota"] = rng.choice([("x", 1), ("y", 2), ("z", None)])
        if "neighbours" in has and rng.random() < 0.25:
            options["neighbours"] = rng.randint(1, size)
        elif "tags" in has and rng.random() < 0.4:
            options["tags"] = "a"
        orders.append(order(kernel, chunks, chunk_s, bytes_s=bytes_s, alike="alike" in has, **options))
    return boards, orders


@pytest.mark.parametrize(
    ("seed", "is_on_hub"),
    [
        pytest.param(561, False, id="its chunk in hand is held up by the hub"),
        pytest.param(209, False, id="promised chunks outside any lane fill the hub"),
        pytest.param(1143, True, id="new kernels fill the hub"),
        pytest.param(1424, True, id="new kernels fill the only hub"),
        pytest.param(1367, True, id="a later lane's board holds its kernel already"),
        pytest.param(1062, True, id="a slow board has a free slot"),
        pytest.param(1835, True, id="a plan is moved onto the chunk of a job that is being promised"),
        pytest.param(2306, True, id="a new kernel's chunks overfill the hub when its speed is learned"),
        pytest.param(2382, True, id="a guest would share its link"),
        pytest.param(10012, True, id="a job of several boards leaves some unloaded"),
        pytest.param(10100, True, id="the promised chunk before it is held up by the hub"),
        pytest.param(10164, True, id="a new kernel holds up its chunk in hand"),
        pytest.param(20186, True, id="a board is still loading for a job that has lost it"),
        pytest.param(20523, True, id="another promised job's spare boards overfill the hub"),
        pytest.param(22673, True, id="the only board within its quota is reserved"),
        pytest.param(24022, True, id="two jobs of several boards are dropped again and again"),
    ],
)
def test_no_promise_breaks_when(seed, is_on_hub):
    boards, orders = mix(seed, is_on_hub)
    promised = [job for job in play(boards, *orders, policy="goal") if was_promised(job)]
    assert promised
    assert all(job.met and job.promised for job in promised)


def test_a_chunk_that_a_hub_has_held_up_beyond_its_estimate_is_no_ground_for_a_promise():
    boards, orders = mix(21157, True)
    assert all(job.met for job in play(boards, *orders, policy="goal") if was_promised(job))
