"""Random collectives on the RTL, against the model and the links' bound."""

import numpy as np

import dfe
from dfe.ring.block_exchange import BlockExchange
from dfe.ring.block_schedule import RankOrder
from dfe.ring.reorder_schedule import faster_schedule
from dfe.transport import NeighbourLink

NAMES = ("barrier", "send", "bcast", "scatter", "gather", "allgather", "alltoall")
NAMES += ("reduce", "allreduce", "reduce_scatter", "scan")


def errors(size, rng, longest, link_bits=32, link_latency=64):
    """How far off the model is for each collective, as a fraction, at a length drawn on a log scale."""
    with dfe.Ring("emu", size=size, link_bits=link_bits, link_latency=link_latency) as ring:
        for name in NAMES:
            length, root = int(longest ** rng.random()), int(rng.integers(size))
            length = -(-length // size) * size if "scatter" in name or name == "alltoall" else length
            x = np.zeros((size, length), np.int32)
            if name == "send":
                ring.send(x[0], root, size - 1)
                result = ring.recv(root, size - 1)
            else:
                data = [] if name == "barrier" else [x[0] if name in ("bcast", "scatter") else x]
                rooted = {"root": root} if name in ("bcast", "scatter", "gather", "reduce") else {}
                result = getattr(ring, name)(*data, **rooted)
            # On one board, a block that stays with its host takes no cycles.
            error_cycles = abs(ring.predict(name, length, root) - result.cycles)
            yield (name, length, root), error_cycles / max(result.cycles, 1)


def busiest_link_words(counts):
    """The most that any link must carry one way in an `alltoallv`. With equal blocks it is the middle one."""
    return max(way[:cut, cut:].sum() for way in (counts, counts.T) for cut in range(1, len(counts)))


def stream_bound_words(counts):
    """The most that a link or a kernel's stream carries. A stream also has its rank's own block."""
    return max(busiest_link_words(counts), counts.sum(axis=0).max(), counts.sum(axis=1).max())


def rank_order_bound_words(counts):
    """The least time of an `alltoallv` between streams in rank order, with any amount of memory between.

    A block cannot start before its source has given those ahead of it, and its destination has yet to take
    those behind it. So blocks that share a link or a stream need their least head, their sum and least tail.
    """
    heads, tails = counts.cumsum(axis=1) - counts, counts.sum(axis=0) - counts.cumsum(axis=0)
    ranks = range(len(counts))
    shared = [np.s_[:cut, cut:] for cut in ranks] + [np.s_[cut:, :cut] for cut in ranks]
    shared += [np.s_[rank] for rank in ranks] + [np.s_[:, rank] for rank in ranks]
    return max(
        head + words + tail
        for blocks in shared
        for head in np.unique(heads[blocks])
        for tail in np.unique(tails[blocks])
        if (words := counts[blocks][(heads[blocks] >= head) & (tails[blocks] >= tail)].sum())
    )


def reordered_error(counts, cycles):
    """How far off the model is, as a fraction, for an `alltoallv` between kernels. None without memory."""
    ranks, link = frozenset(range(len(counts))), NeighbourLink()
    exchange = BlockExchange.planned(counts.tolist(), RankOrder(ranks, ranks), link)
    found = faster_schedule(exchange, link)
    return abs(found.cycles / cycles - 1) if found else None


def in_order(blocks, order):
    """What each rank sends and what it gets, when `blocks[source][dest]` travel in this order."""
    sent, received = ([[] for _ in blocks] for _ in range(2))
    for source, dest in order:
        sent[source].append(blocks[source][dest])
        received[dest].append(blocks[source][dest])
    return list(map(np.concatenate, sent)), list(map(np.concatenate, received))
