"""Writes arrays to files in pieces. A file is replaced only once its new content is whole."""

import io
import math
import os
import re
import shutil
import stat
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from dfe.data import png, wav
from dfe.data.bits import Array, DType
from dfe.data.commit_gate import CommitGate
from dfe.data.disk import BLOCK_BYTES, FileArray, OpenFile, Stored, blocks
from dfe.data.file_kinds import SEPARATORS, UNREAD_SUFFIXES
from dfe.data.media import MediaFormatError, MediaInfo
from dfe.data.npy import npy_header
from dfe.data.output_claims import version_of
from dfe.errors import Error, InputError, RunError

_TEXT_BLOCK_LENGTH = 1 << 14
_STANDARD_OUTPUTS = (1, 2)
_MEDIA = {".wav": (wav.check_wav, wav.write_wav), ".png": (png.check_png, png.write_png)}
_OTHER_FORMATS = re.compile(
    r"\.(arrow|avi|coe|feather|fits|fst|gz|hex|html?|jsonl?|m|mem|mif|mp4|nc|npz|pdf|pickle|pkl|pt|py|svg"
    r"|tar|toml|vcd|xml|ya?ml)"
)
"""With `UNREAD_SUFFIXES`, the names under which raw bytes would be a damaged file."""


class OutputConflictError(RunError):
    """Another program wrote an output's file first. The output has been kept under another name."""


