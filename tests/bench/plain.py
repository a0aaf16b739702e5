"""The baseline for collectives: hosts that use their boards as plain network cards.

The boards are the same RTL with no collective unit. A packet for another rank's host crosses the switches
between without being stored. A rank's program is a generator, which yields while it waits for data.
Ideal hosts take no time. Others pay a `MessageCost`, as with nonblocking calls: the bytes' share keeps a host
busy, but overlaps with the link.
"""

import contextlib
from collections import defaultdict, deque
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
from tests.bench import plain_algorithms as algorithms
from tests.bench.mpi_cost import MessageCost

STEP_CYCLES = 8
"""Hosts answer what they have received this often."""
MAX_CYCLES = 1 << 22
IDEAL = MessageCost()
SHORT_WORDS = 1024
IMAGE = Image(find_target("emu"), (Kernel("loopback"),), edges=True)


class Host:
    def __init__(self, rank, size, segment, cost):
        self.rank, self.size, self.segment = rank, size, segment
        self.outbox, self.inbox, self.parser = deque(), defaultdict(bytearray), PacketParser()
        self.message_cycles, self.byte_cycles = (part / 2 * IMAGE.target.clock_hz for part in cost)
        self.now = self.busy_until = 0

    def send(self, dest, array):
        """The route's fields for a slot are free to name the sender."""
        route = ROUTE.pack(board=dest, host=1, unit=self.rank >> 2, stream=self.rank & 3)
        if array.size:
            row = np.ascontiguousarray(array).view(np.uint8).reshape(1, -1)
            packets = packetise(row, route, beat_bytes=4, packet_words=min(self.segment, 256), last=False)
            leaves = max(self.now, self.busy_until) + self.message_cycles
            self.busy_until = leaves + array.nbytes * self.byte_cycles
            self.outbox.append((leaves, packets.words.tobytes()))

    def due(self):
        """The packets whose cost has been paid."""
        while self.outbox and self.outbox[0][0] <= self.now:
            yield self.outbox.popleft()[1]

    def recv(self, source, count, dtype):
        size, inbox = count * np.dtype(dtype).itemsize, self.inbox[source]
        while len(inbox) < size:
            yield
        if size:
            self.busy_until = max(self.now, self.busy_until + size * self.byte_cycles) + self.message_cycles
        while self.now < self.busy_until - STEP_CYCLES:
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


def run(algorithm, buffers, segment, cost=IDEAL, limit=MAX_CYCLES):
    """Cycles count from the first word that a host sends to the last that one gets. None beyond `limit`."""
    size = len(buffers)
    hosts = [Host(rank, size, segment, cost) for rank in range(size)]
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
        while cycles < limit:
            for rank, program in list(programs.items()):
                try:
                    next(program)
                except StopIteration as end:
                    results[rank] = end.value
                    del programs[rank]
            if not programs:
                return RingResult(results, cycles)
            for host, board in zip(hosts, boards, strict=True):
                board.model.begin(STEP_CYCLES, list(host.due()))
            for host, board in zip(hosts, boards, strict=True):
                host.hear(board.model.finish()[0])
                host.now += STEP_CYCLES
            cycles += STEP_CYCLES
    return None


class Network:
    """A `Ring`'s methods. Each tries its algorithms with several lengths of message, and reports the best."""

    def __init__(self, size, cost=IDEAL):
        self.size, self.cost = size, cost
        self.best = None

    def barrier(self):
        result = self.allreduce(np.zeros((self.size, 1), np.uint32))
        return RingResult([token[:0] for token in result.data], result.cycles)

    def send(self, x):
        return self._best([algorithms.direct_send], self._at_root(x))

    def bcast(self, x):
        choices = [algorithms.chain_bcast, algorithms.binomial_bcast, algorithms.direct_bcast]
        return self._best(choices, self._at_root(x))

    def scatter(self, x):
        return self._best([algorithms.direct_scatter], self._at_root(x))

    def gather(self, buffers):
        return self._best([algorithms.direct_gather], buffers)

    def allgather(self, buffers):
        return self._best([algorithms.ring_allgather, *_in_each_order(algorithms.direct_allgather)], buffers)

    def reduce(self, buffers):
        return self._best([algorithms.chain_reduce, algorithms.binomial_reduce], buffers)

    def allreduce(self, buffers):
        choices = [algorithms.ring_allreduce, algorithms.halving_allreduce, algorithms.doubling_allreduce]
        is_short = buffers[0].size <= SHORT_WORDS
        return self._best(choices + _in_each_order(algorithms.direct_allreduce) * is_short, buffers)

    def reduce_scatter(self, buffers):
        return self._best(_in_each_order(algorithms.direct_reduce_scatter), buffers)

    def scan(self, buffers):
        return self._best([algorithms.chain_scan, algorithms.doubling_scan], buffers)

    def alltoall(self, buffers):
        return self.alltoallv(buffers, np.full((self.size, self.size), buffers[0].size // self.size))

    def alltoallv(self, buffers, counts):
        return self._best(_in_each_order(partial(algorithms.direct_alltoall, counts)), buffers)

    def _at_root(self, x):
        return [x] + [np.zeros_like(x)] * (self.size - 1)

    def _segments(self, algorithm, words):
        """Short messages fill a pipeline sooner. Long ones cost fewer headers, and fewer calls."""
        if algorithm not in algorithms.PIPELINED:
            return [256]
        if words <= SHORT_WORDS:
            return [256, 64, 32, 16, 8]
        return [256, 128, 64] if self.cost == IDEAL else [512, 256, 1024, 4096]

    def _best(self, choices, buffers):
        """A trial is given up once it has taken as long as the best so far."""
        best = None
        for algorithm in choices:
            for segment in self._segments(algorithm, buffers[0].size):
                if result := run(algorithm, buffers, segment, self.cost, best.cycles if best else MAX_CYCLES):
                    assert not best or all(map(np.array_equal, result.data, best.data))
                    best, self.best = result, getattr(algorithm, "func", algorithm).__name__.partition("_")[0]
        assert best, "no algorithm ends"
        return best


def _in_each_order(algorithm):
    return [partial(algorithm, order) for order in algorithms.ORDERS]
