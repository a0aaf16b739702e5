"""Keeps two runs from writing the same file, where the later would replace the other's result.

Within a process, the second claim of a file is refused. Other programs cannot be asked, so a claim notes
each file's version, and the file is replaced only if it still has that.
"""

import contextlib
import fcntl
import gc
import os
import threading
import weakref
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

from dfe.errors import InputError
from dfe.fork_safety import reset_in_child

T = TypeVar("T")


class _ClaimedFiles:
    """The files that this process's unfinished runs will write."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_file: dict[str, OutputFileClaim] = {}


_claims = _ClaimedFiles()
reset_in_child(_claims, _ClaimedFiles.__init__)


class FileVersion:
    """What a file was when it was noted, so that another program's write can be told."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._noted = self._read()
        self._is_taken = False

    def replace_with(self, new: Path) -> bool:
        """Renames `new` over the file, unless that has been written since it was noted."""
        with self._locked():
            if self._read() not in (None, self._noted):
                return False
            new.replace(self._path)
            self._noted = self._read()
        return True

    def take_over(self) -> bool:
        """Whether the file may be written in place: it is as it was noted, or has been taken over already."""
        self._is_taken = self._is_taken or self._read() in (None, self._noted)
        return self._is_taken

    def _read(self) -> tuple[int, ...] | None:
        with contextlib.suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """By a file beside it, which its holder deletes. So one who has waited tries again."""
        path = self._path.with_name(f".dfe-{zlib.crc32(os.fsencode(self._path.name)):08x}.lock")
        while True:
            with path.open("ab") as lock:
                with contextlib.suppress(OSError):  # Some network file systems have no locks.
                    fcntl.flock(lock, fcntl.LOCK_EX)
                if os.fstat(lock.fileno()).st_nlink:
                    try:
                        yield
                    finally:
                        path.unlink(missing_ok=True)
                    return


def version_of(real_path: Path) -> FileVersion:
    """As it was when an unfinished run claimed it, or else as it is now."""
    claim = _claims.by_file.get(str(real_path))
    return claim._files[str(real_path)] if claim and claim._is_active() else FileVersion(real_path)


def check_not_claimed(path: Path) -> None:
    """Refuses an input that an unfinished run will write, since it still has its old content."""
    if file := _first_claimed([os.path.realpath(path)]):
        raise InputError(
            f"an unfinished job writes {file}, so it does not hold that job's result yet. "
            "Wait for the result first"
        )


def _first_claimed(files: Collection[str]) -> str | None:
    def find() -> str | None:
        holders = ((file, _claims.by_file.get(file)) for file in files)
        return next((file for file, holder in holders if holder and holder._is_active()), None)

    if not find():
        return None
    gc.collect()  # The holder may be on a board or manager that was dropped without a close.
    return find()


class OutputFileClaim:
    """The right to write some files. It lasts for a `with` block, or for longer after `keep_while`."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._files: dict[str, FileVersion] = {}
        self._is_active: Callable[[], bool] = lambda: True
        self._is_kept = False
        for path in paths:
            if path.is_char_device():
                continue
            if (file := os.path.realpath(path)) in self._files:
                raise InputError(
                    f"two outputs of this run would be written to {file}. Give each its own file"
                )
            self._files[file] = FileVersion(Path(file))

    def keep_while(self, owner: T, is_unfinished: Callable[[T], bool]) -> None:
        """The claim also ends with its `owner`, to which `is_unfinished` must hold no reference."""
        if self._files:
            held: Any = weakref.ref(owner, lambda _: self._release())
            self._is_active = lambda: (alive := held()) is not None and is_unfinished(alive)
            self._is_kept = True

    def __enter__(self) -> Self:
        if not self._files:
            return self
        with _claims.lock:
            if file := _first_claimed(self._files):
                raise InputError(
                    f"an unfinished job writes {file}, and one result would replace the other. "
                    "Wait for that job's result first, or use another file"
                )
            _claims.by_file.update(dict.fromkeys(self._files, self))
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_kept:
            self._release()

    def _release(self) -> None:
        """Without the lock, since the collector may call it in a thread that has that."""
        for file in self._files:
            if _claims.by_file.get(file) is self:
                _claims.by_file.pop(file, None)
