"""Blocks that pass through board memory, so that kernels in rank order do not hold up the links."""

from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.ring import block_schedule
from dfe.ring.block_exchange import BlockExchange
from dfe.ring.block_schedule import RankOrder
from dfe.ring.reorder_schedule import faster_schedule
from dfe.ring.reordering import ReorderStage
from dfe.ring.stage import with_writers
from dfe.transport import NeighbourLink
from tests.support.collective_oracle import assert_same
from tests.support.collective_timing import rank_order_bound_words, reordered_error

pytestmark = pytest.mark.slow

SIZE = 8
ALL = frozenset(range(SIZE))
EQUAL = np.full((SIZE, SIZE), 1024)


@pytest.fixture(scope="module")
def ring():
    with dfe.Ring("emu", size=SIZE) as ring:
        yield ring


def exchanged(ring, rng, counts, staged=ALL, then="loopback", **options):
    """The result, once its data is checked."""
    blocks = [[rng.integers(0, 1 << 30, count, np.int32) for count in row] for row in counts]
    buffers = [np.concatenate(row) for row in blocks]
    for rank in staged:
        buffers[rank] = ring.stage(rank, "loopback", buffers[rank], count=len(buffers[rank]))
    result = ring.alltoallv(buffers, counts, then=then, **options)
    assert_same(result.data, [np.concatenate(column) for column in zip(*blocks, strict=True)])
    assert not result.warnings
    return result


def planned(counts, sources=ALL, dests=ALL):
    return BlockExchange.planned(counts.tolist(), RankOrder(sources, dests), NeighbourLink())


def cycles_without_memory(exchange):
    return block_schedule.cycles(len(exchange.words), exchange.pieces, NeighbourLink())


class NotRunError(Exception):
    pass


def reorder_stages(monkeypatch, ring, buffers, **options):
    """How many an `alltoall` would run. No image is built."""

    def stop(stages, _):
        raise NotRunError(sum(isinstance(stage, ReorderStage) for stage in with_writers(stages)))

    monkeypatch.setattr(ring, "_execute", stop)
    with pytest.raises(NotRunError) as stopped:
        ring.alltoall(buffers, **options)
    return stopped.value.args[0]


def loopbacks(ring, words=8 * 1024):
    return [ring.stage(rank, "loopback", np.zeros(words, np.int32), count=words) for rank in range(ring.size)]


@pytest.mark.parametrize("is_even", [True, False])
def test_memory_is_faster_by_what_the_model_says(ring, rng, is_even):
    counts = EQUAL if is_even else np.random.default_rng(8).integers(0, 2048, (SIZE, SIZE))
    result = exchanged(ring, rng, counts)
    assert rank_order_bound_words(counts) < result.cycles < 0.9 * cycles_without_memory(planned(counts))
    assert reordered_error(counts, result.cycles) < 0.05
    assert [str(stage).split()[0] for stage in result.stages] == ["loopback"] * 2 * SIZE


@pytest.mark.parametrize(("staged", "then"), [(ALL, None), ((), "loopback"), ((0, 2, 3, 7), "loopback")])
def test_memory_serves_kernels_at_some_ends_only(ring, rng, staged, then):
    result = exchanged(ring, rng, 2 * EQUAL, staged, then)
    exchange = planned(2 * EQUAL, frozenset(staged), ALL if then else frozenset())
    assert result.cycles < 0.95 * cycles_without_memory(exchange)


@pytest.mark.parametrize("stall", [0, 0.3])
def test_blocks_of_any_length_keep_their_places(ring, rng, stall):
    """Rank 2 sends nothing and rank 5 gets nothing. Other lengths lie around those of a burst."""
    counts = np.random.default_rng(3).choice([0, 1, 255, 256, 257, 1500, 2500, 3001], (SIZE, SIZE))
    counts[2] = counts[:, 5] = 0
    assert faster_schedule(planned(counts, ALL - {2}), NeighbourLink())
    result = exchanged(ring, rng, counts, ALL - {2}, stall=stall)
    assert exchanged(ring, rng, counts, ALL - {2}, stall=stall).cycles == result.cycles


