"""A transport and its driver: one board, moved forward an exchange at a time."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from dfe.errors import BoardError, CrashError, Error, RunError
from dfe.image import Image
from dfe.kernel import Kernel
from dfe.protocol.bulk import WORD
from dfe.protocol.identity import BoardIdentity
from dfe.protocol.registers import MAX_COUNT
from dfe.runtime.driver import BoardDriver, S
from dfe.runtime.memory.board_memory import BoardMemory
from dfe.runtime.progress import ProgressLine
from dfe.runtime.request import RunRequest
from dfe.runtime.session import SlotSession
from dfe.transport import Buffer, Transport, identify
from dfe.transport.interface import used_slots


class BoardConnection:
    """One board's transport, image and driver.

    If the board goes down in an exchange, its sessions fail with the reason and its image is gone.
    """

    def __init__(self, name: str, transport: Transport, clock_hz: float | None = None) -> None:
        self.name = name
        self.transport = transport
        self.image: Image | None = None
        self.cycles = 0
        """The board's time so far, over all images, in cycles of its full clock rate."""
        self.link_bytes = 0
        """What has gone over its link so far, both ways."""
        self.failure: Exception | None = None
        """Why its image is gone, if not on purpose."""
        self.driver: BoardDriver | None = None
        self.memory = BoardMemory(name, transport.target.memory_bytes)
        self.used: set[int] = set()
        """The slots of a real board that may have had a run since it was loaded."""
        self._clock_hz = round(clock_hz or transport.target.clock_hz)
        self._speed = 1.0
        """The share of that rate at which its image runs."""
        self._planned: list[Buffer] = []
        self._progress = ProgressLine()

    @property
    def sessions(self) -> list[SlotSession]:
        return self.driver.sessions if self.driver else []

    def load(self, image: Image, wave: Path | None = None, *, fresh: bool = False) -> None:
        """With `fresh`, nothing is left of earlier runs, even on a real board that holds the image."""
        self.save_buffers()
        self.unload()
        with self._guard():
            known_as = self.transport.load(image, wave, fresh=fresh) or image.hash
            identity = identify(self.name, self.transport)
            if not identity or identity.image_hash != known_as:
                is_kernels_fault = image.sandbox and self.transport.is_emulated
                raise (CrashError if is_kernels_fault else BoardError)(
                    f"board {self.name} did not come up with the image of {image.label}"
                )
            self._speed = self._speed_of(identity)
            if not self.transport.is_emulated and self.transport.load_s is None:
                # It held the image already, and another program may have used it.
                self.used = used_slots(self.transport, identity.slots)
        hardware = self.transport.target.hardware
        bytes_per_s = hardware.port.bytes_per_s if hardware else WORD.itemsize * self._clock_hz
        clock_hz, pace = round(self._clock_hz * self._speed), self.transport.pace.at(self._speed)
        self.driver = BoardDriver(self.name, identity, clock_hz, pace, bytes_per_s, self.memory)
        self.memory.reset(self.driver.transfers if identity.has_memory else None)
        self.image = image

    @property
    def is_busy(self) -> bool:
        """Whether a session or a transfer needs exchanges."""
        return bool(self.driver and (self.driver.transfers or self.driver.sessions))

    def save_buffers(self) -> None:
        """Fetches what only the board's memory has, which a load would lose."""
        self.memory.save()
        while self.driver and self.driver.transfers:
            self.exchange()

    def ensure(
        self,
        image: Image,
        runs: Iterable[tuple[RunRequest, int | None]] = (),
        *,
        wave: Path | None = None,
        fresh: bool = False,
    ) -> int:
        """Makes an idle board ready for some runs, with as few loads as will do. Returns how many it took.

        Args:
            image: What the board must hold.
            runs: Each with its slot, or None for any. None of them may see what an earlier run has left.
            wave: A file for a waveform, which starts with a load.
            fresh: Whether nothing may be left of earlier runs, whatever the kernels.
        """
        loads = int(bool(fresh or wave or image != self.image))
        if loads:
            self.load(image, wave, fresh=fresh)
        for request, unit in runs:
            if reason := self.reason_to_reload(request, unit):
                self.check_can_reload(request, reason)
                loads += self.ensure(image, fresh=True)
        return loads

    def reason_to_reload(self, request: RunRequest, unit: int | None = None) -> str:
        """Why the run could see what an earlier one left in a real board's slot, if so. May take a trial."""
        if not self.used or (self.free_slot(request.kernel) if unit is None else unit) not in self.used:
            return ""
        from dfe.runtime.experiments.stale_state import why_unrepeatable

        return why_unrepeatable(request)

    def check_can_reload(self, request: RunRequest, reason: str) -> None:
        """Raises `RunError` if not, since the board is sound and can run other kernels."""
        if not self.transport.can_load:
            raise RunError(
                f"{request.kernel.name} could see what an earlier run left on board {self.name}: {reason}. "
                "Only a load clears that, and OpenDFE cannot load this board. Load it by hand before each "
                "run, have the kernel's reset clear all that it reads (`dfe check` shows what it misses), or "
                "give the board a JTAG cable that openFPGALoader can reach"
            )

    def unload(self, reason: Exception | None = None) -> None:
        for session in self.sessions:
            session.fail(reason or BoardError(f"board {self.name} was closed"))
        self.image, self.driver, self.failure = None, None, reason
        self.used = set()
        self.memory.reset(None)
        self._progress.update([])
        self.transport.unload()

    def free_slot(self, kernel: Kernel) -> int | None:
        """One that is not `used`, if there is one."""
        taken = {session.place.unit for session in self.sessions}
        slots = enumerate(self.image.kernels if self.image else ())
        free = (unit for unit, loaded in slots if unit not in taken and loaded == kernel)
        return min(free, key=self.used.__contains__, default=None)

    def open(self, kind: type[S], request: RunRequest) -> S:
        """Starts a session in a free slot, which there must be."""
        unit = self.free_slot(request.kernel)
        assert self.driver
        assert unit is not None
        return self.driver.open(kind, request, unit)

    def exchange(self) -> None:
        with self._guard():
            self.send()
            self.receive()

    def plan(self, max_cycles: int = MAX_COUNT) -> int:
        """Gathers what the next exchange will send, and returns how many cycles it should last."""
        with contextlib.suppress(Error), self._guard():
            if self.driver:
                if not self.transport.is_emulated:
                    self.used.update(session.place.unit for session in self.sessions)
                self._planned, exchange_cycles = self.driver.transmit(max_cycles)
                return exchange_cycles
        return 0

    def send(self, planned_cycles: int | None = None) -> int:
        """Starts an exchange, after a `plan` if there has been none. Returns its length in cycles."""
        exchange_cycles = self.plan() if planned_cycles is None else planned_cycles
        buffers, self._planned = self._planned, []
        with contextlib.suppress(Error), self._guard():
            if self.driver:
                self.link_bytes += sum(map(len, buffers))
                return self.transport.send(buffers, exchange_cycles)
        return 0

    def receive(self) -> None:
        with contextlib.suppress(Error), self._guard():
            if driver := self.driver:
                exchange = self.transport.receive()
                self.cycles += exchange.cycles
                self.link_bytes += len(exchange.data)
                if self._speed != 1:
                    exchange = replace(exchange, cycles=round(exchange.cycles * self._speed))
                driver.receive(exchange)
                self._progress.update(driver.sessions)

    def _speed_of(self, identity: BoardIdentity) -> float:
        if not (hardware := self.transport.target.hardware):
            return 1.0
        if not (clock_hz := hardware.clock_hz_at(identity.symbol_cycles)):
            raise BoardError(
                f"board {self.name} reports a clock rate that its target does not have. Load it again"
            )
        return clock_hz / hardware.clock_hz

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """An exchange that is cut short, by Ctrl-C too, leaves driver and board out of step."""
        try:
            yield
        except BaseException as error:
            self.unload(error if isinstance(error, Exception) else RunError("the run was interrupted"))
            raise
