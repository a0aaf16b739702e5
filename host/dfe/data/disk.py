"""Arrays that stay in their files. They are read by position: the pages of a map would count as memory."""

import math
import os
import stat
import tempfile
import weakref
import zlib
from array import array as typed_array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

import numpy as np

from dfe.data.bits import Array, DType
from dfe.errors import InputError

BLOCK_BYTES = 1 << 20
MAX_PIPE_BYTES = 4 << 30
MAX_DEVICE_BYTES = 16 << 20
"""Enough for a terminal, and soon reached by a device that never ends."""
_CHECKED_BYTES = 1 << 14
"""An input has a checksum for each part of this size."""


class OpenFile:
    """An open file that closes when the last array in it is dropped."""

    def __init__(self, handle: IO[bytes], name: str) -> None:
        self.handle = handle
        self.name = name
        weakref.finalize(self, handle.close)

    @classmethod
    def spool(cls, name: str) -> Self:
        """A temporary file with no path, so nothing is left behind."""
        return cls(tempfile.TemporaryFile(), name)

    @classmethod
    def open(cls, path: Path) -> Self:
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
        """Its bytes now."""
        self.handle.flush()
        return os.fstat(self.handle.fileno()).st_size

    def read(self, offset: int, size: int) -> bytes | memoryview:
        """Exactly those bytes, or else `InputError`."""
        try:
            content = os.pread(self.handle.fileno(), size, offset)
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}") from None
        if len(content) < size:
            raise InputError(f"{self.name} shrank while in use. Leave it alone until the run ends")
        return content


class InputFile(OpenFile):
    """A user's file. A read gives what it held at `watch`, or raises."""

    _stamp: tuple[int, int] | None = None
    _checksums: "typed_array[int] | None" = None

    def watch(self) -> None:
        """Notes its size and the time of its last change."""
        self._stamp = self._stamp_now()

    def take_checksums(self) -> None:
        """From now on its content is compared, since writes through a memory map may not change its time."""
        if (size := self.size) > BLOCK_BYTES:
            checksums = typed_array("I")
            for start in range(0, size, BLOCK_BYTES):
                checksums.extend(_checksums(self.read(start, min(BLOCK_BYTES, size - start))))
            self._checksums = checksums

    def check_unchanged(self) -> None:
        """Raises `InputError` if its size or time has changed since `watch`."""
        if self._stamp and self._stamp != self._stamp_now():
            raise self._changed()

    def read(self, offset: int, size: int) -> bytes | memoryview:
        if self._checksums is None or self._stamp is None:
            content = super().read(offset, size)
            self.check_unchanged()
            return content
        first, last = offset // _CHECKED_BYTES, -(-(offset + size) // _CHECKED_BYTES)
        start = first * _CHECKED_BYTES
        content = super().read(start, min(last * _CHECKED_BYTES, self._stamp[0]) - start)
        if _checksums(content) != self._checksums[first:last].tolist():
            raise self._changed()
        return memoryview(content)[offset - start :][:size]

    def _stamp_now(self) -> tuple[int, int]:
        return self.size, os.fstat(self.handle.fileno()).st_mtime_ns

    def _changed(self) -> InputError:
        return InputError(
            f"{self.name} changed while in use. Leave it alone until the run ends, or pass a copy"
        )


def _checksums(content: bytes | memoryview) -> list[int]:
    view = memoryview(content)
    return [zlib.crc32(view[at : at + _CHECKED_BYTES]) for at in range(0, len(view), _CHECKED_BYTES)]


@dataclass(frozen=True)
class FileArray:
    """A C-ordered array in a file. Indexing its first axis reads nothing; `np.asarray` does."""

    file: OpenFile
    dtype: DType
    shape: tuple[int, ...]
    offset: int = 0

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes of all its elements."""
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
        return np.ndarray(self.shape, self.dtype, self.file.read(self.offset, self.nbytes))

    def reshape(self, *shape: int) -> "FileArray":
        """The same elements in another shape."""
        return replace(self, shape=shape)


Stored = Array | FileArray


class ArraySpool:
    """Gathers blocks of shape (frames, elements, ...) into one array, in memory or in a temporary file."""

    def __init__(self, name: str | None) -> None:
        self._file = None if name is None else OpenFile.spool(name)
        self._held = bytearray()
        self._dtype: DType = np.dtype(np.uint8)
        self._item_shape: tuple[int, ...] = ()

    @classmethod
    def beside(cls, array: Stored) -> Self:
        """One that keeps its blocks in a file if that array is in one."""
        return cls(array.file.name if isinstance(array, FileArray) else None)

    def add(self, block: Array) -> None:
        """Appends a block."""
        self._dtype, self._item_shape = block.dtype, block.shape[2:]
        if self._file:
            self._file.handle.write(block.tobytes())
        else:
            self._held += block.tobytes()

    def finish(self, shape: tuple[int, ...]) -> Stored:
        """`shape` counts the elements. The axes within one are added."""
        if not self._file:
            return np.ndarray(shape + self._item_shape, self._dtype, self._held)
        self._file.handle.flush()
        return FileArray(self._file, self._dtype, shape + self._item_shape)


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


def transposed(array: FileArray) -> FileArray:
    """A copy in a temporary file, with its axes reversed."""
    copy = FileArray(OpenFile.spool(array.file.name), array.dtype, array.shape[::-1])
    os.posix_fallocate(
        copy.file.handle.fileno(), 0, copy.nbytes
    )  # A map of a full disk would end the process.
    elements = np.memmap(copy.file.handle, copy.dtype, "r+", shape=copy.shape).T.flat
    for block, (_, start), _ in blocks(array.reshape(math.prod(array.shape)), BLOCK_BYTES // 8, framed=False):
        elements[start : start + block.size] = block[0]
    return copy