def test_a_wide_sender_and_a_receiver_with_no_handshake_see_no_difference(ring, rng):
    """The sender's stream has several frames, and the running sum would show any gap."""
    x = rng.integers(0, 1000, (SIZE, 8192), np.uint32)
    stages = [ring.stage(rank, "loopback", x[rank], count=8192) for rank in range(SIZE)]
    stages[3] = ring.stage(3, "loopback", x[3].reshape(8, -1), parameters={"WIDTH": 128}, lanes=4, count=2048)
    ports = {"in": {"data": ["x"]}, "out": {"data": ["y"], "latency": 1}}
    free_sum = dfe.Kernel(Path(__file__).with_name("kernels") / "gapless.sv", top="free_sum", ports=ports)
    result = ring.alltoall(stages, then=lambda r, got: ring.stage(r, free_sum if r == 3 else "loopback", got))
    expected = [part.ravel() for part in np.split(x, SIZE, axis=1)]
    expected[3] = expected[3].cumsum(dtype=np.uint32)
    assert_same(result.data, expected)
    assert result.cycles < 0.9 * cycles_without_memory(planned(EQUAL))


def test_buffers_in_the_same_memory_keep_their_values(ring, rng):
    """The second time there is no load, so only the board has what was written."""
    for _ in range(2):
        values = rng.integers(0, 1 << 30, 30_000, np.int32)
        with ring.board(3) as board:
            given, freed, written = board.buffer(values), board.buffer(values), board.buffer(0 * values)
            board.run("loopback", given, output=written)
            freed.free()
            assert exchanged(ring, rng, EQUAL).cycles < 0.9 * cycles_without_memory(planned(EQUAL))
            assert_same([given.read(), written.read()], [values, values])


def test_a_kernel_that_gives_too_little_is_named(ring):
    stages = loopbacks(ring)
    stages[6] = ring.stage(6, "loopback", np.zeros(5000, np.int32), count=8 * 1024)
    with pytest.raises(dfe.RunError, match=r"loopback is short of its count.*board 6"):
        ring.alltoall(stages, then="loopback")


def test_memory_is_left_out_where_it_gains_nothing(monkeypatch, ring):
    assert reorder_stages(monkeypatch, ring, loopbacks(ring), then="loopback") == 2 * SIZE
    assert reorder_stages(monkeypatch, ring, loopbacks(ring, 512), then="loopback") == 0
    assert reorder_stages(monkeypatch, ring, np.zeros((SIZE, 8192), np.int32)) == 0
    with dfe.Ring("emu", size=4) as small:
        assert reorder_stages(monkeypatch, small, loopbacks(small), then="loopback") == 0


def test_memory_is_left_out_if_a_board_lacks_room_or_slots(monkeypatch, ring):
    stages = loopbacks(ring)
    with ring.board(4) as board:
        large = board.buffer((64 << 20) - 1024, np.float32)
        assert reorder_stages(monkeypatch, ring, stages, then="loopback") == 0
        large.free()
    stages[1] = ring.stage(1, "loopback", stages[1], count=8192)
    assert reorder_stages(monkeypatch, ring, stages, then="loopback") == 0
    assert reorder_stages(monkeypatch, ring, stages) == SIZE


def test_memory_is_left_out_on_targets_with_hardware(monkeypatch):
    with dfe.Ring("emu:ulx3s-85f", size=SIZE) as ring:
        assert reorder_stages(monkeypatch, ring, loopbacks(ring), then="loopback") == 0


def test_the_order_stays_if_one_stream_may_wait_for_another(monkeypatch, ring):
    stages, x = loopbacks(ring), np.zeros(8192, np.int32)
    assert reorder_stages(monkeypatch, ring, [stages[0]] * SIZE) == 0
    assert not reorder_stages(
        monkeypatch, ring, stages, then=lambda r, got: ring.stage(r, "add", got, stages[r])
    )
    later = [ring.feedback() for _ in stages]
    looped = [ring.stage(rank, "add", x, later[rank], count=8192, dtype=np.int32) for rank in range(SIZE)]
    assert not reorder_stages(
        monkeypatch, ring, looped, then=lambda r, got: later[r].connect(got) or looped[r]
    )


@pytest.mark.parametrize("size", [8, 12, 16])
def test_long_blocks_are_scheduled_near_the_least_that_any_memory_allows(size, rng):
    ranks = frozenset(range(size))
    for counts, most in ((np.full((size, size), 16384), 1.06), (rng.integers(0, 32768, (size, size)), 1.25)):
        found = faster_schedule(planned(counts, ranks, ranks), NeighbourLink())
        assert 1 <= found.cycles / rank_order_bound_words(counts) <= most
