"""The order of blocks in `alltoall`, `scatter` and `gather`: right between any ends, and near the bound."""

import numpy as np
import pytest

import dfe
from dfe.protocol.collective import TABLE_WORDS
from dfe.protocol.registers import MAX_COUNT
from dfe.ring import block_schedule, step_tables
from dfe.ring.block_exchange import BlockExchange
from dfe.ring.block_schedule import RankOrder
from dfe.transport import NeighbourLink
from tests.support.collective_oracle import assert_same
from tests.support.collective_timing import busiest_link_words, errors, in_order, rank_order_bound_words

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ring():
    with dfe.Ring("emu", size=4) as ring:
        yield ring


def random_blocks(counts, rng, dtype=np.int32):
    return [[rng.integers(0, 1 << 30, count).astype(dtype) for count in row] for row in counts]


@pytest.mark.parametrize("size", range(3, 17))
def test_long_blocks_are_scheduled_near_the_bound_of_the_busiest_link(size, rng):
    link = NeighbourLink()
    for words in (np.full((size, size), 8192), rng.integers(0, 16384, (size, size))):
        pieces = BlockExchange.planned(words.tolist(), RankOrder(), link).pieces
        assert 1 <= block_schedule.cycles(size, pieces, link) / busiest_link_words(words) <= 1.15


