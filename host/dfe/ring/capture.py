"""An output of a stage whose beats are kept as they are, on the host or in board memory."""

from dataclasses import dataclass, field

import numpy as np

from dfe.data import BeatBlock
from dfe.data.buffer_contents import BufferContents
from dfe.runtime.endpoints.buffer_stream import BufferOutputChannel
from dfe.runtime.endpoints.stream import OutputChannel


class BeatBuffer(BufferContents):
    """Room in board memory for the bytes of an output's beats, whatever their format."""

    holds_beats = True

    def __init__(self, size_bytes: int) -> None:
        super().__init__(np.zeros(size_bytes, np.uint8), handle=True)


@dataclass(eq=False)
class OutputCapture:
    """What an output gave. Its stage's result has nothing of it."""

    buffer: BeatBuffer | None = None
    pieces: list[BeatBlock] = field(default_factory=list)
    """If it has no buffer."""
    size_bytes: int = 0
    frames: int = 0
    is_mid_frame: bool = False

    def add(self, piece: BeatBlock) -> None:
        self.pieces.append(BeatBlock(piece.rows.copy(), piece.last))
        self.size_bytes += piece.rows.size

    def finish(self, channel: OutputChannel) -> None:
        self.frames, self.is_mid_frame = channel.frames, channel.is_mid_frame
        if isinstance(channel, BufferOutputChannel):
            self.size_bytes = channel.written_bytes
