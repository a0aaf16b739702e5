"""The kernels that users have uploaded. Each user has their own, and its images go when it does."""

import contextlib
import hashlib
import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from cachetools import LRUCache

from dfe.errors import KernelError, unknown_name
from dfe.image import Image
from dfe.kernel import Kernel, library_kernel, unseal
from dfe.library import LIBRARY
from dfe.service.server.database import StateDatabase
from dfe.service.server.disk_quota import check_quota
from dfe.service.wire.errors import CacheError, DiskFullError, ForbiddenError
from dfe.service.wire.messages import User
from dfe.transport.relay.connection import UPLOAD_CURE
from dfe_emu import cache
from dfe_emu.errors import TransientError
from dfe_emu.sandbox import Sandbox

MAX_SEAL_BYTES = 64 << 20
MAX_RECENT_BYTES = MAX_SEAL_BYTES
"""Of the seals of the kernels that stay in memory for their next job."""
_LEAST_COUNTED_BYTES = MAX_RECENT_BYTES // 64
_NAME_DIGITS = 32
"""Of a digest, in the name of a folder."""
_EXPIRED = """
    SELECT user, digest FROM kernels WHERE uploaded < ?
    AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.user = kernels.user AND kernel = digest)
    AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.user = kernels.user AND instr(kernel, digest))
"""
"""The first test is quick, and the second finds graphs too. One that was forgotten was `uploaded` at 0."""


class UploadedKernels:
    """The stored kernels of all users.

    What is built from uploads is in a private part of the cache, in a folder for each set of kernels.
    """

    def __init__(
        self,
        database: StateDatabase,
        sandbox: Sandbox | None,
        keep_s: float,
        on_delete: Callable[[str], None],
    ) -> None:
        """`on_delete` gets the digest of each kernel that has expired, even while a build holds it."""
        self.sandbox = sandbox
        self._database, self._keep_s, self._on_delete = database, keep_s, on_delete
        self._recent = LRUCache[tuple[str, str], tuple[Kernel, int]](MAX_RECENT_BYTES, lambda pair: pair[1])
        self._recent_lock = threading.Lock()
        self._root = cache.private_root(str(database.folder))
        self._holds = Counter[str]()
        self._is_due = False
        self._lock = threading.Lock()

    def check_right(self, user: User) -> None:
        if not (self.sandbox or user.is_admin):
            raise ForbiddenError(
                "this daemon has no sandbox, so only its admins may run their own Verilog or parameters. "
                "Use a library kernel as it is, or ask the admin to install bubblewrap"
            )

    def add(self, user: User, seal: bytes) -> str:
        self.check_right(user)
        self._database.check_room(len(seal))
        digest = hashlib.sha256(seal).hexdigest()
        if not self._database.rows("SELECT 1 FROM kernels WHERE user = ? AND digest = ?", user.name, digest):
            check_quota(self._database, user.name, len(seal), "this kernel")
        with self._held([digest]), _as_refusal():
            self._unsealed(seal, digest)
            with self._database.writing() as sql:
                sql.execute(
                    "INSERT INTO kernels VALUES (?, ?, ?, ?) "
                    "ON CONFLICT (user, digest) DO UPDATE SET uploaded = excluded.uploaded",
                    [user.name, digest, time.time(), seal],
                )
        return digest

    def find(self, user: User, name: str) -> Kernel:
        if name in LIBRARY:
            return library_kernel(name)
        kernel = self._stored(user.name, name)
        self.check_right(user)
        return kernel

    def hold(self, holder: contextlib.ExitStack, user: User, name: str) -> Kernel:
        """As `find`. The kernel does not expire until the `holder` is closed."""
        with contextlib.ExitStack() as held, _as_refusal():
            if name not in LIBRARY:
                held.enter_context(self._held([name]))
            kernel = self.find(user, name)
            holder.push(held.pop_all())
        return kernel

    @contextlib.contextmanager
    def building(self, image: Image) -> Iterator[None]:
        """Around all that may build an image. If that has an upload in it, it is kept private."""
        uploads = {kernel.digest: kernel for kernel in image.kernels if kernel.spec.is_sealed}
        if not uploads:
            yield
            return
        with self._held(uploads):
            for digest, kernel in uploads.items():
                if not os.path.isdir(self._folder([digest]) / "memories"):  # noqa: PTH112
                    # The cache may have been deleted, with its memory files.
                    self._unsealed(kernel.sealed, digest)
            with cache.private(self._folder(uploads)):
                yield

    def expire(self) -> None:
        """Deletes the kernels that are old and unused, and then every folder that is of no kernel."""
        with self._lock:
            self._is_due = False
            expired = self._database.rows(_EXPIRED, max(time.time() - self._keep_s, 1))
            if rows := [(user, digest) for user, digest in expired if digest not in self._holds]:
                with contextlib.suppress(DiskFullError), self._database.writing() as sql:
                    sql.executemany("DELETE FROM kernels WHERE user = ? AND digest = ?", rows)
                self._database.purge()
                with self._recent_lock:
                    for key in rows:
                        self._recent.pop(key, None)
            with contextlib.suppress(OSError):
                self._sweep()
        for _, digest in expired:
            self._on_delete(digest)

    def expire_if_due(self) -> None:
        if self._is_due:
            self.expire()

    def _sweep(self) -> None:
        os.utime(self._root)
        cache.evict(self._root.parent)
        stored = (digest for (digest,) in self._database.rows("SELECT digest FROM kernels"))
        needed = {digest[:_NAME_DIGITS] for digest in (*stored, *self._holds)}
        for folder in list(self._root.iterdir()):
            if not needed.issuperset(folder.name.split("-")):
                # Renamed first, so that a kill cannot leave an entry with half of its files.
                shutil.rmtree(folder.rename(self._root / os.urandom(4).hex()), ignore_errors=True)

    @contextlib.contextmanager
    def _held(self, digests: Iterable[str]) -> Iterator[None]:
        counts = Counter(list(digests))
        with self._lock:
            self._holds += counts
        try:
            yield
        finally:
            with self._lock:
                self._holds -= counts
                self._is_due = True

    def _folder(self, digests: Iterable[str]) -> Path:
        return self._root / "-".join(sorted(digest[:_NAME_DIGITS] for digest in digests))

    def _unsealed(self, seal: bytes, digest: str) -> Kernel:
        folder = self._folder([digest])
        with cache.private(folder):
            kernel = unseal(seal, self.sandbox)
        with contextlib.suppress(OSError):
            cache.make_private(folder)
            (folder / "memories").mkdir(exist_ok=True)
        return kernel

    def _stored(self, user: str, digest: str) -> Kernel:
        with self._recent_lock:
            if known := self._recent.get((user, digest)):
                return known[0]
        rows = self._database.rows("SELECT seal FROM kernels WHERE user = ? AND digest = ?", user, digest)
        if not rows:
            raise KernelError(f"{unknown_name('kernel', digest, LIBRARY)}, {UPLOAD_CURE}")
        kernel = self._unsealed(seal := rows[0][0], digest)
        with self._recent_lock:
            self._recent[user, digest] = kernel, max(len(seal), _LEAST_COUNTED_BYTES)
        return kernel


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except TransientError as error:
        raise CacheError(f"the daemon's cache fails: {error}") from None
