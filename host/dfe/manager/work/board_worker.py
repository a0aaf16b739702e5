"""A worker that is a board behind a transport."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dfe.board import Result
from dfe.data.commit_gate import CommitGate
from dfe.errors import BoardError, Error, KernelError, RunError
from dfe.image import Image
from dfe.kernel import Kernel
from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.clock import Steps
from dfe.manager.core.hub_bandwidth import HubBandwidthModel
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import AssignedChunk
from dfe.manager.work.job_data import ResidentData
from dfe.runtime.connection import BoardConnection
from dfe.runtime.request import RunRequest
from dfe.runtime.run_session import RunSession
from dfe.transport import Transport
from dfe.transport.emulated import EmulatedTransport

_TOO_LARGE: set[str] = set()
"""The hashes of images that could not be built with a memory unit, which they can do without."""


class BoardWorker:
    """A `ChunkWorker` for a real or emulated board."""

    def __init__(
        self, name: str, transport: Transport, spec: BoardSpec, hub: HubBandwidthModel | None = None
    ) -> None:
        self.transport = transport
        self.spec, self.user = spec, ""
        self.needs_wipe = False
        """Whether its RAM may hold what its user must not find."""
        self._hub = hub
        self.connection = BoardConnection(name, transport, spec.clock_hz)
        self._resident = ResidentData(self.connection.memory)
        self._kernels: tuple[str, ...] = ()
        self._runs: dict[AssignedChunk[KernelChunks], RunSession] = {}
        self._has_nominal_reload = transport.is_emulated and spec.reload_s == transport.target.reload_s
        self._measured_s = 0.0
        self._last_tried: Image | None = None
        self._last_good: Image | None = None

    @property
    def kernels(self) -> tuple[str, ...]:
        return self._kernels if self.connection.image else ()

    def hand_to(self, user: str) -> None:
        if user != self.user:
            self.user, self.needs_wipe, self._kernels = user, True, ()

    def has_data(self, work: KernelChunks) -> bool:
        return self._resident.has(work.data)

    def holds(self, image: Image) -> bool:
        return self.connection.image == image and not self.needs_wipe

    def make(self, image: Image) -> None:
        """Builds an image."""
        self.transport.build(image)

    def build(self, works: Sequence[KernelChunks]) -> Steps[None]:
        self._with_image(works, lambda image: self._build(image, works[0].request.wave))
        yield 0.0

    def _build(self, image: Image, wave: Path | None) -> None:
        transport = self.transport
        if isinstance(transport, EmulatedTransport) and wave:
            transport.build(image, "vcd" if wave.suffix.lower() == ".vcd" else "fst")
        elif transport.is_emulated:
            self.make(image)
        elif not wave:
            # The tools may be missing. The load will say so, unless the board has the image already.
            with contextlib.suppress(BoardError):
                self.make(image)

    def load(self, works: Sequence[KernelChunks]) -> Steps[None]:
        kernels = tuple(work.kernel for work in works)
        self._with_image(works, lambda image: self.put(image, kernels, works[0].request.wave))
        yield self.spec.reload_s

    def put(self, image: Image, kernels: tuple[str, ...], wave: Path | None = None) -> None:
        self._last_tried = image
        with self.wiping(image) as fresh:
            self.connection.ensure(image, wave=wave, fresh=fresh)
        self._last_good = image
        if load_s := self.transport.load_s:
            self.spec = replace(self.spec, reload_s=load_s)
        self._kernels = kernels

    @contextlib.contextmanager
    def wiping(self, image: Image) -> Iterator[bool]:
        """Around a load for its user. Gives whether that must be a fresh one."""
        yield self.needs_wipe
        self.needs_wipe = False

    def needs_reload(self, request: RunRequest, unit: int | None = None) -> bool:
        """Whether the run could see what an earlier one left. Raises `RunError` if no load can clear that."""
        reason = self.connection.reason_to_reload(request, unit)
        if reason and not self._runs:
            self.connection.check_can_reload(request, reason)
        return bool(reason)

    def reload(self) -> Steps[None]:
        """Between runs. Its time counts as that of the chunk which waits, and so in the job's speed."""
        assert self.connection.image
        self.connection.ensure(self.connection.image, fresh=True)
        yield self.spec.reload_s

    def check_moved(self, link_bytes: float) -> None:
        """Raises `RunError` if one run may not move so much."""

    def learn_reload(self, time_s: float) -> None:
        """Promises count on the figure, so it rises at once and falls slowly."""
        if self._has_nominal_reload:
            self._measured_s = max(time_s, (3 * self._measured_s + time_s) / 4)
            self.spec = replace(self.spec, reload_s=self._measured_s)

    def probe(self) -> Steps[None]:
        """By an image that needs no build, if it can. The fault may lie with that, so a plain one follows."""
        self._kernels = ()
        self.connection.unload()
        known = {image.hash: image for image in (self._last_good, self._last_tried) if image}
        for image in known.values():
            with contextlib.suppress(Error):
                self.connection.ensure(image)
                break
        else:
            self.connection.ensure(Image(self.transport.target, (Kernel("loopback"),)))
        self.connection.unload()
        yield self.spec.reload_s

    def run(self, chunks: Sequence[AssignedChunk[KernelChunks]]) -> Steps[list[AssignedChunk[KernelChunks]]]:
        try:
            while not (ended := self._ended(list(chunks))):
                yield from self._exchange() if self._runs else self.reload()
        except BaseException:
            for chunk in list(self._runs):
                self._end(chunk)
            raise
        for chunk in ended:
            self._end(chunk)
            if chunk.is_wanted and isinstance(chunk.outcome, Result):
                chunk.work.write(chunk.index, chunk.outcome, chunk.confirm)
        return ended

    def close(self) -> None:
        self.transport.close()

    def _with_image(self, works: Sequence[KernelChunks], use: Callable[[Image], None]) -> None:
        """Builds or loads their image. It has the memory unit for whole inputs only if that fits too."""
        target = self.transport.target
        plain = Image(target, tuple(kernel for work in works for kernel in work.image_kernels))
        if target.memory_bytes and not plain.memory and any(one.wants_memory_unit for one in works):
            image = Image(target, plain.kernels, memory=True)
            if image.hash not in _TOO_LARGE:
                with contextlib.suppress(KernelError):
                    use(image)
                    return
                use(plain)
                _TOO_LARGE.add(image.hash)
                return
        use(plain)

    def _ended(self, chunks: Sequence[AssignedChunk[KernelChunks]]) -> list[AssignedChunk[KernelChunks]]:
        """Starts those that are new. One that waits for a load is not overtaken."""
        ended, may_start = [], True
        for chunk in chunks:
            try:
                if may_start and chunk.is_wanted and chunk not in self._runs:
                    may_start = self._start(chunk)
            except Exception as error:
                chunk.outcome = error
                ended.append(chunk)
            else:
                if not chunk.is_wanted or (chunk in self._runs and self._runs[chunk].is_over):
                    ended.append(chunk)
        return ended

    def _start(self, chunk: AssignedChunk[KernelChunks]) -> bool:
        """Returns False if the board must first be loaded again."""
        if not self.connection.image:
            raise BoardError(f"board {self.connection.name} has lost its image")
        request = chunk.work.chunk(chunk.index)
        if self.needs_reload(request):
            return False
        data, capacity = chunk.work.data, self.transport.target.memory_bytes * self.connection.image.memory
        if data.has_whole and data.wanted_bytes <= capacity:
            request = data.from_memory(request)
        if request.used_buffers:
            self.connection.memory.make_room(request.used_buffers)
        if request.commit_gate:
            request = replace(request, commit_gate=_ConfirmedGate(request.commit_gate, chunk.confirm))
        self._runs[chunk] = self.connection.open(RunSession, request)
        return True

    def _exchange(self) -> Steps[None]:
        connection, bytes_before = self.connection, self.connection.link_bytes
        time_s = connection.send() / self.spec.clock_hz
        yield time_s
        connection.receive()
        moved, waited_s = connection.link_bytes - bytes_before, 0.0
        if self._hub and time_s and any(chunk.is_wanted for chunk in self._runs):
            waited_s = time_s * (self._hub.stretch(self, moved / time_s) - 1)
        for chunk, run in self._runs.items():
            chunk.link_bytes += moved / len(self._runs)
            chunk.waited_s += waited_s
            try:
                self.check_moved(0 if run.is_over else chunk.link_bytes)
            except RunError as error:
                run.fail(error)
        if waited_s:
            yield waited_s

    def _end(self, chunk: AssignedChunk[KernelChunks]) -> None:
        if run := self._runs.pop(chunk, None):
            if not run.is_over:
                run.fail(RunError("the chunk was abandoned"))
            if run.request.wave:
                self.connection.unload()
            chunk.outcome = run.error or (run.result and run.result._with_wave(run.request.wave))
            if run.result and chunk.work.data_bytes:
                chunk.upload_bytes, chunk.upload_share = self._resident.keep(chunk.work.data, run)
            if run.buffers:
                run.drop_buffers()
                self.connection.memory.release()
        if self._hub and not self._runs:
            self._hub.leave(self)


class _ConfirmedGate(CommitGate):
    """A job's gate as a run has it that writes its own files: the job is confirmed first."""

    def __init__(self, gate: CommitGate, confirm: Callable[[], None]) -> None:
        super().__init__()
        self._gate, self._confirm = gate, confirm

    def commit(self) -> None:
        self._confirm()
        self._gate.commit()
