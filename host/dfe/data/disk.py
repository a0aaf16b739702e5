"""Arrays that stay in their files. They are read by position: the pages of a map would count as memory."""

import math
import os
import stat
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from dfe.data.bits import Array, DType
from dfe.errors import InputError

BLOCK_BYTES = 1 << 20
MAX_PIPE_BYTES = 4 << 30
MAX_DEVICE_BYTES = 16 << 20
"""Enough for a terminal, and soon reached by a device that never ends."""


class File:
    """An open file that closes when the last array in it is dropped."""

    def __init__(self, handle: IO[bytes], name: str) -> None:
        self.handle = handle
        self.name = name
        weakref.finalize(self, handle.close)

    @classmethod
    def spool(cls, name: str) -> "File":
        """A temporary file with no path, so nothing is left behind."""
        return cls(tempfile.TemporaryFile(), name)

    @classmethod
    def open(cls, path: Path) -> "File":
        """Opens a file to read. A pipe is first copied, since every value is checked before any is sent."""
        file = cls(path.open("rb"), str(path))
        mode = os.fstat(file.handle.fileno()).st_mode
        if stat.S_ISREG(mode):
            return file
        limit = MAX_PIPE_BYTES if stat.S_ISFIFO(mode) else MAX_DEVICE_BYTES
        spool = cls.spool(file.name)
        while block := file.handle.read(BLOCK_BYTES):
            spool.handle.write(block)
            if spool.handle.tell() > limit:
                raise InputError(f"{path} gives more than {limit >> 20} MiB. Save what you need to a file")
        spool.handle.seek(0)
        return spool

    @property
    def size(self) -> int:
        self.handle.flush()
        return os.fstat(self.handle.fileno()).st_size


@dataclass(frozen=True)
class FileArray:
    """A C-ordered array in a file. Indexing its first axis reads nothing; `np.asarray` does."""

    file: File
    dtype: DType
    shape: tuple[int, ...]
    offset: int = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> "FileArray":
        shape = self.shape[1:]
        row_bytes = math.prod(shape) * self.dtype.itemsize
        if isinstance(index, slice):
            rows = range(len(self))[index]
            index, shape = rows.start, (len(rows), *shape)
        return FileArray(self.file, self.dtype, shape, self.offset + index * row_bytes)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        try:
            content = os.pread(self.file.handle.fileno(), self.nbytes, self.offset)
        except OSError as error:
            raise InputError(f"cannot read {self.file.name}: {error.strerror}") from None
        if len(content) < self.nbytes:
            raise InputError(f"{self.file.name} shrank while in use. Leave it alone until the run ends")
        return np.ndarray(self.shape, self.dtype, content)

    def reshape(self, *shape: int) -> "FileArray":
        return replace(self, shape=shape)


Stored = Array | FileArray


def blocks(array: Stored, length: int, *, framed: bool) -> Iterator[tuple[Array, tuple[int, int], bool]]:
    """Walks an array in blocks of shape (frames, elements, ...) with at most `length` elements.

    With each come the (frame, element) at which it starts, and whether its rows end their frames.
    An array that is not `framed` is one frame.
    """
    frames, frame_length = array.shape[:2] if framed else (1, len(array))
    if framed and 0 < frame_length <= length:
        step = length // frame_length
        for first in range(0, frames, step):
            yield np.asarray(array[first : first + step]), (first, 0), True
    elif frame_length:
        for index in range(frames):
            frame = array[index] if framed else array
            for start in range(0, frame_length, length):
                stop = start + length
                yield np.asarray(frame[start:stop])[None], (index, start), stop >= frame_length
