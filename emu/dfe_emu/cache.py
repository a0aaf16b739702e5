"""Folders named by content, each made once, however many processes ask for it."""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from threading import Event

from dfe_emu.errors import EmulatorError, TransientError
from dfe_emu.unwanted import is_unwanted

_LAYOUT = "v1"
KEEP_S = 30 * 86_400
EVICT_EVERY_S = 86_400
_EVICTED = ("models", "runtime", "bitstreams", "netlists", "areas", "trials", "digests")
"""These pile up with every edit and upgrade, and nobody holds on to the path of one."""
_OF_TOOLS = ("tools", "versions", "runtime", "prepared")
"""Every other kind holds something of a design."""
_PRIVATE = "private"
_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
_FULL_BYTES = 1 << 20
_MAX_FLUSHES = 100

_private_folder: ContextVar[Path | None] = ContextVar("private_folder", default=None)


def root() -> Path:
    """The cache's folder: `DFE_CACHE`, or the user's own. Deleting it loses nothing but time."""
    if chosen := os.environ.get("DFE_CACHE"):
        return Path(chosen).expanduser().absolute() / _LAYOUT
    import platformdirs

    return platformdirs.user_cache_path("opendfe") / _LAYOUT


def digest(*parts: str | bytes) -> str:
    """A 128-bit name for these parts, in this order."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(os.fsencode(part)).digest())
    return total.hexdigest()[:32]


def private_root(owner: str) -> Path:
    """The folder that holds the `private` folders of one owner, such as a daemon."""
    return root() / _PRIVATE / digest(owner)


@contextlib.contextmanager
def private(folder: Path) -> Iterator[None]:
    """In this block and thread, the entries of designs are kept in `folder`, for this account alone."""
    token = _private_folder.set(folder)
    try:
        yield
    finally:
        _private_folder.reset(token)


def find(kind: str, name: str) -> Path | None:
    """A file of that name in any entry of a kind, even a private one of this account's."""
    patterns = (f"{kind}/*/{name}", f"{_PRIVATE}/*/*/{kind}/*/{name}")
    return next((path for pattern in patterns for path in root().glob(pattern)), None)


def entry(kind: str, key: str, fill: Callable[[Path], None], cancelled: Event | None = None) -> Path:
    """The folder for `key`, filled by `fill` if it is not there yet.

    `fill` works in a scratch folder, which is renamed only when whole. So a folder that exists is good,
    and reading it needs no lock.
    """
    own = None if kind in _OF_TOOLS else _private_folder.get()
    folder = (own or root()) / kind / key
    with contextlib.suppress(OSError):
        if folder.is_dir():
            with contextlib.suppress(OSError):
                os.utime(folder)
            return folder
    import filelock

    def is_cancelled() -> bool:
        return is_unwanted() or bool(cancelled and cancelled.is_set())

    try:
        if own:
            make_private(own)
        folder.parent.mkdir(parents=True, exist_ok=True)
        if kind in _EVICTED:
            _evict_if_due(folder.parent)
        lock = folder.with_name(f"{key}.lock")
        was_tried = lock.exists()
        with filelock.FileLock(lock).acquire(cancel_check=is_cancelled):
            if not folder.is_dir():
                for abandoned in folder.parent.glob(f"{key}.partial*") if was_tried else ():
                    shutil.rmtree(abandoned, ignore_errors=True)
                _make(folder, fill, is_private=own is not None)
    except filelock.Timeout:
        raise EmulatorError("the build was cancelled") from None
    except OSError as error:
        raise TransientError(
            f"cannot build in {folder.parent}: {error}. Set DFE_CACHE to a writable folder with space."
        ) from error
    return folder


def make_private(folder: Path) -> None:
    """Makes a folder in a `private_root`, and that root, if they are not there."""
    for path in (folder.parent, folder):
        path.mkdir(0o700, parents=True, exist_ok=True)


def close_to_others() -> None:
    """Leaves the entries of designs readable by this account alone."""
    for folder in root().glob("*/"):
        if folder.name not in (*_OF_TOOLS, _PRIVATE):
            with contextlib.suppress(OSError):
                folder.chmod(0o700)


def _make(folder: Path, fill: Callable[[Path], None], *, is_private: bool) -> None:
    """Each attempt has a scratch folder of its own, so that what is left of another cannot spoil it."""
    scratch = folder.with_name(f"{folder.name}.partial-{os.urandom(4).hex()}")
    scratch.mkdir(0o700 if is_private else 0o777)
    try:
        try:
            fill(scratch)
        except Exception as error:
            # A tool blames its input, whatever the cause.
            if shutil.disk_usage(scratch).free < _FULL_BYTES or any(sign in str(error) for sign in _FULL):
                raise OSError(_FULL[0]) from error
            raise
        files = [path for path in scratch.rglob("*") if stat.S_ISREG(path.lstat().st_mode)]
        for path in files if is_private else ():
            path.chmod(path.stat().st_mode & 0o700)
        _flush(files)
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _flush(files: Sequence[Path]) -> None:
    """Otherwise a power cut could leave an entry whose files are empty."""
    if len(files) > _MAX_FLUSHES:
        os.sync()
        return
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _evict_if_due(parent: Path) -> None:
    """Looking at every entry for each new one would make a build slower as the cache grows."""
    stamp = parent.with_suffix(".evicted")
    with contextlib.suppress(OSError):
        if not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) > EVICT_EVERY_S:
            stamp.touch(0o600)
            evict(parent)


def evict(parent: Path) -> None:
    """Removes the folders that have long gone unused. Each is renamed first, so one that exists is whole."""
    oldest_s = time.time() - KEEP_S
    for folder in parent.glob("*/"):
        with contextlib.suppress(OSError):
            if folder.is_dir() and folder.stat().st_mtime < oldest_s:
                shutil.rmtree(folder.rename(folder.with_suffix(".old")))
                # Beside a build that was cut short, another may hold the lock by now.
                if not folder.suffix:
                    folder.with_suffix(".lock").unlink()