def write(path: str | os.PathLike[str], array: Array) -> None:
    """Writes a whole array as .npy, text, sound, a picture or raw bytes, by the suffix of `path`."""
    dtype = array.dtype.newbyteorder("=")
    file = OutputFile(Path(path), dtype)
    try:
        length = max(BLOCK_BYTES // max(dtype.itemsize * math.prod(array.shape[2:]), 1), 1)
        for block, _, _ in blocks(np.atleast_1d(array), length, framed=array.ndim > 1):
            file.append(block.astype(dtype, copy=False).tobytes())
        file.finish(array.shape)
    finally:
        file.discard()


def write_text(file: IO[str], array: Stored, separator: str = " ") -> None:
    """Writes a line for each element of a 1-D array, or else for each run along the last axis.

    A structured array gets a header, then a line for each element.
    """
    names = array.dtype.names
    if names:
        file.write(separator.join(names) + "\n")
    if array.ndim > 2:
        array = array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
    for block, _, last in blocks(array, _TEXT_BLOCK_LENGTH, framed=array.ndim == 2):
        if names:
            table = np.stack([_cells(block.reshape(-1)[name]) for name in names], axis=1)
        else:
            table = _cells(block.reshape(-1)).reshape(block.shape if array.ndim == 2 else (-1, 1))
        ends_line = last or names or array.ndim == 1
        line = separator.join(["%s"] * table.shape[1]) + ("\n" if ends_line else separator)
        file.write(line * len(table) % tuple(table.flat))


def _cells(column: Array) -> Array:
    """Objects that print as the column's values. A row of bytes prints as one hexadecimal number."""
    if column.ndim > 1:
        digits = np.frombuffer(column[:, ::-1].tobytes().hex().encode(), f"S{2 * column[0].nbytes}")
        return np.strings.add("0x", digits.astype(str)).astype(object)
    if column.dtype.kind in "fc":
        # As a Python float, a float32 would show digits that it does not have.
        return column.astype(str).astype(object)
    return (column.view(np.uint8) if column.dtype == bool else column).astype(object)


class OutputFile:
    """An output file that is written in pieces. Its shape need not be known until the end."""

    def __init__(
        self, path: Path, element: DType, media: MediaInfo | None = None, gate: CommitGate | None = None
    ) -> None:
        self._path, self._gate = path, gate
        self._media = media or MediaInfo()
        self._dtype = element.base
        self._suffix = suffix = path.suffix.lower()
        self._separator = SEPARATORS.get(suffix)
        with self._reporting(InputError):
            if _OTHER_FORMATS.fullmatch(suffix) or UNREAD_SUFFIXES.fullmatch(suffix):
                raise MediaFormatError(f"{suffix} files are not written. For raw bytes, name it .bin")
            if suffix in _MEDIA:
                _MEDIA[suffix][0](element)
            self._target = _AtomicWriter(path)
            # Text, sound and pictures are written at the end, when their shape is known.
            temporary = None if self._separator or suffix in _MEDIA else self._target.temporary
            self._elements = temporary or OpenFile.spool(str(path))
            self._offset = self._elements.handle.write(self._header((0,)))

    def append(self, content: bytes | memoryview) -> None:
        try:
            self._elements.handle.write(content)
        except OSError as error:
            raise self._failure(Error, error) from None

    def finish(self, shape: tuple[int, ...]) -> Array:
        """Puts the file in place, and maps the elements."""
        handle = self._elements.handle
        with self._reporting(Error):
            handle.seek(0)
            handle.write(self._header(shape))
            handle.flush()
            array = FileArray(self._elements, self._dtype, shape or (1,), self._offset)
            if self._suffix in _MEDIA:
                # The writers seek, which a pipe cannot.
                with tempfile.TemporaryFile() as encoded, self._target.open() as file:
                    _MEDIA[self._suffix][1](encoded, array, self._media)
                    encoded.seek(0)
                    shutil.copyfileobj(encoded, file)
            elif self._separator:
                with io.TextIOWrapper(self._target.open(), "utf-8", newline="") as text:
                    write_text(text, array, self._separator)
            elif self._elements is not self._target.temporary:
                handle.seek(0)
                with self._target.open() as device:
                    shutil.copyfileobj(handle, device)
            if self._gate:
                self._gate.commit()
            self._target.commit()
            if math.prod(shape):
                mapped: Array = np.memmap(handle, self._dtype, "r", self._offset, shape)
            else:
                mapped = np.frombuffer(b"", self._dtype).reshape(shape)
        self.discard()
        return mapped

    def discard(self) -> None:
        # Closing flushes, which fails again if the disk is full.
        with suppress(OSError):
            self._elements.handle.close()
        self._target.abandon()

    def _header(self, shape: tuple[int, ...]) -> bytes:
        return npy_header(self._dtype, shape) if self._suffix == ".npy" else b""

    def _failure(self, kind: type[Error], error: OSError) -> Error:
        return kind(f"cannot write {self._path}: {error.strerror}. Choose another path, or make room")

    @contextmanager
    def _reporting(self, kind: type[Error]) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise  # A reader such as `head` has seen enough, which a command does not report.
        except MediaFormatError as error:
            raise kind(f"cannot write {self._path}: {error}. Any result can be written as .npy") from None
        except OSError as error:
            raise self._failure(kind, error) from None


class _AtomicWriter:
    """A path to write: through a temporary file beside it, or directly for a device, a pipe or our output."""

    def __init__(self, path: Path) -> None:
        self.temporary: OpenFile | None = None
        self._path = path
        self._descriptor: int | None = None
        status = path.stat() if path.exists() else None
        if status:
            if stat.S_ISDIR(status.st_mode):
                raise InputError(f"cannot write {path}: it is a folder. Name a file in it")
            self._descriptor = next((fd for fd in _STANDARD_OUTPUTS if _is_open_as(fd, status)), None)
            if self._descriptor is None and not os.access(path, os.W_OK):
                raise InputError(f"cannot write {path}: it is read-only. Choose another path")
            if self._descriptor is not None or not stat.S_ISREG(status.st_mode):
                return
        self._path = Path(os.path.realpath(path))
        if not self._path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {self._path.parent}. Create it first")
        self._version = version_of(self._path)
        self._temporary_path = self._path.with_name(f".dfe-{os.urandom(8).hex()}.part")
        self.temporary = OpenFile(self._temporary_path.open("x+b"), str(path))
        self._remove_temporary = weakref.finalize(self, self._temporary_path.unlink, missing_ok=True)
        if status:
            self._temporary_path.chmod(stat.S_IMODE(status.st_mode))

    def open(self) -> io.BufferedWriter:
        descriptor = self.temporary.handle.fileno() if self.temporary else self._descriptor
        return self._path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")

    def commit(self) -> None:
        if self.temporary and not self._version.replace_with(self._temporary_path):
            kept = self._path.with_stem(f"{self._path.stem[:100]}.conflict-{os.urandom(4).hex()}")
            self._temporary_path.rename(kept)
            raise OutputConflictError(
                f"another program wrote {self._path} during this run, so that was left as it is. "
                f"This run's output is in {kept}. Give each run its own file"
            )

    def abandon(self) -> None:
        if self.temporary:
            self._remove_temporary()


def _is_open_as(descriptor: int, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), status)
    except OSError:
        return False
