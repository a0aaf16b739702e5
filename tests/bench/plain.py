"""The baseline for collectives: hosts that use their boards as plain network cards, and take no time.

The boards are the same RTL with no collective unit. A packet for another rank's host crosses the switches
between without being stored. A rank's program is a generator, which yields while it waits for data.
"""

import contextlib
from collections import defaultdict
from functools import partial

import numpy as np

from dfe import Kernel, RingResult
from dfe.image import Image, find_target
from dfe.protocol import packet
from dfe.protocol.bulk import PacketParser, packetise
from dfe.protocol.packet import DATA_HEADER, IDENTITY_UNIT, ROUTE
from dfe.protocol.registers import PLACE, IdentityRegisterMap
from dfe.transport import NeighbourLink
from dfe.transport.cables import cabled
from dfe.transport.emulated import EmulatedTransport

STEP_CYCLES = 8
"""Hosts answer what they have received this often."""
MAX_CYCLES = 1 << 22
SEGMENTS = (16, 64, 256)
IMAGE = Image(find_target("emu"), (Kernel("loopback"),), edges=True)


class Host:
    def __init__(self, rank, size, segment):
        self.rank, self.size, self.segment = rank, size, segment
        self.outbox, self.inbox, self.parser = [], defaultdict(bytearray), PacketParser()

    def send(self, dest, array):
        """The route's fields for a slot are free to name the sender."""
        route = ROUTE.pack(board=dest, host=1, unit=self.rank >> 2, stream=self.rank & 3)
        if array.size:
            row = np.ascontiguousarray(array).view(np.uint8).reshape(1, -1)
            packets = packetise(row, route, beat_bytes=4, packet_words=self.segment, last=False)
            self.outbox.append(packets.words.tobytes())

    def recv(self, source, count, dtype):
        size, inbox = count * np.dtype(dtype).itemsize, self.inbox[source]
        while len(inbox) < size:
            yield
        array = np.frombuffer(inbox[:size], dtype)
        del inbox[:size]
        return array

    def hear(self, data):
        for header, rows in self.parser.parse(data):
            route = DATA_HEADER.get(header, "route")
            self.inbox[ROUTE.get(route, "unit") << 2 | ROUTE.get(route, "stream")] += rows.tobytes()

    def segments(self, array):
        return [array[start : start + self.segment] for start in range(0, len(array), self.segment)]


def run(algorithm, buffers, segment):
    """Cycles count from the first word that a host sends to the last that one receives."""
    size = len(buffers)
    hosts = [Host(rank, size, segment) for rank in range(size)]
    programs = {host.rank: algorithm(host, buffers[host.rank].copy().reshape(-1)) for host in hosts}
    results, cycles = [None] * size, 0
    with contextlib.ExitStack() as stack:
        boards = [stack.enter_context(contextlib.closing(EmulatedTransport(IMAGE.target))) for _ in hosts]
        for rank, board in enumerate(boards):
            board.load(IMAGE)
            place = PLACE.pack(board=rank, west=rank > 0, east=rank < size - 1)
            board.send([packet.write(ROUTE.pack(unit=IDENTITY_UNIT), IdentityRegisterMap.PLACE, [place])], 0)
            board.receive()
        stack.enter_context(cabled(boards, NeighbourLink()))
        while cycles < MAX_CYCLES:
            for rank, program in list(programs.items()):
                try:
                    next(program)
                except StopIteration as end:
                    results[rank] = end.value
                    del programs[rank]
            if not programs:
                return RingResult(results, cycles)
            for host, board in zip(hosts, boards, strict=True):
                board.model.begin(STEP_CYCLES, host.outbox)
                host.outbox = []
            for host, board in zip(hosts, boards, strict=True):
                host.hear(board.model.finish()[0])
            cycles += STEP_CYCLES
    raise TimeoutError(f"ranks {list(programs)} still wait")


def chain_bcast(host, x):
    for part in host.segments(x):
        if host.rank:
            part[:] = yield from host.recv(host.rank - 1, len(part), x.dtype)
        if host.rank < host.size - 1:
            host.send(host.rank + 1, part)
    return x


