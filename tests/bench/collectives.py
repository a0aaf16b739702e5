"""Emulated cycles on links of 32 bits and 64 cycles, against the links' bound, plain cards and the model."""

from unittest import mock

import numpy as np

import dfe
from tests.bench import mpi_cost
from tests.bench.delivery import delivered
from tests.bench.figure import Figure
from tests.bench.plain import IDEAL, Network
from tests.support.collective_timing import (
    NAMES,
    busiest_link_words,
    errors,
    in_order,
    rank_order_bound_words,
    reordered_error,
    stream_bound_words,
)

LONG, SHORT = 65536, 256


def measure():
    rng = np.random.default_rng(1)
    x = rng.integers(0, 1000, 1_000_000, np.int32)
    with dfe.Ring("emu", size=4) as ring:
        result = ring.pipeline(["scale"] * 4, x, scalars={"gain": 2})
    assert np.array_equal(result.data, 16 * x)
    yield Figure("A pipeline over 4 boards, words a cycle", len(x) / result.cycles, least=0.95)
    cost = mpi_cost.measured()
    yield Figure("MPI over TCP on loopback: microseconds a message", cost.message_s * 1e6)
    yield Figure("The same: nanoseconds a byte", cost.byte_s * 1e9)
    for size in (4, 8):
        for names, length in ((("allreduce", "bcast", "alltoall"), LONG), (NAMES, SHORT)):
            for name in names:
                yield from against_plain_cards(name, rng.integers(0, 1000, (size, length), np.int32), cost)
    for size in range(3, 17):
        yield from against_the_bound(size, rng)
    for bits, latency in ((32, 64), (32, 500), (8, 64)):
        yield against_the_model(bits, latency, rng)
    for size in (2, 16):
        for name in NAMES:
            yield from against_plain_cards(name, rng.integers(0, 1000, (size, SHORT), np.int32), cost)


def against_the_model(bits, latency, rng):
    found = [error for size in range(2, 17) for _, error in errors(size, rng, 512 * bits, bits, latency)]
    name = f"Model, links of {bits} bits and {latency} cycles: worst % off, of {len(found)}"
    return Figure(name, 100 * max(found), most=5)


def against_plain_cards(name, buffers, cost):
    size, length = buffers.shape
    given = [] if name == "barrier" else [buffers[0] if name in ("send", "bcast", "scatter") else buffers]
    with dfe.Ring("emu", size=size) as ring:

        def call():
            result = getattr(ring, name)(*given, *(0, size - 1) * (name == "send"))
            return result or ring.recv(0, size - 1)

        ours = delivered(call)
    case = f"{name} of {length:,} words on {size}"
    yield Figure(f"{case}: cycles", ours.cycles)
    if length == LONG and name != "alltoall":
        yield Figure(f"{case}: words a cycle", length / ours.cycles, least=0.9)
    for hosts, network in (("ideal", Network(size, IDEAL)), ("measured", Network(size, cost))):
        theirs = getattr(network, name)(*given)
        assert all(map(np.array_equal, ours.data, theirs.data))
        yield Figure(f"{case}: {hosts} hosts' cycles, {network.best}", theirs.cycles)
        yield Figure(f"{case}: speed-up on {hosts} hosts", theirs.cycles / ours.cycles, least=0.95)


def against_the_bound(size, rng):
    """Blocks are equal, or from nothing to twice as long. Kernels are `loopback`, at both ends."""
    words = LONG // size
    with dfe.Ring("emu", size=size) as ring:
        for name, counts in (
            ("alltoall", np.full((size, size), words)),
            ("alltoallv", rng.integers(0, 2 * words, (size, size))),
        ):
            blocks = [[rng.integers(0, 1000, count, np.int32) for count in row] for row in counts]
            ranked, order = sorted(ring.block_order(counts)), ring.block_order(counts)
            for ends, options in (
                ("hosts", {}),
                ("kernels in the ring's order", {"then": "loopback", "order": order}),
                ("kernels in rank order", {"then": "loopback"}),
            ):
                sent, expected = in_order(blocks, options.get("order", ranked))
                if options:
                    sent = [ring.stage(r, "loopback", own, count=len(own)) for r, own in enumerate(sent)]
                result = ring.alltoallv(sent, counts, **options)
                assert all(map(np.array_equal, result.data, expected))
                ratio = result.cycles / busiest_link_words(counts)
                yield Figure(f"{name} on {size}, {ends}: times the bound", ratio, most=1.15)
            if (error := reordered_error(counts, result.cycles)) is not None:
                yield Figure(
                    f"{name} on {size}, through memory: % that the model is off", 100 * error, most=5
                )
                with mock.patch.object(ring, "_spare_bytes", return_value=[0] * size):
                    result = ring.alltoallv(sent, counts, **options)
                ratio = result.cycles / busiest_link_words(counts)
                yield Figure(f"{name} on {size}, kernels in rank order, no memory: times the bound", ratio)
            for ends, least in (("any", stream_bound_words), ("rank", rank_order_bound_words)):
                ratio = least(counts) / busiest_link_words(counts)
                yield Figure(f"{name} on {size}, kernels in {ends} order: the least possible", ratio)
