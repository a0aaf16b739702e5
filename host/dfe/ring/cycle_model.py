"""The cycles of each collective without stalls, from hosts that keep up."""

import math

from dfe.errors import InputError, unknown_name
from dfe.ring import block_schedule
from dfe.ring.block_exchange import BlockExchange, from_root, to_root
from dfe.ring.block_schedule import HOP_CYCLES, RankOrder
from dfe.ring.step_tables import best_segment
from dfe.transport import NeighbourLink

FOLD_CYCLES = 3
"""What an integer operator adds to a hop."""

_CUT_IN_PARTS = ("scatter", "reduce_scatter", "alltoall")
_EXCHANGES = ("scatter", "gather", "allgather", "alltoall")


def predict(name: str, size: int, words: int, root: int, link: NeighbourLink) -> int:
    """`words` is the length of one rank's buffer. A `send` goes from `root` to the last rank."""
    if name == "barrier":
        return predict("allreduce", size, 1, root, link)
    if name == "send":
        return predict("bcast", size - root, words, 0, link)
    hops, east = size - 1, size - 1 - root
    longer = max(root, east)
    part = words // size if name in _CUT_IN_PARTS else words
    # The most that one link carries, and how many links are used, counting each direction.
    loads = {
        "bcast": (part, hops),
        "reduce": (part, hops + east),
        "allreduce": (part, 2 * hops),
        "reduce_scatter": (words, 2 * hops),
        "scan": (part, hops),
    }
    if name not in (*loads, *_EXCHANGES):
        raise InputError(unknown_name("collective", name, [*loads, *_EXCHANGES, "barrier", "send"]))
    if name in _CUT_IN_PARTS and words % size:
        raise InputError(f"{words:,} elements do not divide among {size} ranks")
    if not part:
        return 0
    if name == "allgather":
        return block_schedule.cycles(size, BlockExchange.gathered(size, part, link).pieces, link)
    if name in _EXCHANGES:
        row = [part] * size
        blocks = {"scatter": from_root(root, row), "gather": to_root(root, row), "alltoall": [row] * size}
        exchange = BlockExchange.planned(blocks[name], RankOrder(), link)
        return block_schedule.cycles(size, exchange.pieces, link)
    segment = best_segment(*loads[name])

    def path(links: int, count: int) -> int:
        """The words and their headers at the link's pace, and at each board a wait for one whole packet."""
        if not (links and count):
            return count
        packet = min(count, segment)
        if link.word_cycles > 1 and links > 1 and packet == count > 1:
            packet -= 1  # A narrow link pauses after the first word, which closes a packet of its own.
        stream = (count + math.ceil(count / packet) - 1) * link.word_cycles - (link.word_cycles > 1)
        filling = packet * (1 + (links - 1) * link.word_cycles)
        return stream + filling + links * (link.latency_cycles + HOP_CYCLES)

    folds = FOLD_CYCLES * hops
    match name:
        case "bcast":
            ways = [path(longer, part)]
        case "reduce":
            ways = [path(hops + east, part) + folds]
        case "allreduce":
            ways = [path(2 * hops, part) + folds]
        case "reduce_scatter":
            ways = [way + folds for way in (path(2 * hops, part), path(hops, words), path(size, hops * part))]
        case _:
            ways = [path(hops, part) + folds]
    return max(ways) if hops else words + 1