def binomial_bcast(host, x):
    reach = host.rank & -host.rank or 1 << host.size.bit_length()
    if host.rank:
        x = yield from host.recv(host.rank - reach, len(x), x.dtype)
    while reach := reach >> 1:
        if host.rank + reach < host.size:
            host.send(host.rank + reach, x)
    return x


def ring_allreduce(host, x):
    """Reduce-scatter and allgather. Each segment goes on as soon as it has come."""
    rank, size = host.rank, host.size
    blocks = np.array_split(x, size)
    host.send((rank + 1) % size, blocks[rank])
    for step in range(1, 2 * size - 1):
        for part in host.segments(blocks[(rank - step) % size]):
            theirs = yield from host.recv((rank - 1) % size, len(part), x.dtype)
            part[:] = part + theirs if step < size else theirs
            if step < 2 * size - 2:
                host.send((rank + 1) % size, part)
    return x


def doubling_allreduce(host, x):
    """For a power of two of ranks."""
    for bit in range(host.size.bit_length() - 1):
        host.send(host.rank ^ 1 << bit, x)
        x = x + (yield from host.recv(host.rank ^ 1 << bit, len(x), x.dtype))
    return x


def halving_allreduce(host, x):
    """Rabenseifner's, for a power of two of ranks: recursive halving, and then recursive doubling."""
    mine, given = x, []
    for bit in range(host.size.bit_length() - 1):
        partner = host.rank ^ 1 << bit
        mine, other = np.array_split(mine, 2)[:: 1 if host.rank < partner else -1]
        host.send(partner, other)
        mine += yield from host.recv(partner, len(mine), x.dtype)
        given.append((partner, mine, other))
    for partner, mine, other in reversed(given):
        host.send(partner, mine)
        other[:] = yield from host.recv(partner, len(other), x.dtype)
    return x


def direct_alltoall(counts, order, host, x):
    """All sends are posted at once. A rank's own block stays in its host."""
    blocks = np.split(x, np.cumsum(counts[host.rank])[:-1])
    others = [rank for rank in range(host.size) if rank != host.rank]
    for other in sorted(others, key=partial(order, host)):
        host.send(other, blocks[other])
    for other in others:
        blocks[other] = yield from host.recv(other, counts[other][host.rank], x.dtype)
    return np.concatenate(blocks)


ORDERS = (
    lambda host, other: (other - host.rank) % host.size,
    lambda host, other: other ^ host.rank,
    lambda host, other: -abs(other - host.rank),
)


class Network:
    """A `Ring`'s methods. Each tries every algorithm with every length of packet, and reports the best."""

    def __init__(self, size):
        self.size = size
        self.best = None

    def bcast(self, x):
        return self._best([chain_bcast, binomial_bcast], [x] + [np.zeros_like(x)] * (self.size - 1))

    def allreduce(self, buffers):
        return self._best([ring_allreduce, halving_allreduce, doubling_allreduce], buffers)

    def alltoall(self, buffers):
        return self.alltoallv(buffers, np.full((self.size, self.size), buffers[0].size // self.size))

    def alltoallv(self, buffers, counts):
        return self._best([partial(direct_alltoall, counts, order) for order in ORDERS], buffers, [256])

    def _best(self, algorithms, buffers, segments=SEGMENTS):
        """Only the first algorithm forwards segments, so only it can gain from short packets."""
        trials = [(algorithms[0], segment) for segment in segments] + [
            (other, 256) for other in algorithms[1:]
        ]
        results = [run(algorithm, buffers, segment) for algorithm, segment in trials]
        assert all(
            np.array_equal(*pair) for r in results for pair in zip(r.data, results[0].data, strict=True)
        )
        result, (algorithm, _) = min(zip(results, trials, strict=True), key=lambda pair: pair[0].cycles)
        self.best = getattr(algorithm, "func", algorithm).__name__.partition("_")[0]
        return result
