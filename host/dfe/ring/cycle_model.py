"""The cycles of each collective without stalls, from hosts that keep up."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from dfe.errors import InputError, unknown_name
from dfe.protocol.packet import MAX_PACKET_WORDS
from dfe.ring import block_schedule
from dfe.ring.block_exchange import BlockExchange, from_root, to_root
from dfe.ring.block_schedule import END_CYCLES, HOP_CYCLES, STEP_CYCLES, RankOrder
from dfe.ring.direct_blocks import MAX_DIRECT_WORDS, DirectBlock, barrier_tokens, direct_blocks
from dfe.ring.step_tables import farthest_first, meeting_rank
from dfe.transport import NeighbourLink

FOLD_CYCLES = 1
"""What an integer operator adds to a hop."""
SWITCH_CYCLES = 4
"""Through two edges and a switch alone."""
DIRECT_END_CYCLES = 2
"""From the start to the first switch, and from the last to the host."""

_CUT_IN_PARTS = ("scatter", "reduce_scatter", "alltoall")
_EXCHANGES = ("scatter", "gather", "allgather", "alltoall")
_NAMES = ("barrier", "send", "bcast", "reduce", "allreduce", "reduce_scatter", "scan", *_EXCHANGES)


def predict(name: str, size: int, words: int, root: int, link: NeighbourLink) -> int:
    """`words` is the length of one rank's buffer. A `send` goes from `root` to the last rank."""
    if name not in _NAMES:
        raise InputError(unknown_name("collective", name, _NAMES))
    if name in _CUT_IN_PARTS and words % size:
        raise InputError(f"{words:,} elements do not divide among {size} ranks")
    if name == "barrier":
        return _direct(barrier_tokens(size), link) if size > 1 else predict("allreduce", 1, 1, 0, link)
    part, hops = words // size if name in _CUT_IN_PARTS else words, size - 1
    if not part:
        return 0
    if name in _EXCHANGES:
        exchange = _exchange(name, size, part, root, link)
        direct = direct_blocks(exchange.program)
        return _direct(direct, link) if direct else block_schedule.cycles(size, exchange.pieces, link)
    if name == "send" and root < hops and words <= MAX_DIRECT_WORDS:
        return _direct([DirectBlock(root, hops, 0, words)], link)

    def path(folds: int, links: int, count: int, is_first: bool = True) -> int:
        """So many words across links at which they are combined, and then across others."""
        stream_cycles = _stream_cycles(count, link if folds + links else NeighbourLink())
        # A unit acts on a packet's first word, which follows its header at the link's pace.
        lag_cycles = (max(folds + links - 1, 0) - (links > 0 and not is_first)) * (link.word_cycles - 1)
        hop_cycles = (folds + links) * (link.latency_cycles + HOP_CYCLES) + folds * FOLD_CYCLES
        return END_CYCLES + stream_cycles + hop_cycles + lag_cycles

    meeting = meeting_rank(size, [root] if name == "reduce" else range(size))
    inward = max(meeting, hops - meeting)
    match name:
        case "send":
            return path(0, hops - root, words)
        case "bcast":
            return path(0, max(root, hops - root), words)
        case "scan":
            return path(hops, 0, words)
        case "reduce":
            return path(inward, 0, words)
        case "allreduce":
            return path(inward, inward, words)
    return max(
        path(inward, abs(rank - meeting), (turn + 1) * part, turn == 0) + turn * STEP_CYCLES
        for turn, rank in enumerate(farthest_first(size, meeting))
    )


def _exchange(name: str, size: int, part: int, root: int, link: NeighbourLink) -> BlockExchange:
    if name == "allgather":
        return BlockExchange.gathered(size, part, link)
    row = [part] * size
    blocks = {"scatter": from_root(root, row), "gather": to_root(root, row), "alltoall": [row] * size}
    return BlockExchange.planned(blocks[name], RankOrder(), link)


def _stream_cycles(words: int, link: NeighbourLink) -> int:
    """From a first header to the last word, on one link."""
    return (words + math.ceil(words / MAX_PACKET_WORDS) - 1) * link.word_cycles


def _direct(blocks: Sequence[DirectBlock], link: NeighbourLink) -> int:
    """Each input of a switch is a queue, and each output takes the block that has been at a head longest."""
    # Both by a rank and a direction of travel, which is 0 for the host.
    queues: dict[tuple[int, int], deque[tuple[int, DirectBlock]]] = defaultdict(deque)
    inputs, outputs = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    for block in blocks:
        queues[block.source, 0].append((0, block))
    while heads := [(max(queue[0][0], inputs[port]), port) for port, queue in queues.items() if queue]:
        ready, (rank, way) = min(heads)
        arrival, block = queues[rank, way].popleft()
        onward = (block.dest > rank) - (block.dest < rank)
        start, stream_cycles = max(ready, outputs[rank, onward]), _stream_cycles(block.words, link)
        if onward:
            outputs[rank, onward] = start + stream_cycles + link.word_cycles
            # An edge has room for two words.
            inputs[rank, way] = start + max(stream_cycles - 2 * link.word_cycles, block.words) + 1
            queues[rank + onward, onward].append((start + link.latency_cycles + SWITCH_CYCLES, block))
        else:
            inputs[rank, way] = outputs[rank, 0] = max(start + block.words, arrival + stream_cycles) + 1
    return max(end for (_, onward), end in outputs.items() if not onward) + DIRECT_END_CYCLES
