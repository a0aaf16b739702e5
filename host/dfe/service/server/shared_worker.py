"""A daemon's board, which users take in turn: none finds another's data, and their images stay private."""

import contextlib
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from dfe.board import Result
from dfe.errors import BoardError, RunError
from dfe.image import Image
from dfe.kernel import is_stock
from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.clock import Steps
from dfe.manager.core.job_store import JobRecord
from dfe.manager.core.live_state import RunningChunk
from dfe.manager.work.board_worker import BoardWorker
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import AssignedChunk
from dfe.runtime.connection import BoardConnection
from dfe.runtime.request import RunRequest
from dfe.service.server.board_records import BoardRecords
from dfe.service.server.journal import JournaledJob, JournaledResult
from dfe.service.server.kernels import UploadedKernels
from dfe.service.wire.errors import DiskFullError, DiskQuotaError
from dfe.transport import Transport
from dfe.transport.emulated import EmulatedTransport
from dfe_emu.errors import TransientError
from dfe_emu.unwanted import is_unwanted

_LOG = logging.getLogger(__name__)

MAX_RUN_BYTES = 2 << 30
"""What one run may move, in and out together, since its output waits in memory."""
RETRY_S = 0.2
"""How often a full disk is tried again."""
BUILD_PATIENCE_S = 600
"""How long a job's build is tried again while it fails for a cause that may pass."""
_LONGEST_REST_S = 30
_SEVERAL_USERS = "*"


class SharedBoardWorker(BoardWorker):
    """A worker that journals each chunk, wipes its board between users, and builds their images privately."""

    def __init__(
        self,
        number: int,
        spec: BoardSpec,
        transport: Transport,
        kernels: UploadedKernels,
        records: BoardRecords,
        owners: Callable[[int], Sequence[JobRecord]],
    ) -> None:
        """`owners` gives the jobs that the board of that number works for."""
        self._owners = owners
        self._number, self._uploads, self._records = number, kernels, records
        self.closed = threading.Event()
        self._probing = threading.Lock()
        self._transports: list[Transport] = []
        """With those that it has had, on which a build may still be under way."""
        self.attach(spec, transport)

    def attach(self, spec: BoardSpec, transport: Transport) -> None:
        """Starts afresh on this transport. It must have been released from any other."""
        super().__init__(spec.name or str(self._number), transport, spec)
        self.connection = _SharedBoardConnection(self)
        self._transports.append(transport)
        if isinstance(transport, EmulatedTransport):
            transport.on_text = self._keep_text

    def release(self) -> bool:
        """Lets go of its port or model, between chunks. Returns False if a probe has that."""
        if self._probing.locked():
            return False
        self.clear()
        return True

    def probe(self) -> Steps[None]:
        with self._probing:
            yield from super().probe()

    def run(self, chunks: Sequence[AssignedChunk[KernelChunks]]) -> Steps[list[AssignedChunk[KernelChunks]]]:
        """While the disk is full it waits."""
        began, board = time.time(), self._number
        ended = yield from super().run(chunks)
        for chunk in cast(list[RunningChunk], ended):
            # A graph keeps its tasks' results itself.
            if not isinstance(record := chunk.job.record, JournaledJob):
                continue
            while (
                isinstance(result := chunk.outcome, Result) and chunk.is_wanted and not self.closed.is_set()
            ):
                # The wait is outside any handler, whose traceback would keep a deleted file open.
                with contextlib.suppress(DiskFullError):
                    kept = JournaledResult(chunk.index, board, began, time.time() - began, result)
                    try:
                        chunk.outcome = record.journal.keep(kept)
                    except DiskQuotaError as error:
                        chunk.outcome = error
                    break
                self.closed.wait(RETRY_S)
                chunk.waited_s += RETRY_S
        return ended

    def close(self) -> None:
        self.closed.set()
        for transport in self._transports:
            transport.close()

    def _keep_text(self, text: bytes) -> None:
        """An uploaded kernel shares its image with no other job, so the text is that job's."""
        for record in set(self._owners(self._number)):
            if isinstance(record, JournaledJob) and record.order.user == self.user:
                record.journal.add_printed(text)

    def check_moved(self, link_bytes: float) -> None:
        if link_bytes > MAX_RUN_BYTES:
            limit = f"{MAX_RUN_BYTES >> 20:,} MiB"
            raise RunError(f"on a daemon one run moves at most {limit}. Cut it up with chunk")

    def clear(self) -> None:
        """Before and after a lease, whose raw packets can reach what a job cannot."""
        self.connection.unload()
        self.needs_wipe = True

    def make(self, image: Image) -> None:
        self.building(image, partial(self.transport.build, image))

    def needs_reload(self, request: RunRequest, unit: int | None = None) -> bool:
        """The trial of an upload builds models, which are as private as its image."""
        if not self.connection.used:
            return False
        with self._uploads.building(Image(self.transport.target, (request.kernel,))):
            return super().needs_reload(request, unit)

    def build_for_lease(self, image: Image) -> None:
        self.building(image, partial(self.transport.build, image), patience_s=0)

    def load_for_lease(self, image: Image, *, fresh: bool) -> None:
        with self.wiping(image, is_leased=True) as wipes:
            self.building(image, partial(self.transport.load, image, fresh=fresh or wipes), patience_s=0)

    def building(
        self, image: Image, work: Callable[[], object], patience_s: float = BUILD_PATIENCE_S
    ) -> None:
        """Does anything that may build an image."""
        give_up_s = None
        for attempt in itertools.count():
            try:
                with self._uploads.building(image):
                    work()
                return
            except (BoardError, TransientError) as error:
                if not isinstance(error, TransientError) and not isinstance(
                    error.__context__, TransientError
                ):
                    raise
                give_up_s = give_up_s or time.monotonic() + patience_s
                if self.closed.is_set() or is_unwanted() or time.monotonic() >= give_up_s:
                    raise BoardError(str(error)) from None
                rest_s = min(2**attempt, _LONGEST_REST_S)
                _LOG.warning("a build will be tried again in %d s: %s", rest_s, error)
            self.closed.wait(rest_s)

    @contextlib.contextmanager
    def wiping(self, image: Image, *, is_leased: bool = False) -> Iterator[bool]:
        number, label, can_load = self._number, self.connection.name, self.transport.can_load
        held = self._records.boards[number]
        # If it turns out to hold another image than it did, somebody has loaded it since.
        is_own = can_load or held.image != image.hash or held.user == self.user
        # The reset of a library kernel clears all that a job can see of it.
        if not is_own and (is_leased or not all(is_stock(kernel) for kernel in image.kernels)):
            raise BoardError(
                f"board {label} holds another user's data, and the daemon cannot load it. An admin can "
                f"`dfe drain {label}`, load it by hand, and put it back with `dfe drain {label} --undo`"
            )
        yield self.needs_wipe and can_load
        while not self.transport.is_emulated:
            try:
                self._records.note_data(number, self.user if is_own else _SEVERAL_USERS, image.hash)
                break
            except DiskFullError:
                if is_leased or self.closed.is_set():
                    raise
            self.closed.wait(RETRY_S)
        self.needs_wipe = False


class _SharedBoardConnection(BoardConnection):
    """A connection whose loads build privately, and are tried again after a passing fault."""

    def __init__(self, worker: SharedBoardWorker) -> None:
        super().__init__(worker.connection.name, worker.transport, worker.spec.clock_hz)
        self._worker = worker

    def load(self, image: Image, wave: Path | None = None, *, fresh: bool = False) -> None:
        self._worker.building(image, partial(super().load, image, wave, fresh=fresh))
