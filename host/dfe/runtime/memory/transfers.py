"""The host's own reads, writes and clears of board memory. No I/O: packets come in, and packets go out."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfe.errors import BoardError
from dfe.protocol import bulk, packet
from dfe.protocol.memory import TRANSFER, TRANSFER_UNIT, TransferChannel, descriptor_address
from dfe.protocol.packet import DATA_HEADER, ROUTE, PacketKind
from dfe.transport import Buffer

_READ_WINDOW_WORDS = 1 << 16


@dataclass(eq=False)
class MemoryTransfer:
    """One read, write or clear of consecutive bytes."""

    channel: TransferChannel
    address: int
    size: int
    data: NDArray[np.uint8] | None = None
    """What a write sends, or a read fills."""
    on_done: Callable[[], None] = lambda: None
    moved: int = 0
    is_started: bool = False
    is_done: bool = False


class TransferQueue:
    """Makes transfers one after another, in the order that they were added."""

    def __init__(self, board: str, packet_words: int) -> None:
        self._board, self._packet_words = board, packet_words
        self.position = 0
        """The board's place in its chain."""
        self._queue: deque[MemoryTransfer] = deque()
        self._is_polling = False
        self._owed_words = 0

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, transfer: MemoryTransfer) -> MemoryTransfer:
        if transfer.size:
            self._queue.append(transfer)
        else:
            _finish(transfer)
        return transfer

    @property
    def exchange_cycles(self) -> int:
        """The least that the present transfer still takes."""
        return (self._queue[0].size - self._queue[0].moved) // 4 if self._queue else 0

    def packets(self, budget_words: int) -> list[Buffer]:
        """What to send now. Data goes up to the first packet that reaches the budget."""
        if not self._queue:
            return []
        transfer = self._queue[0]
        buffers = [] if transfer.is_started else self._start(transfer)
        if transfer.channel == TransferChannel.READ:
            if self._owed_words >= self._packet_words:
                buffers.append(packet.credit(self._route(), self._owed_words))
                self._owed_words = 0
            return buffers
        if transfer.data is not None and transfer.moved < transfer.size and budget_words > 0:
            size = -(-budget_words // self._packet_words) * 4 * self._packet_words
            rows = transfer.data[None, transfer.moved : transfer.moved + size]
            batch = bulk.packetise(
                rows, self._route(), beat_bytes=1, packet_words=self._packet_words, last=False
            )
            buffers.append(batch.words.data.cast("B"))
            transfer.moved += rows.size
        if (transfer.data is None or transfer.moved == transfer.size) and not self._is_polling:
            buffers.append(packet.read(self._route(), descriptor_address(transfer.channel), 3))
            self._is_polling = True
        return buffers

    def accept(self, header: int, rows: NDArray[np.uint32]) -> None:
        """Takes packets of the transfers' unit, which all have the same header."""
        transfer, kind = self._queue[0] if self._queue else None, DATA_HEADER.get(header, "kind")
        if transfer and kind == PacketKind.WRITE and self._is_polling and rows.shape == (1, 3):
            status, _, room = rows[0].tolist()
            self._is_polling = False
            if TRANSFER.get(status, "overflow"):
                raise self._broken()
            if room or TRANSFER.get(status, "busy"):
                return
        elif transfer and kind == PacketKind.DATA and transfer.channel == TransferChannel.READ:
            assert transfer.data is not None
            data = rows.view(np.uint8)[:, : 4 * rows.shape[1] - DATA_HEADER.get(header, "pad")]
            if transfer.moved + data.size > transfer.size:
                raise self._broken()
            transfer.data[transfer.moved :][: data.size] = data.reshape(-1)
            transfer.moved += data.size
            self._owed_words += rows.size
            if transfer.moved < transfer.size:
                return
        else:
            raise self._broken()
        _finish(self._queue.popleft())

    def _start(self, transfer: MemoryTransfer) -> list[Buffer]:
        transfer.is_started, is_read = True, transfer.channel == TransferChannel.READ
        self._owed_words = _READ_WINDOW_WORDS
        values = [self._route(host=is_read), transfer.address, transfer.size, *[1] * is_read]
        return [packet.write(self._route(), descriptor_address(transfer.channel), values)]

    def _route(self, *, host: bool = False) -> int:
        return ROUTE.pack(board=self.position, unit=TRANSFER_UNIT, host=host)

    def _broken(self) -> BoardError:
        return BoardError(
            f"the memory of board {self._board} gave an answer that its image cannot give. Load it again"
        )


def _finish(transfer: MemoryTransfer) -> None:
    transfer.is_done = True
    transfer.on_done()
