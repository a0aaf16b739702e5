"""Collects the beats of one output stream into an array or a file."""

from array import array
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dfe.data.beat_block import BeatBlock
from dfe.data.bits import Array, values_of_words
from dfe.data.commit_gate import CommitGate
from dfe.data.images import image_shape
from dfe.data.output_file import OutputFile
from dfe.data.output_format import OutputFormat


class OutputDecoder:
    """The receiver of one output stream. It takes pieces as they arrive, and counts beats and frames.

    With `path`, elements go to that file and not to memory. Memory is only what has not yet been taken.
    """

    def __init__(
        self, format: OutputFormat, *, is_2d: bool, path: Path | None = None, gate: CommitGate | None = None
    ) -> None:
        self.format = format
        self.beats = 0
        """Partial beats count; empty ones do not."""
        self.frames = 0
        self.available = 0
        """Elements that have arrived and not been taken."""
        self.mid_frame = False
        """Whether elements have arrived since the last end of a frame."""
        self._is_2d = is_2d
        self._file = None if path is None else OutputFile(path, format.element, format.media, gate)
        self._held = bytearray()
        self._open_length = 0
        self._lengths = array("q")
        self._repeats = array("q")

    def add(self, piece: BeatBlock) -> None:
        """Decodes the next beats."""
        rows, row_bytes = piece.rows.shape
        length = 0
        if rows and row_bytes:
            decoded = self.format.decode(piece.rows)
            content = decoded.data if decoded.flags.c_contiguous else decoded.tobytes()
            if self._file:
                self._file.append(content)
            else:
                self._held += content
            length = self.format.count(row_bytes)
            self.beats += rows * -(-row_bytes // self.format.beat_bytes)
            self.available += rows * length
        if not piece.last:
            self._open_length += rows * length
            self.mid_frame |= length > 0
        elif rows:
            self._end_frames(self._open_length + length, 1)
            self._end_frames(length, rows - 1)
            self._open_length, self.mid_frame = 0, False

    def make_signed(self, format: OutputFormat) -> None:
        """Reads all that is not yet taken in another format, such as the same with signed integers.

        A format that cuts the beats differently is taken only while nothing is held.
        """
        old = self.format
        is_cut_alike = (format.element.itemsize, format.lanes) == (old.element.itemsize, old.lanes)
        if format.element == old.element or (self._held and not is_cut_alike):
            return
        held = np.frombuffer(self._held, format.element).copy()
        parts = zip(format.element.names or (), format.stream.fields, strict=False)
        columns = [(held[name], field.port.width) for name, field in parts] or [(held, format.width)]
        for column, width in columns:
            if column.dtype.kind == "i":
                column[:] = values_of_words(column[:, None], width, column.dtype)
        self.format, self._held = format, bytearray(held.tobytes())

    def frame_runs(self) -> NDArray[np.int64]:
        """What is left of the ended frames, as rows of a length and how many frames in a row had it."""
        return np.array([self._lengths, self._repeats], np.int64).T

    def take(self, count: int) -> Array:
        """Removes the oldest elements from memory: `count` of them, or all if there are fewer."""
        size = count * self.format.element.itemsize
        taken = np.frombuffer(self._held[:size], self.format.element)
        del self._held[:size]
        self.available -= len(taken)
        self._drop_from_frames(len(taken))
        return taken

    def finish(self, images: tuple[int, ...] = ()) -> Array:
        """Everything that was not taken. A file gets its name now, and is returned as a read-only map."""
        shape: tuple[int, ...] = (self.available,)
        if self._is_2d and len(self._lengths) == 1 and not self.mid_frame:
            rows, length = self._repeats[0], self._lengths[0]
            shape = (rows, length) if rows * length == self.available else shape
        shape = image_shape(shape, images) + self.format.element.shape
        if self._file:
            return self._file.finish(shape)
        held, self._held = self._held, bytearray()
        return np.frombuffer(held, self.format.element.base).reshape(shape)

    def discard(self) -> None:
        """Drops what has arrived, and leaves `path` as it was. Does no harm after `finish`."""
        self._held, self.available = bytearray(), 0
        if self._file:
            self._file.discard()

    def _drop_from_frames(self, count: int) -> None:
        """Takes the oldest elements out of the record of frames. A frame that is cut keeps its rest."""
        lengths, repeats, gone = self._lengths, self._repeats, 0
        while count and gone < len(lengths) and lengths[gone] * repeats[gone] <= count:
            count -= lengths[gone] * repeats[gone]
            gone += 1
        del lengths[:gone], repeats[:gone]
        if not lengths:
            self._open_length -= count
        elif count:
            whole, part = divmod(count, lengths[0])
            repeats[0] -= whole
            if part and repeats[0] > 1:
                repeats[0] -= 1
                lengths.insert(0, lengths[0])
                repeats.insert(0, 1)
            lengths[0] -= part

    def _end_frames(self, length: int, count: int) -> None:
        self.frames += count
        if not count:
            return
        if self._lengths and self._lengths[-1] == length:
            self._repeats[-1] += count
        else:
            self._lengths.append(length)
            self._repeats.append(count)
