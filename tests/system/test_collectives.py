"""Collectives on the RTL, against NumPy."""

from dataclasses import replace

import numpy as np
import pytest

import dfe
from dfe.image.target import TARGETS
from dfe.protocol.registers import MAX_COUNT
from dfe.ring import step_tables
from tests.support import floats
from tests.support.collective_oracle import MOVES, REDUCTIONS, Call, assert_same

X = np.arange(8, dtype=np.int32)


@pytest.fixture(scope="module")
def ring():
    with dfe.Ring("emu", size=4) as ring:
        yield ring


@pytest.mark.parametrize("size", [1, 2, 3, 5, 16])
def test_every_collective_equals_numpy_under_random_stalls(size):
    rng = np.random.default_rng(size)
    with dfe.Ring("emu", size=size) as ring:
        for seed, name in enumerate((MOVES + REDUCTIONS) * (1 if size > 8 else 4)):
            call = Call.random(name, size, rng)
            assert_same(call.on(ring, stall=rng.choice([0, 0.1, 0.6]), seed=seed).data, call.expected())


@pytest.mark.parametrize(("bits", "latency"), [(32, 1), (4, 100)])
def test_the_smallest_fifos_cannot_deadlock(monkeypatch, rng, bits, latency):
    tiny = replace(TARGETS["emu"], name="tiny", packet_words=16, window_words=64)
    monkeypatch.setitem(TARGETS, "tiny", tiny)
    with dfe.Ring("emu:tiny", size=4, link_bits=bits, link_latency=latency) as ring:
        for seed, name in enumerate(MOVES + REDUCTIONS):
            call = Call.random(name, 4, rng)
            call = (
                call
                if name == "alltoallv"
                else call._replace(buffers=list(rng.integers(0, 99, (4, 600), np.int32)))
            )
            assert_same(call.on(ring, stall=0.3 * (seed % 2), seed=seed).data, call.expected())

        # Kernels feed the far side's unit and read from it, across links that the unit keeps busy both ways.
        x = rng.integers(0, 99, (4, 1200), np.int32)
        stages = [ring.stage(3 - rank, "loopback", x[rank], count=1200, stall=0.2) for rank in range(4)]
        result = ring.alltoall(
            stages, then=lambda rank, got: ring.stage(3 - rank, "loopback", got), stall=0.2
        )
        assert_same(result.data, np.hstack(x.reshape(4, 4, 300)))


@pytest.mark.parametrize("op", ["sum", "min", "max"])
def test_floats_follow_ieee_754(op):
    a, b = floats.pairs(400_000 if op == "sum" else 20_000)
    with dfe.Ring("emu", size=2) as ring:
        result = ring.reduce([a.view(np.float32), b.view(np.float32)], op, root=1)
    np.testing.assert_array_equal(result.data[1].view(np.uint32), floats.combined(op, a, b))


def test_a_float_sum_is_a_left_fold(ring):
    assert ring.allreduce([[1e8], [1.0], [-1e8], [1.0]]).data[0].tolist() == [1.0]
    assert ring.allreduce([[1.0], [1.0], [1e8], [-1e8]]).data[0].tolist() == [0.0]


@pytest.mark.parametrize("size", [4, 8])
def test_long_messages_take_little_more_than_a_cycle_a_word(size, rng):
    x = rng.integers(0, 99, (size, 65536), np.int32)
    with dfe.Ring("emu", size=size) as ring:
        for result, expected in ((ring.allreduce(x), x.sum(axis=0)), (ring.bcast(x[0]), x[0])):
            assert (np.array(result.data) == expected).all()
            assert 0.9 <= 65536 / result.cycles < 1


def test_cycles_do_not_depend_on_what_came_before(ring, rng):
    x = rng.integers(0, 99, (4, 3000), np.int32)
    with dfe.Ring("emu", size=4) as fresh:
        expected = fresh.alltoall(x, stall=0.2, seed=3).cycles
    for name in MOVES + REDUCTIONS:
        Call.random(name, 4, rng).on(ring)
        assert ring.alltoall(x, stall=0.2, seed=3).cycles == expected
    assert ring.alltoall(x, stall=0.2, seed=4).cycles != expected


@pytest.mark.parametrize(("stall", "links"), [(0, 3), (0.01, 4)])
def test_a_barrier_lasts_until_each_end_has_heard_from_the_other(ring, stall, links):
    result = ring.barrier(stall=stall)
    assert_same(result.data, [np.uint32([])] * 4)
    assert links * 64 < result.cycles < links * 85


def test_shapes_and_wide_dtypes_are_kept(ring):
    square = np.arange(6, dtype=">i4").reshape(2, 3).T
    assert_same(ring.allreduce([square] * 4).data, [4 * square] * 4)
    assert_same(ring.scan([1, 2, 3, 4]).data, np.int32([1, 3, 6, 10]))
    mixed = [ring.stage(0, "loopback", X[:6], count=6), *[square] * 3]
    assert ring.allreduce(mixed).data[0].shape == square.shape
    waves = np.exp(1j * np.arange(8))
    assert_same(ring.bcast(waves, root=3).data, [waves] * 4)
    assert_same(ring.scatter(waves, 1, counts=[3, 0, 1, 4]).data, np.split(waves, [3, 3, 4]))
    assert_same(ring.reduce_scatter([X] * 4, "BOR", counts=[0, 8, 0, 0]).data, [X[:0], X, X[:0], X[:0]])
    assert_same(ring.alltoallv([[], [1.5], [], []], np.diag([0, 1, 0, 0])).data[1:2], np.float32([[1.5]]))


