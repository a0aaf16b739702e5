"""Short collectives: as fast as plain cards, by cut-through units, two-sided folds and direct blocks."""

import numpy as np
import pytest

import dfe
from dfe.ring import reply_timer, step_tables
from dfe.ring.direct_blocks import MAX_DIRECT_WORDS, DirectBlock, direct_blocks
from tests.bench.delivery import delivered
from tests.bench.plain import Network
from tests.support.collective_oracle import assert_same
from tests.support.collective_timing import NAMES


@pytest.fixture(scope="module")
def ring():
    with dfe.Ring("emu", size=4) as ring:
        yield ring


@pytest.mark.parametrize("name", NAMES)
def test_256_words_take_little_longer_than_between_ideal_hosts(ring, rng, name):
    x = rng.integers(0, 1000, (4, 256), np.int32)
    given = [] if name == "barrier" else [x[0] if name in ("send", "bcast", "scatter") else x]
    ours = delivered(lambda: getattr(ring, name)(*given, *(0, 3) * (name == "send")) or ring.recv(0, 3))
    theirs = getattr(Network(4), name)(*given)
    assert_same(ours.data, theirs.data)
    assert theirs.cycles / ours.cycles >= 0.95


@pytest.mark.parametrize("root", range(4))
def test_only_a_float_sum_crosses_the_chain_twice(ring, root):
    terms = np.float32([[1e8, 1.0, 0.0], [1.0, 1.0, -0.0], [-1e8, 1e8, 0.0], [1.0, -1e8, np.nan]])
    summed, least = (ring.reduce(terms, op, root) for op in ("sum", "min"))
    assert_same(summed.data[root], np.float32([1.0, 0.0, np.nan]))
    assert_same(least.data[root], np.float32([-1e8, -1e8, np.nan]))
    assert summed.cycles // 76 == 6 - root
    assert least.cycles // 76 == max(root, 3 - root)


@pytest.mark.parametrize("staged", [(), (2,), (0, 1, 2, 3)])
def test_each_rank_gets_its_own_part_in_whatever_order_they_are_made(ring, rng, staged):
    x, counts = rng.integers(0, 1000, (4, 700), np.int32), [100, 0, 350, 250]
    buffers = [ring.stage(r, "loopback", x[r], count=700) if r in staged else x[r] for r in range(4)]
    expected = np.split(x.sum(axis=0, dtype=np.int32), np.cumsum(counts)[:-1])
    assert_same(ring.reduce_scatter(buffers, counts=counts).data, expected)


def test_a_programs_blocks_are_followed_to_their_hosts():
    program = step_tables.exchange(4, [(1, 3, 5), (1, 0, 2), (1, 2, 7), (3, 1, 4), (1, 3, 1)])
    assert sorted(direct_blocks(program)) == [
        DirectBlock(1, 0, 5, 2),
        DirectBlock(1, 2, 7, 7),
        DirectBlock(1, 3, 0, 5),
        DirectBlock(1, 3, 14, 1),
        DirectBlock(3, 1, 0, 4),
    ]


@pytest.mark.parametrize(
    "program",
    [
        step_tables.send(3, 0, 2, MAX_DIRECT_WORDS + 1),
        step_tables.send(3, 1, 1, 5),
        step_tables.exchange(3, [(0, 1, 5), (2, 1, 5)]),
        step_tables.bcast(3, 0, 5),
        step_tables.reduce(2, [([0], 5)], 0),
    ],
)
def test_blocks_that_need_the_units_are_not_direct(program):
    assert direct_blocks(program) == []


@pytest.mark.parametrize("words", [1, 257, MAX_DIRECT_WORDS, MAX_DIRECT_WORDS + 1])
def test_a_message_is_the_same_with_and_without_the_units(ring, words):
    x = np.arange(words, dtype=np.int32)
    for options in ({}, {"stall": 0.1}, {"then": "loopback"}):
        ring.send(x, 3, 0)
        assert_same(ring.recv(3, 0, **options).data, [x, x[:0], x[:0], x[:0]])


@pytest.mark.parametrize("lacking", [0, 2])
def test_a_reduction_that_lacks_a_term_holds_up_no_link(ring, monkeypatch, lacking):
    """A packet that waited for the missing words would keep the root from answering its host."""
    monkeypatch.setattr(reply_timer, "MAX_WAIT_S", 0.001)
    x = np.arange(600, dtype=np.int32)
    buffers = [ring.stage(r, "loopback", x[:300], count=600) if r == lacking else x for r in range(4)]
    with pytest.raises(dfe.RunError, match=f"board {lacking}, slot 0"):
        ring.reduce(buffers, root=2)
    assert_same(ring.reduce([x] * 4, root=2).data[2], 4 * x)
