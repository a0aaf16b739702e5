"""MPI's collectives, for all ranks at once."""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from dfe.board import Result
from dfe.errors import InputError
from dfe.image.image import Collective
from dfe.protocol.collective import ReduceNumber
from dfe.ring import step_tables
from dfe.ring.block_exchange import (
    BlockExchange,
    BlockWords,
    block_order,
    from_root,
    pieces_in_order,
    program_of,
    to_root,
)
from dfe.ring.block_schedule import Piece, RankOrder
from dfe.ring.buffers import (
    WORD,
    CollectiveBuffer,
    alike,
    buffer_of,
    buffers_of,
    counts_of,
    parts_of,
    reduction_of,
    rows_of,
)
from dfe.ring.collective_stages import CollectiveOptions, collective_stages
from dfe.ring.direct_blocks import DirectBlock, barrier_tokens
from dfe.ring.paired_ports import PairedPorts
from dfe.ring.pairings import EthernetSwitch
from dfe.ring.reordering import through_memory
from dfe.ring.result import RingResult
from dfe.ring.stage import StageOutput, StagePlan
from dfe.ring.step_tables import Program, Reduction
from dfe.runtime.options import TimingOptions
from dfe.runtime.value_checks import whole
from dfe.transport import NeighbourLink

Counts = Sequence[int] | np.ndarray[Any, Any]


class ExchangeOptions(CollectiveOptions, total=False):
    """The keywords of `alltoall` and `alltoallv`."""

    order: Sequence[tuple[int, int]] | None
    """From `block_order`. Buffers and results have their blocks in this order, and not in rank order."""
    piece_words: int | None
    """With `order`: each block gives at most this many words in its turn, and the order is repeated."""