def test_messages_are_copied_and_keep_their_order(ring):
    first = X.copy()
    ring.send(first, 3, 0)
    ring.send(X[:2], 3, 0)
    first[:] = 0
    assert [ring.recv(3, 0).data[0].tolist() for _ in range(2)] == [X.tolist(), [0, 1]]


def test_kernels_feed_the_unit_and_read_from_it(ring, rng):
    samples = rng.integers(0, 256, (4, 2000), np.uint8)
    stages = [ring.stage(rank, "histogram", samples[rank], count=256) for rank in range(4)]
    result = ring.allreduce(stages, then="loopback")
    assert_same(result.data, [np.bincount(samples.ravel()).astype(np.uint32)] * 4)
    assert result[stages[0]].outputs == {}
    assert result[stages[0]].streams["s_axis"].beats == 2000


def test_a_move_too_long_for_one_step_takes_several(ring, monkeypatch, rng):
    monkeypatch.setattr(step_tables, "MAX_STEP_WORDS", 50)
    for name in MOVES + REDUCTIONS:
        call = Call.random(name, 4, rng)
        assert_same(call.on(ring).data, call.expected())


def test_a_unit_without_floats_combines_integers_and_moves_floats():
    with dfe.Ring("emu", size=2, collective="int") as ring:
        assert_same(ring.allreduce([X, -X], "min").data, [-X] * 2)
        assert_same(ring.bcast([0.5]).data, np.float32([[0.5]] * 2))


@pytest.mark.parametrize(
    ("collective", "call", "message"),
    [
        (None, lambda r: r.allreduce([X, X]), "no collective unit"),
        (None, lambda r: r.send(X, 0, 1), "no collective unit"),
        ("int", lambda r: r.scan([X.astype("f4")] * 2), "no float part"),
        ("float", lambda r: r.allreduce([X, X[1:]]), "rank 0 has 8 elements and rank 1 has 7"),
        ("float", lambda r: r.gather([X, X[1:]]), "same length"),
        ("float", lambda r: r.allreduce([X, X.reshape(2, 4)]), "same shape"),
        ("float", lambda r: r.allreduce([X, X.astype("u4")]), "rank 0 has int32 and rank 1 has uint32"),
        ("float", lambda r: r.allreduce([X]), "2 ranks and 1 arrays"),
        ("float", lambda r: r.allreduce(5), "pass a list"),
        ("float", lambda r: r.allreduce(np.array(5)), "pass a list"),
        ("float", lambda r: r.allreduce([X.astype("f8")] * 2), "not float64"),
        ("float", lambda r: r.allreduce([X.astype("i8")] * 2), "not int64"),
        ("float", lambda r: r.allreduce([[1 << 31], [1]]), "beyond int32"),
        ("float", lambda r: r.allreduce([X.astype("f4")] * 2, "xor"), "xor is for integers"),
        ("float", lambda r: r.allreduce([X, X], "prod"), "unknown op 'prod'"),
        ("float", lambda r: r.allreduce([X, X], stal=0.1), "Did you mean 'stall'"),
        ("float", lambda r: r.bcast(X.astype("i2")), "whole 32-bit words"),
        ("float", lambda r: r.bcast("text"), "whole 32-bit words"),
        ("float", lambda r: r.bcast([[1], [1, 2]]), "unequal length"),
        ("float", lambda r: r.bcast(X, root=2), "root must be from 0 to 1"),
        ("float", lambda r: r.reduce([X, X], root=-1), "root must be from 0 to 1"),
        ("float", lambda r: r.scatter(X[1:]), "7 elements do not divide among 2"),
        ("float", lambda r: r.alltoallv([X, X], [[4, 4], [4, 3]]), "add up to 7, and rank 1 has 8"),
        ("float", lambda r: r.alltoallv([X, X], [[9, -1], [4, 4]]), "a count must be from 0"),
        ("float", lambda r: r.alltoallv([X, X], [4, 4]), "a number for each"),
        ("float", lambda r: r.recv(0, 1), "no message"),
        ("float", lambda r: r.bcast(r.stage(0, "scale", X, scalars={"gain": 1})), "Give that stage a count"),
        ("float", lambda r: r.bcast(X, then="fir"), "fir has 16 bits"),
        ("float", lambda r: r.bcast(X.astype("i8"), then="scale"), "part of an element of int64"),
        ("float", lambda r: r.bcast(X[1:], then=dfe.Kernel("loopback", parameters={"WIDTH": 64})), "7 words"),
        (
            "float",
            lambda r: r.bcast(r.stage(0, "scale", X, count=8, dtype="i8", scalars={"gain": 1})),
            "Leave out dtype",
        ),
        ("float", lambda r: r.bcast([1 << 63, -1]), "beyond int32"),
        ("float", lambda r: r.bcast([1, 1e300]), "beyond float32"),
        ("float", lambda r: r.bcast(np.broadcast_to(X[0], MAX_COUNT + 1)), "at most"),
    ],
)
def test_a_bad_call_is_refused_before_any_board_is_loaded(collective, call, message):
    with dfe.Ring("emu", size=2, collective=collective) as ring:
        with pytest.raises(dfe.InputError, match=message):
            call(ring)
        assert not any(member.loads for member in ring._chain.members)
