"""Blocks that go straight through the switch, between emulated Ethernet boards."""

import itertools
import time
from collections import Counter

import numpy as np
import pytest

import dfe
from dfe.ring.switched_run import SwitchedRun
from tests.support.networks import ETHERNET, LossyCable, along_the_chain, cables, through_the_switch
from tests.support.wires import image_of, virtual

pytestmark = pytest.mark.slow

SIZE = 4
HEADER_BYTES = 54


class WatchedCable(LossyCable):
    """Counts the words that it gives to other boards, and drops those for any that it has `cut`.

    With `replays`, each frame from a board is followed by that many old ones, of any board and session.
    """

    chance = replays = 0

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.words, self.cut, self.old = Counter(), set(), []

    def route(self, frame):
        if frame[:6] in self.cut:
            return
        super().route(frame)
        if other := self.others.get(frame[:6]):
            self.words[other] += (len(frame) - HEADER_BYTES) // 4 if len(frame) > 100 else 0
            other.old.append(frame)
            for old in self.random.choices(other.old, k=self.replays):
                other.deliver(old)


@pytest.fixture(scope="module")
def shared_ring():
    with cables(WatchedCable), dfe.Ring(f"emu:{ETHERNET}", size=SIZE, collective="int") as ring:
        yield ring


@pytest.fixture
def ring(shared_ring, rng):
    """After each test, it must still work as a chain."""
    shared_ring.barrier()
    for cable in cables_of(shared_ring):
        cable.words.clear()
    yield shared_ring
    x = rng.integers(-99, 99, (SIZE, 500), np.int32)
    assert np.array_equal(shared_ring.allreduce(x).data, [x.sum(axis=0)] * SIZE)


@pytest.fixture
def bad_network(ring, monkeypatch):
    kind = type(cables_of(ring)[0])
    monkeypatch.setattr(kind, "chance", 0.03)
    monkeypatch.setattr(kind, "replays", 1)


def cables_of(ring):
    return [member.connection.transport.cable for member in ring._chain.members]


def carried(ring):
    """The words that each board has sent to each other, with the packets' headers and credit."""
    return np.array([[source.words[dest] for dest in cables_of(ring)] for source in cables_of(ring)])


def blocks_of(counts, rng):
    return [[rng.integers(0, 1 << 32, words, np.uint32) for words in row] for row in counts]


def transposed(x):
    return x.reshape(len(x), len(x), -1).swapaxes(0, 1).reshape(len(x), -1)


def test_long_blocks_take_one_hop_and_less_time_than_along_the_chain(ring, rng):
    x = rng.integers(0, 1 << 32, (SIZE, SIZE * 5000), np.uint32)
    result = ring.alltoall(x)
    assert np.array_equal(result.data, transposed(x))
    assert np.allclose(carried(ring), 5000 * (1 - np.eye(SIZE)), rtol=0.1)
    with along_the_chain():
        assert result.cycles < 0.9 * ring.alltoall(x).cycles


def test_short_blocks_and_a_scatter_stay_on_the_chain(ring, rng):
    x = rng.integers(0, 1 << 32, (SIZE, SIZE * 256), np.uint32)
    assert np.array_equal(ring.alltoall(x).data, transposed(x))
    assert np.array_equal(ring.scatter(x.ravel()).data, x)
    assert not np.triu(carried(ring) + carried(ring).T, 2).any()


@pytest.mark.parametrize(
    "counts",
    [
        [[0, 264, 0, 2627], [1, 0, 2969, 2805], [2747, 725, 0, 0], [0] * 4],
        [[0, 2007, 0, 0], [0] * 4, [0] * 4, [0, 2229, 0, 0]],
    ],
    ids=["close", "one destination"],
)
def test_uneven_blocks_that_the_switch_would_delay_stay_on_the_chain(ring, rng, counts):
    result = ring.alltoallv([np.concatenate(row) for row in blocks_of(counts, rng)], counts)
    assert [len(got) for got in result.data] == np.sum(counts, axis=0).tolist()
    assert carried(ring).any()
    assert not np.triu(carried(ring) + carried(ring).T, 2).any()


@pytest.mark.parametrize("words", [200, 3000])
def test_a_message_passes_no_board_between(ring, rng, words):
    x = rng.integers(0, 1 << 32, words, np.uint32)
    ring.send(x, 3, 0)
    result = ring.recv(3, 0)
    assert np.array_equal(result.data[0], x)
    assert carried(ring).sum() == carried(ring)[3, 0] + carried(ring)[0, 3] >= words
    with along_the_chain():
        ring.send(x, 3, 0)
        assert result.cycles < ring.recv(3, 0).cycles