class CollectiveMethods(ABC):
    """MPI's collectives, as the methods of a `Ring`.

    `buffers` has an array or a stage for each rank. `data` of the result has an array for each rank.
    """

    def __init__(
        self, size: int, collective: Collective | None, link: NeighbourLink, switch: EthernetSwitch | None
    ) -> None:
        self.size = size
        self._collective, self._link, self._switch = collective, link, switch
        self._sent: dict[tuple[int, int], deque[CollectiveBuffer]] = defaultdict(deque)

    @abstractmethod
    def _check_open(self) -> None: ...

    @abstractmethod
    def _spare_bytes(self) -> Sequence[int]: ...

    @abstractmethod
    def _execute(
        self, stages: Sequence[StagePlan], paired: PairedPorts | None = None
    ) -> dict[StagePlan, Result]: ...

    def send(self, buffer: object, source: int, dest: int) -> None:
        """Posts a message. It travels when `recv` asks for it."""
        self._check_unit()
        source, dest = self._rank("source", source), self._rank("dest", dest)
        message = buffer_of(buffer, self, source)
        if isinstance(message.content, np.ndarray):
            message = replace(message, content=message.content.copy())
        self._sent[source, dest].append(message)

    def recv(self, source: int, dest: int, **options: Unpack[CollectiveOptions]) -> RingResult:
        """Carries the oldest message that was sent from `source` to `dest`."""
        source, dest = self._rank("source", source), self._rank("dest", dest)
        if not (messages := self._sent[source, dest]):
            raise InputError(f"no message from rank {source} to rank {dest} is waiting. Call send() first")
        message = messages[0]
        program = step_tables.send(self.size, source, dest, message.words)
        buffers = self._only(source, message)
        pieces = [Piece(source, dest, message.words)] if message.words else []
        switched = self._if_faster(pieces, buffers, options)
        result = self._collect(program, buffers, options, shape=message.shape, switched=switched)
        messages.popleft()
        return result

    def barrier(self, **options: Unpack[TimingOptions]) -> RingResult:
        """No rank ends before all have begun."""
        tokens, ranks = np.zeros((self.size, 1), np.uint32), range(self.size)
        result = self._reduce(
            tokens, "or", ranks, cast(CollectiveOptions, options), barrier_tokens(self.size)
        )
        return replace(result, data=[token[:0] for token in result.data])

    def bcast(self, buffer: object, root: int = 0, **options: Unpack[CollectiveOptions]) -> RingResult:
        """Gives every rank the root's buffer."""
        root = self._rank("root", root)
        message = buffer_of(buffer, self, root)
        program = step_tables.bcast(self.size, root, message.words)
        return self._collect(program, self._only(root, message), options, shape=message.shape)

    def scatter(
        self,
        buffer: object,
        root: int = 0,
        *,
        counts: Counts | None = None,
        **options: Unpack[CollectiveOptions],
    ) -> RingResult:
        """Deals out the root's buffer in equal parts, or parts of `counts` elements."""
        root = self._rank("root", root)
        message = buffer_of(buffer, self, root)
        words = from_root(root, parts_of(message, self.size, counts, root))
        return self._exchange(words, self._only(root, message), options)

    def gather(self, buffers: object, root: int = 0, **options: Unpack[CollectiveOptions]) -> RingResult:
        """Gives the root all buffers, joined in rank order."""
        root, given = self._rank("root", root), self._alike(buffers)
        return self._exchange(to_root(root, [buffer.words for buffer in given]), given, options)

    def allgather(self, buffers: object, **options: Unpack[CollectiveOptions]) -> RingResult:
        """Gives every rank all buffers, joined in rank order."""
        given = self._alike(buffers)
        if self._rank_order(given, options) == RankOrder():
            return self._placed(BlockExchange.gathered(self.size, given[0].words, self._link), given, options)
        program = step_tables.gather(range(self.size), [buffer.words for buffer in given])
        return self._collect(program, given, options)

    def alltoall(self, buffers: object, **options: Unpack[ExchangeOptions]) -> RingResult:
        """Cuts each buffer into equal parts. Rank `r` gets part `r` of each, joined in rank order."""
        given = self._alike(buffers)
        words = [parts_of(buffer, self.size, None, rank) for rank, buffer in enumerate(given)]
        return self._alltoall(words, given, options)

    def alltoallv(
        self, buffers: object, counts: Sequence[Counts], **options: Unpack[ExchangeOptions]
    ) -> RingResult:
        """Like `alltoall`, but rank `s` has `counts[s][r]` elements for rank `r`."""
        given, rows = buffers_of(buffers, self, self.size), rows_of(counts, self.size)
        words = [parts_of(buffer, self.size, rows[rank], rank) for rank, buffer in enumerate(given)]
        return self._alltoall(words, given, options)

    def block_order(
        self, words: int | Sequence[Counts], piece_words: int | None = None
    ) -> list[tuple[int, int]]:
        """A fast `order` for `alltoall` between kernels: each block as its source and its destination.

        `words` is the length of every block in 32-bit words, or `words[s][r]` is that from `s` to `r`.
        `piece_words` is as the collective will have it.
        """
        rows = [[words] * self.size] * self.size if isinstance(words, int | np.integer) else words
        lengths = [counts_of(row, self.size) for row in rows_of(rows, self.size)]
        order = block_order(lengths, piece_words, self._link)
        is_whole = piece_words is None or piece_words >= max(map(max, lengths))
        return self._switch.reordered(lengths, order) if self._switch and is_whole else order

    def reduce(
        self, buffers: object, op: str = "sum", root: int = 0, **options: Unpack[CollectiveOptions]
    ) -> RingResult:
        """Gives the root the buffers, combined element by element in rank order."""
        return self._reduce(buffers, op, [self._rank("root", root)], options)

    def allreduce(self, buffers: object, op: str = "sum", **options: Unpack[CollectiveOptions]) -> RingResult:
        """Gives every rank the buffers, combined element by element in rank order."""
        return self._reduce(buffers, op, range(self.size), options)

    def reduce_scatter(
        self,
        buffers: object,
        op: str = "sum",
        *,
        counts: Counts | None = None,
        **options: Unpack[CollectiveOptions],
    ) -> RingResult:
        """Combines the buffers, and deals out the result as `scatter` does."""
        given = self._alike(buffers)
        words, reduction = parts_of(given[0], self.size, counts, 0), reduction_of(op, given[0].dtype)
        order: Sequence[int] = range(self.size)
        meeting = step_tables.meeting_rank(self.size, order, reduction)
        if not _staged(given):
            order = step_tables.farthest_first(self.size, meeting)
            given = [_with_parts_in(order, words, buffer) for buffer in given]
        program = step_tables.reduce(self.size, [([rank], words[rank]) for rank in order], meeting)
        return self._collect(program, given, options, reduction)

    def scan(self, buffers: object, op: str = "sum", **options: Unpack[CollectiveOptions]) -> RingResult:
        """Gives each rank the buffers up to and including its own, combined."""
        given = self._alike(buffers)
        program = step_tables.scan(self.size, given[0].words)
        return self._collect(program, given, options, reduction_of(op, given[0].dtype), given[0].shape)

    def _alltoall(
        self, words: BlockWords, buffers: Sequence[CollectiveBuffer], options: ExchangeOptions
    ) -> RingResult:
        order, piece_words = options.pop("order", None), options.pop("piece_words", None)
        if order is not None:
            pieces = pieces_in_order(words, order, piece_words)
            switched = self._if_faster(pieces, buffers, options)
            return self._collect(program_of(self.size, pieces), buffers, options, switched=switched)
        if piece_words is not None:
            raise InputError("piece_words needs an order. Pass order=ring.block_order(...)")
        return self._exchange(words, buffers, options)

    def _exchange(
        self, words: BlockWords, buffers: Sequence[CollectiveBuffer], options: CollectiveOptions
    ) -> RingResult:
        exchange = BlockExchange.planned(words, self._rank_order(buffers, options), self._link)
        return self._placed(self._switch.rerouted(exchange) if self._switch else exchange, buffers, options)

    def _if_faster(
        self, pieces: Sequence[Piece], buffers: Sequence[CollectiveBuffer], options: CollectiveOptions
    ) -> Sequence[Piece]:
        """Pieces of a fixed order, if an Ethernet switch carries them faster than the chain. Else none."""
        has_kernels = self._rank_order(buffers, options) != RankOrder()
        is_faster = self._switch and self._switch.is_faster(self.size, pieces, pieces, has_kernels)
        return pieces if is_faster else ()

    def _rank_order(self, buffers: Sequence[CollectiveBuffer], options: CollectiveOptions) -> RankOrder:
        """Hosts send and place blocks in any order. Kernels need rank order."""
        return RankOrder(_staged(buffers), frozenset(() if options.get("then") is None else range(self.size)))

    def _placed(
        self, exchange: BlockExchange, buffers: Sequence[CollectiveBuffer], options: CollectiveOptions
    ) -> RingResult:
        self._check_unit()
        own = [buffer.content if isinstance(buffer.content, np.ndarray) else None for buffer in buffers]
        sent = [
            buffer if array is None else replace(buffer, content=exchange.sent(rank, array))
            for rank, (buffer, array) in enumerate(zip(buffers, own, strict=True))
        ]
        stages = collective_stages(self, exchange.program, sent, options, switched=exchange.switched)
        exchange = through_memory(exchange, stages, own, self._spare_bytes(), self._link, options)
        result = stages.result(self._execute(stages.last, stages.paired))
        if exchange.fixed.dests:
            return result
        placed = (
            exchange.received(r, np.frombuffer(data, WORD), own[r]) for r, data in enumerate(result.data)
        )
        return replace(result, data=[np.frombuffer(array, buffers[0].dtype) for array in placed])

    def _reduce(
        self,
        buffers: object,
        op: str,
        targets: Sequence[int],
        options: CollectiveOptions,
        direct: Sequence[DirectBlock] = (),
    ) -> RingResult:
        given = self._alike(buffers)
        reduction = reduction_of(op, given[0].dtype)
        meeting = step_tables.meeting_rank(self.size, targets, reduction)
        program = step_tables.reduce(self.size, [(targets, given[0].words)], meeting)
        return self._collect(program, given, options, reduction, given[0].shape, direct)

    def _collect(
        self,
        program: Program,
        buffers: Sequence[CollectiveBuffer],
        options: CollectiveOptions,
        reduction: Reduction | None = None,
        shape: tuple[int, ...] | None = None,
        direct: Sequence[DirectBlock] = (),
        switched: Sequence[Piece] = (),
    ) -> RingResult:
        self._check_unit()
        if reduction and reduction[1] == ReduceNumber.FLOAT and self._collective != "float":
            raise InputError(
                "this ring's collective unit has no float part. Make the ring with collective='float'"
            )
        stages = collective_stages(self, program, buffers, options, reduction, direct, switched)
        return stages.result(self._execute(stages.last, stages.paired), None if direct else shape)

    def _alike(self, buffers: object) -> list[CollectiveBuffer]:
        return alike(buffers_of(buffers, self, self.size))

    def _only(self, rank: int, buffer: CollectiveBuffer) -> list[CollectiveBuffer]:
        return [
            buffer if other == rank else CollectiveBuffer(None, buffer.dtype) for other in range(self.size)
        ]

    def _rank(self, name: str, value: object) -> int:
        return whole(name, value, 0, self.size - 1)

    def _check_unit(self) -> None:
        self._check_open()
        if not self._collective:
            raise InputError(
                "this ring's images have no collective unit. Make the ring without collective=None"
            )


def _staged(buffers: Sequence[CollectiveBuffer]) -> frozenset[int]:
    """The ranks whose buffers come from kernels."""
    return frozenset(rank for rank, buffer in enumerate(buffers) if isinstance(buffer.content, StageOutput))


def _with_parts_in(order: Sequence[int], words: Sequence[int], buffer: CollectiveBuffer) -> CollectiveBuffer:
    """A host's buffer, which has parts of so many words, with those in another order."""
    parts = np.split(np.asarray(buffer.content), np.cumsum(words[:-1], dtype=int))
    return replace(buffer, content=np.concatenate([parts[rank] for rank in order]))
