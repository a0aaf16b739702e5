"""Ethernet: the wire in emulated time, the host's path on loopback, and the 5A-75B's image."""

import statistics
import subprocess
import sys
import time
from ipaddress import IPv4Address

import numpy as np

import dfe
from dfe.bitstream import build
from dfe.transport.datagrams import DatagramFraming
from dfe.transport.link_session import LinkSession
from dfe.transport.sockets import UdpWire
from tests.bench.figure import Figure
from tests.support.networks import ETHERNET, LossyCable, along_the_chain, cables, through_the_switch
from tests.support.wires import image_of, payload_share

STREAM_WORDS = 2_000_000
HOST_BYTES = 200 << 20
PIECE = bytes(1 << 15)
RANK_WORDS = 65_536


def host_rate(send_all):
    """MB/s, and the share of a core that the sender took."""
    with subprocess.Popen([sys.executable, "-m", "tests.bench.acknowledger"], stdout=subprocess.PIPE) as peer:
        try:
            wire = UdpWire(IPv4Address("127.0.0.1"), int(peer.stdout.readline()))
            began_s, cpu_s = time.perf_counter(), time.process_time()
            send_all(wire)
            took_s = time.perf_counter() - began_s
            wire.close()
            return HOST_BYTES / took_s / 1e6, (time.process_time() - cpu_s) / took_s
        finally:
            peer.kill()


def through_the_link(wire):
    conversation = LinkSession(wire, 60_000_000, framing=DatagramFraming("the peer", 1))
    left, backlog_words = HOST_BYTES // len(PIECE), 0
    while left or backlog_words:
        pieces = [PIECE] * (left > 0 and 4 * backlog_words < len(PIECE))
        left -= len(pieces)
        conversation.send(pieces)
        backlog_words = conversation.receive().backlog_words


def through_the_socket_alone(wire):
    """The same system calls, with no link above them."""
    datagram, on_their_way = bytes(1472), 0
    left = HOST_BYTES // 1460
    while left > 0:
        wire.write([datagram] * (22 - on_their_way))
        answered = len(wire.read())
        left, on_their_way = left - answered, 22 - answered


def ring_rate(target, work):
    x = np.random.default_rng(1).integers(-99, 99, (2, 100_000), np.int32)
    with dfe.Ring(f"emu:{target}", size=2, collective="int") as ring:
        return x[0].nbytes / (work(ring, x).cycles / 60e6) / 1e6


def blocks_between_hosts(ring, counts):
    sent = [np.arange(words, dtype=np.int32) + (rank << 24) for rank, words in enumerate(counts.sum(axis=1))]
    result = ring.alltoallv(sent, counts)
    blocks = [np.split(words, row.cumsum()[:-1]) for words, row in zip(sent, counts, strict=True)]
    for rank, got in enumerate(result.data):
        assert np.array_equal(got, np.concatenate([row[rank] for row in blocks]))
    return result.cycles


def blocks_between_kernels(ring, words):
    order, ranks = ring.block_order(words), range(ring.size)
    sent = [np.repeat(np.int32([16 * s + d for s, d in order if s == rank]), words) for rank in ranks]
    stages = [ring.stage(rank, "loopback", x, count=len(x)) for rank, x in enumerate(sent)]
    result = ring.alltoall(stages, order=order, then="loopback")
    for rank, got in enumerate(result.data):
        assert np.array_equal(got, np.repeat([16 * s + d for s, d in order if d == rank], words))
    return result.cycles


def exchanges(size):
    """Each as a ring makes it, along the chain, and through the switch even if that is slower."""
    words = RANK_WORDS // size
    uneven = np.random.default_rng(size).integers(0, 2 * words, (size, size))
    cases = {
        "alltoall": lambda ring: blocks_between_hosts(ring, np.full((size, size), words)),
        "alltoallv": lambda ring: blocks_between_hosts(ring, uneven),
        "alltoall between kernels": lambda ring: blocks_between_kernels(ring, words),
    }
    with dfe.Ring(f"emu:{ETHERNET}", size=size, collective="int") as ring:
        for name, cycles_of in cases.items():
            with along_the_chain():
                chained = cycles_of(ring)
            yield Figure(f"{name} on {size} boards: cycles along the chain", chained)
            with through_the_switch():
                yield Figure("The same through the switch", cycles_of(ring))
            yield Figure("The same: speed-up of the way that is taken", chained / cycles_of(ring), least=0.98)


def measure():
    clean = 100 * payload_share(ETHERNET, STREAM_WORDS)
    yield Figure("% of a gigabit that is payload, both ways at once", clean, least=85)
    with cables(LossyCable):
        lossy = 100 * payload_share(ETHERNET, STREAM_WORDS)
    yield Figure("The same with 1% lost, 1% repeated and 1% late, each way", lossy, least=round(clean / 2, 1))
    for target in (ETHERNET, "colorlight-i9-eth"):
        piped = ring_rate(target, lambda ring, x: ring.pipeline(["loopback"] * 2, x[0]))
        yield Figure(f"{target}: MB/s through a pipeline of two", piped)
        yield Figure(
            f"{target}: MB/s of an allreduce on two", ring_rate(target, lambda ring, x: ring.allreduce(x))
        )

    for size in (3, 4, 8):
        yield from exchanges(size)

    rounds = [(*host_rate(through_the_link), host_rate(through_the_socket_alone)[0]) for _ in range(5)]
    linked, core, bare = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("The host's UDP path: MB/s", linked, least=60)
    yield Figure("The same: % of a core", 100 * core)
    yield Figure("Its system calls alone: MB/s", bare)

    report = build(image_of(ETHERNET, "fir", edges=True, collective="float")).report
    yield Figure(
        f"{ETHERNET} with fir and the float unit: LUTs", report.luts.used, most=report.luts.available
    )
    yield Figure("The same: kbit of RAM", report.ram_kbit.used, most=report.ram_kbit.available)
    yield Figure("The same: MHz of the shell", report.mhz, least=60)
    yield Figure("The same: MHz at the PHY", report.phy_mhz, least=125)