@pytest.mark.parametrize("stall", [0, 0.3])
def test_uneven_and_empty_blocks_are_right_despite_lost_late_and_old_datagrams(ring, bad_network, rng, stall):
    for _ in range(3):
        counts = rng.choice([0, 0, 1, 300, 1500, 2500], (SIZE, SIZE))
        blocks = blocks_of(counts, rng)
        with through_the_switch():
            result = ring.alltoallv([np.concatenate(row) for row in blocks], counts, stall=stall)
        for dest, got in enumerate(result.data):
            assert np.array_equal(got, np.concatenate([row[dest] for row in blocks]))
    assert np.triu(carried(ring), 2).any()


def test_two_boards_that_meet_again_take_nothing_of_their_last_meeting(ring, bad_network, rng):
    blocks = blocks_of(np.full((SIZE, SIZE), 600), rng)
    order = rng.permutation(list(itertools.product(range(SIZE), repeat=2))).tolist()
    pieces = [(s, d, blocks[s][d][start : start + 300]) for start in (0, 300) for s, d in order]
    sent = [np.concatenate([piece for s, _, piece in pieces if s == rank]) for rank in range(SIZE)]
    with through_the_switch():
        result = ring.alltoall(sent, order=order, piece_words=300)
    for rank, got in enumerate(result.data):
        assert np.array_equal(got, np.concatenate([piece for _, d, piece in pieces if d == rank]))


def test_a_timeout_in_any_round_leaves_the_ring_whole(ring, rng):
    x = rng.integers(0, 1 << 32, (SIZE, SIZE * 1000), np.uint32)
    with through_the_switch():
        cycles = ring.alltoall(x).cycles
        for share in (0.1, 0.3, 0.4, 0.7):
            with pytest.raises(dfe.RunError, match="timed out"):
                ring.alltoall(x, timeout=share * cycles / 60e6)
            assert np.array_equal(ring.alltoall(x).data, transposed(x))


@pytest.mark.parametrize(("west", "east"), [(0, 3), (1, 3)], ids=["first round", "last round"])
def test_two_boards_that_cannot_reach_each_other_are_named(ring, west, east):
    cut = cables_of(ring)[west].cut
    cut.add(cables_of(ring)[east].own.mac)
    with (
        through_the_switch(),
        pytest.raises(dfe.BoardError, match=f"board {west} does not hear board {east}"),
    ):
        ring.alltoall(np.zeros((SIZE, SIZE * 100), np.int32))
    cut.clear()


def test_kernels_give_and_take_blocks_in_rank_order_or_in_rounds(ring, bad_network, rng):
    x = rng.integers(0, 1 << 32, (SIZE, SIZE, 700), np.uint32)

    def stages(rows):
        return [ring.stage(r, "loopback", np.ravel(row), count=x[0].size) for r, row in enumerate(rows)]

    with through_the_switch():
        assert np.array_equal(ring.alltoall(stages(x), then="loopback").data, transposed(x))
        order = ring.block_order(700)
        sent = stages([[x[s, d] for s, d in order if s == rank] for rank in range(SIZE)])
        result = ring.alltoall(sent, order=order, then="loopback")
    for rank, got in enumerate(result.data):
        assert np.array_equal(got, np.ravel([x[s, d] for s, d in order if d == rank]))
    assert (carried(ring) + 1400 * np.eye(SIZE) >= 1400).all()


def test_a_kernel_that_reads_from_another_board_keeps_the_chain(ring, rng):
    x = rng.integers(0, 1 << 32, (SIZE, SIZE * 300), np.uint32)
    stages = [ring.stage(rank, "loopback", x[rank], count=x[0].size) for rank in range(SIZE)]
    with through_the_switch():
        result = ring.alltoall(stages, then=lambda rank, got: ring.stage(rank ^ 1, "loopback", got))
    assert np.array_equal(result.data, transposed(x))
    assert not np.triu(carried(ring), 2).any()


def test_a_host_that_is_slow_to_change_peers_is_no_stall(monkeypatch, rng):
    """On loopback sockets, where the boards' time is the wall's."""
    x, end = rng.integers(0, 1 << 32, (3, 3 * 500), np.uint32), SwitchedRun._end
    monkeypatch.setattr(SwitchedRun, "_end", lambda *arguments: (time.sleep(0.2), end(*arguments)))
    with (
        virtual(image_of(ETHERNET, edges=True, collective="int"), count=3) as boards,
        dfe.Ring([board.address for board in boards], collective="int") as ring,
        through_the_switch(),
    ):
        assert np.array_equal(ring.alltoall(x).data, transposed(x))