@pytest.mark.parametrize("size", range(3, 17))
def test_rank_order_is_scheduled_as_well_as_it_can_be_without_memory(size):
    """No two eastward blocks can then overlap. With memory, the middle link would still wait at both ends."""
    words, ranks, link = np.full((size, size), 65536), frozenset(range(size)), NeighbourLink()
    pieces = BlockExchange.planned(words.tolist(), RankOrder(ranks, ranks), link).pieces
    blocks = block_schedule.cycles(size, pieces, link) / 65536
    assert blocks == pytest.approx(size * (size - 1) // 2 + 2, rel=0.01)
    assert rank_order_bound_words(words) == 65536 * (size**2 // 4 + size)


@pytest.mark.parametrize("size", [3, 4, 7])
def test_the_rtl_comes_as_near(size, rng):
    for counts in (np.full((size, size), 4096), rng.integers(2048, 6144, (size, size))):
        blocks = random_blocks(counts, rng)
        with dfe.Ring("emu", size=size) as ring:
            result = ring.alltoallv([np.concatenate(row) for row in blocks], counts)
        assert_same(result.data, [np.concatenate(column) for column in zip(*blocks, strict=True)])
        assert result.cycles <= 1.15 * busiest_link_words(counts)


@pytest.mark.parametrize("then", [None, "loopback"])
@pytest.mark.parametrize("staged", [(), (1, 3), (0, 1, 2, 3)])
def test_hosts_and_kernels_alike_see_rank_order(ring, rng, staged, then):
    counts = rng.integers(1, 1500, (4, 4)) * (rng.random((4, 4)) < 0.8) + np.eye(4, dtype=int)
    blocks = random_blocks(counts, rng)
    buffers = [np.concatenate(row) for row in blocks]
    for rank in staged:
        buffers[rank] = ring.stage(rank, "loopback", buffers[rank], count=len(buffers[rank]))
    result = ring.alltoallv(buffers, counts, then=then, stall=0.1)
    assert_same(result.data, [np.concatenate(column) for column in zip(*blocks, strict=True)])


def test_a_block_may_be_cut_within_an_element(ring, rng):
    counts = rng.integers(0, 999, (4, 4))
    blocks = random_blocks(counts, rng, np.complex128)
    result = ring.alltoallv([np.concatenate(row) for row in blocks], counts)
    assert_same(result.data, [np.concatenate(column) for column in zip(*blocks, strict=True)])


def test_kernels_that_follow_the_rings_order_come_near_the_bound(ring, rng):
    counts = np.full((4, 4), 4096)
    order = ring.block_order(4096)
    sent, expected = in_order(random_blocks(counts, rng), order)
    stages = [ring.stage(rank, "loopback", own, count=len(own)) for rank, own in enumerate(sent)]
    result = ring.alltoall(stages, order=order, then="loopback")
    assert_same(result.data, expected)
    assert result.cycles <= 1.15 * busiest_link_words(counts)


def test_any_order_is_right(ring, rng):
    counts = rng.integers(0, 300, (4, 4)) * rng.integers(0, 2, (4, 4))
    order = rng.permutation(ring.block_order(counts))
    sent, expected = in_order(random_blocks(counts, rng), order)
    assert_same(ring.alltoallv(sent, counts, order=order, stall=0.3).data, expected)


@pytest.mark.parametrize("order", [5, [], [(0, 0)] * 16, "text", [(0, "a"), (0, 1)], [np.eye(2)] * 16])
def test_an_order_that_lacks_a_block_is_refused(ring, order):
    with pytest.raises(dfe.InputError, match=r"each \(source, dest\) of 4 ranks once"):
        ring.alltoall(np.zeros((4, 4), np.int32), order=order)


@pytest.mark.parametrize("words", [-1, 1.5, [1, 2, 3, 4], [[1] * 4] * 3])
def test_an_order_needs_whole_lengths(ring, words):
    with pytest.raises(dfe.InputError, match="count"):
        ring.block_order(words)


@pytest.mark.parametrize("size", [4, 7, 11, 16])
def test_the_largest_exchange_fits_the_tables(size, rng):
    lopsided = rng.integers(3000, 9000, (size, size))
    lopsided[0, -1] += MAX_COUNT - lopsided.sum()
    for words in (lopsided, rng.integers(0, MAX_COUNT // size**2, (size, size))):
        for moves in BlockExchange.planned(words.tolist(), RankOrder(), NeighbourLink()).program:
            tables = step_tables.tables(moves)
            assert max(map(len, tables.values())) <= TABLE_WORDS


def test_the_model_is_within_5_percent_of_the_rtl(rng):
    assert max(error for size in (2, 5) for _, error in errors(size, rng, 4096)) <= 0.05


def test_the_model_holds_for_a_few_words_on_a_narrow_link():
    with dfe.Ring("emu", size=5, link_bits=4) as ring:
        for name in ("reduce", "gather"):
            for length in (1, 2, 3):
                cycles = getattr(ring, name)(np.zeros((5, length), np.int32)).cycles
                assert ring.predict(name, length) == pytest.approx(cycles, rel=0.03)


def test_blocks_in_pieces_take_turns(ring, rng):
    counts = rng.integers(0, 900, (4, 4))
    blocks, order = random_blocks(counts, rng), ring.block_order(counts, piece_words=200)
    turns = [
        in_order([[block[start : start + 200] for block in row] for row in blocks], order)
        for start in range(0, 900, 200)
    ]
    sent, expected = (list(map(np.concatenate, zip(*end, strict=True))) for end in zip(*turns, strict=True))
    assert_same(ring.alltoallv(sent, counts, order=order, piece_words=200, stall=0.2).data, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"piece_words": 0}, "piece_words must be from 1"),
        ({"piece_words": 1}, "Raise piece_words"),
        ({"piece_words": 10}, "Raise piece_words"),
        ({"piece_words": 10, "order": None}, "needs an order"),
    ],
)
def test_pieces_that_a_unit_cannot_make_are_refused(ring, options, message):
    with pytest.raises(dfe.InputError, match=message):
        ring.alltoall(np.zeros((4, 4000), np.int32), **{"order": ring.block_order(1000), **options})


def test_allgather_is_the_same_between_hosts_and_with_kernels(ring, rng):
    x = rng.integers(0, 99, (4, 2000), np.int32)
    hosts = ring.allgather(x)
    assert hosts.cycles < 1.15 * 3 * 2000
    mixed = [ring.stage(0, "loopback", x[0], count=2000), *x[1:]]
    for result in (hosts, ring.allgather(mixed), ring.allgather(x, then="loopback")):
        assert_same(result.data, [x.ravel()] * 4)
