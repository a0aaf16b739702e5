"""The daemon's SQLite file, and the folder of large inputs and outputs beside it."""

import contextlib
import errno
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from dfe.errors import InputError
from dfe.service.server import event_log
from dfe.service.wire.errors import DiskFullError
from dfe_emu import cache

RESERVE_BYTES = 64 << 20
"""New work must leave this much, for the work that has been accepted."""
_OWN_NAMES = ("files", "lock", "state.sqlite", "state.sqlite-wal", "state.sqlite-shm")

MIGRATIONS = (
    """
    CREATE TABLE users (name TEXT PRIMARY KEY, is_admin INTEGER NOT NULL, quota INTEGER);
    CREATE TABLE tokens (hash TEXT PRIMARY KEY, user TEXT NOT NULL REFERENCES users);
    CREATE TABLE drained (board INTEGER PRIMARY KEY, address TEXT NOT NULL);
    CREATE TABLE kernels (
        user TEXT NOT NULL, digest TEXT NOT NULL, uploaded REAL NOT NULL, seal BLOB NOT NULL,
        PRIMARY KEY (user, digest)
    );
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        user TEXT NOT NULL,
        key TEXT,
        kernel TEXT NOT NULL,  -- its digest; of a graph, all of those, with spaces between
        stem TEXT NOT NULL,  -- of its files: STEM.in is its parcel, and STEM.out has those of its chunks
        finished REAL,
        status TEXT NOT NULL,  -- JobStatus, as it was accepted or as it ended
        body BLOB,  -- in place of STEM.in
        literals BLOB,
        extents BLOB,  -- the result's parcel: rows of int64 (is in STEM.out or else literals, offset, size)
        UNIQUE (user, key)
    );
    CREATE INDEX jobs_by_end ON jobs (finished);
    CREATE INDEX jobs_by_user ON jobs (user, id);
    CREATE TABLE chunks (
        job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        board INTEGER NOT NULL,
        began REAL NOT NULL,
        seconds REAL NOT NULL,
        offset INTEGER, size INTEGER, crc INTEGER,  -- of its parcel in STEM.out
        parcel BLOB,  -- in place of those
        PRIMARY KEY (job, number)
    );
    """,
    """
    CREATE TABLE boards (
        position INTEGER PRIMARY KEY,  -- in the last pool; beyond its end, boards that have left it
        address TEXT NOT NULL,
        traits TEXT,  -- JSON: what tells emulated boards apart
        is_drained INTEGER NOT NULL,
        user TEXT,  -- of a real board: whose data it holds
        image TEXT  -- and the hash of the image that this is in
    );
    INSERT INTO boards (position, address, is_drained) SELECT board, address, 1 FROM drained;
    DROP TABLE drained;
    CREATE INDEX jobs_by_kernel ON jobs (user, kernel)
    """,
    """
    ALTER TABLE tokens ADD expires REAL;
    ALTER TABLE boards ADD name TEXT;
    ALTER TABLE users ADD disk_quota INTEGER;
    ALTER TABLE users ADD disk_bytes INTEGER NOT NULL DEFAULT 0;  -- of their kernels and jobs, by triggers
    ALTER TABLE jobs ADD bytes INTEGER NOT NULL DEFAULT 0;  -- what it has or has reserved; 0 if not yet known
    UPDATE users SET disk_bytes = (SELECT total(length(seal)) FROM kernels WHERE user = name);
    CREATE TRIGGER kernel_added AFTER INSERT ON kernels BEGIN
        UPDATE users SET disk_bytes = disk_bytes + length(new.seal) WHERE name = new.user; END;
    CREATE TRIGGER kernel_deleted AFTER DELETE ON kernels BEGIN
        UPDATE users SET disk_bytes = disk_bytes - length(old.seal) WHERE name = old.user; END;
    CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
        UPDATE users SET disk_bytes = disk_bytes + new.bytes WHERE name = new.user; END;
    CREATE TRIGGER job_resized AFTER UPDATE OF bytes ON jobs BEGIN
        UPDATE users SET disk_bytes = disk_bytes + new.bytes - old.bytes WHERE name = new.user; END;
    CREATE TRIGGER job_deleted AFTER DELETE ON jobs BEGIN
        UPDATE users SET disk_bytes = disk_bytes - old.bytes WHERE name = old.user; END;
    DROP INDEX jobs_by_user;
    CREATE INDEX jobs_by_user ON jobs (user, finished);
    CREATE TABLE printed (
        job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        kept BLOB NOT NULL,  -- the start and the end of what its kernel has printed
        bytes INTEGER NOT NULL  -- of the whole
    );
    CREATE TABLE usage (
        user TEXT NOT NULL,
        start INTEGER NOT NULL,  -- of a quarter of an hour
        seconds REAL NOT NULL,
        PRIMARY KEY (start, user)
    )
    """,
    """
    ALTER TABLE boards ADD number INTEGER;  -- as the stored jobs know it; null if they do not
    UPDATE boards SET number = position
    """,
)
"""Each takes the schema to the next version, SQLite's `user_version`. A released one never changes."""


