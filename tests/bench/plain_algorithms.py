"""MPI's usual algorithms, for the hosts of `plain.py`. Each is one rank's program. Roots are rank 0."""

from functools import cache, partial

import numpy as np

from dfe.ring.block_exchange import block_order
from dfe.transport import NeighbourLink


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


@cache
def _units_order(size):
    return block_order((4096 * (1 - np.eye(size, dtype=int))).tolist(), None, NeighbourLink())


ORDERS = (
    lambda host, other: (other - host.rank) % host.size,
    lambda host, other: other ^ host.rank,
    lambda host, other: -abs(other - host.rank),
    lambda host, other: _units_order(host.size).index((host.rank, other)),
)


def direct_bcast(host, x):
    for other in reversed(range(1, host.size)) if not host.rank else ():
        host.send(other, x)
    return (yield from host.recv(0, len(x), x.dtype)) if host.rank else x


def direct_send(host, x):
    """To the last rank."""
    if not host.rank:
        host.send(host.size - 1, x)
    return (yield from host.recv(0, len(x), x.dtype)) if host.rank == host.size - 1 else x[:0]


def direct_scatter(host, x):
    parts = np.split(x, host.size)
    for other in reversed(range(1, host.size)) if not host.rank else ():
        host.send(other, parts[other])
    return (yield from host.recv(0, len(parts[0]), x.dtype)) if host.rank else parts[0]


def direct_gather(host, x):
    if host.rank:
        host.send(0, x)
        return x[:0]
    parts = [x]
    for other in range(1, host.size):
        parts.append((yield from host.recv(other, len(x), x.dtype)))
    return np.concatenate(parts)


def direct_allgather(order, host, x):
    counts = np.full((host.size, host.size), len(x))
    return (yield from direct_alltoall(counts, order, host, np.tile(x, host.size)))


def ring_allgather(host, x):
    rank, size, blocks = host.rank, host.size, np.tile(x, (host.size, 1))
    host.send((rank + 1) % size, x)
    for step in range(1, size):
        for part in host.segments(blocks[(rank - step) % size]):
            part[:] = yield from host.recv((rank - 1) % size, len(part), x.dtype)
            if step < size - 1:
                host.send((rank + 1) % size, part)
    return blocks.ravel()


def chain_reduce(host, x):
    for part in host.segments(x):
        if host.rank < host.size - 1:
            part += yield from host.recv(host.rank + 1, len(part), x.dtype)
        if host.rank:
            host.send(host.rank - 1, part)
    return x[:0] if host.rank else x


def binomial_reduce(host, x):
    for reach in (1 << bit for bit in range((host.size - 1).bit_length())):
        if host.rank & reach:
            host.send(host.rank - reach, x)
            return x[:0]
        if host.rank + reach < host.size:
            x += yield from host.recv(host.rank + reach, len(x), x.dtype)
    return x


def direct_reduce_scatter(order, host, x):
    counts = np.full((host.size, host.size), len(x) // host.size)
    blocks = yield from direct_alltoall(counts, order, host, x)
    return blocks.reshape(host.size, -1).sum(axis=0, dtype=x.dtype)


def direct_allreduce(order, host, x):
    everything = yield from direct_allgather(order, host, x)
    return everything.reshape(host.size, -1).sum(axis=0, dtype=x.dtype)


def chain_scan(host, x):
    for part in host.segments(x):
        if host.rank:
            part += yield from host.recv(host.rank - 1, len(part), x.dtype)
        if host.rank < host.size - 1:
            host.send(host.rank + 1, part)
    return x


def doubling_scan(host, x):
    for reach in (1 << bit for bit in range((host.size - 1).bit_length())):
        if host.rank + reach < host.size:
            host.send(host.rank + reach, x)
        if host.rank >= reach:
            x = x + (yield from host.recv(host.rank - reach, len(x), x.dtype))
    return x


PIPELINED = (chain_bcast, ring_allreduce, ring_allgather, chain_reduce, chain_scan)
"""Those that pass on segments, and so have a best length of message."""