class StateDatabase:
    """The daemon's state folder.

    Threads may share it. What is written survives the process; what is `lasting`, a power cut too.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.files = folder, folder / "files"
        self.promised_bytes = 0
        """The room that accepted jobs are known to need for output that is yet to be written."""
        self._lock = threading.Lock()
        self._owner = filelock.FileLock(folder / "lock", mode=0o600, thread_local=False)
        with contextlib.ExitStack() as on_error:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
                self.files.mkdir(0o700, exist_ok=True)
                self._owner.acquire(blocking=False)
                on_error.callback(self._owner.release)
                (path := folder / "state.sqlite").touch(0o600)
                self._close_to_others()
                self._sql = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                on_error.callback(self._sql.close)
                self._migrate()
            except filelock.Timeout:
                raise InputError(
                    f"another daemon uses {folder}. Stop it, or give this one its own --state"
                ) from None
            except (OSError, sqlite3.Error) as error:
                raise InputError(
                    f"cannot keep the daemon's state in {folder}: {error}. See --state"
                ) from None
            on_error.pop_all()

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self.files).free

    def check_room(self, size_bytes: int) -> None:
        if self.free_bytes < RESERVE_BYTES + size_bytes:
            raise DiskFullError

    def promise(self, size_bytes: int) -> None:
        """Adds to `promised_bytes`, or takes from it."""
        with self._lock:
            self.promised_bytes += size_bytes

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._sql.execute(query, values).fetchall()

    @contextlib.contextmanager
    def writing(self, *, is_lasting: bool = True) -> Iterator[sqlite3.Connection]:
        with self._lock, if_full():
            self._sql.execute(f"PRAGMA synchronous = {'FULL' if is_lasting else 'NORMAL'}")
            with self._sql:
                self._sql.execute("BEGIN IMMEDIATE")
                yield self._sql

    def make_lasting(self, name: str) -> None:
        """A file, if it is there, and its name."""
        with if_full(), contextlib.suppress(FileNotFoundError):
            for path in (self.files / name, self.files):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def purge(self) -> None:
        """After a deletion: gives its room back, and empties the log, which still has what was deleted."""
        with self._lock, contextlib.suppress(sqlite3.OperationalError):
            self._sql.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._sql.close()
        self._owner.release()

    def _close_to_others(self) -> None:
        """The folder itself stays as it is if it has other uses, as a home folder would."""
        found = list(self.folder.iterdir())
        own = [path for path in found if path.name in _OWN_NAMES or path.name.startswith(event_log.NAME)]
        for path in [*own, *self.files.iterdir(), *[self.folder] * (own == found)]:
            if (mode := path.stat().st_mode) & 0o077:
                with contextlib.suppress(PermissionError):
                    path.chmod(mode & 0o700)

    def _migrate(self) -> None:
        ((version,),) = self.rows("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise InputError(
                f"{self.folder} has version {version}, and this program reads up to {len(MIGRATIONS)}. "
                "Upgrade OpenDFE"
            )
        settings = ("auto_vacuum = INCREMENTAL",) * (not version) + (
            "journal_mode = WAL",
            "foreign_keys = ON",
            "secure_delete = ON",
        )
        for setting in (*settings, f"journal_size_limit = {8 << 20}"):
            self.rows(f"PRAGMA {setting}")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._sql.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
        if version == 1:
            # It overwrote nothing that it deleted, and built uploads in the cache that others can read.
            with contextlib.suppress(sqlite3.OperationalError):
                self.rows("VACUUM")
            self.purge()
            if self.rows("SELECT 1 FROM sqlite_sequence UNION SELECT 1 FROM kernels"):
                cache.close_to_others()


@contextlib.contextmanager
def if_full() -> Iterator[None]:
    """Turns the errors of a full disk into `DiskFullError`."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFullError from None
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise
        raise DiskFullError from None
