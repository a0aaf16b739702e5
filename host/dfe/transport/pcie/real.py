"""A real board on PCIe. OpenDFE does not load it, but says how to."""

import contextlib
import shlex
import threading
from collections.abc import Sequence
from pathlib import Path

from dfe.bitstream import vivado
from dfe.errors import BoardError, InputError
from dfe.image import Image, Target
from dfe.protocol.identity import ForeignImageError
from dfe.transport.address import PcieAddress
from dfe.transport.grants import check_granted
from dfe.transport.interface import Buffer, ExchangeResult, LinkTiming, identify
from dfe.transport.pcie.device import VfioDevice
from dfe.transport.pcie.function import RESCAN, PciFunction, listed
from dfe.transport.pcie.rings import DmaRings
from dfe.transport.real import holding

_SILENCE_S = 0.002
"""Allows for a host whose threads are kept waiting."""


class PcieTransport:
    """The transport to a real board on PCIe."""

    is_emulated = can_load = False
    load_s: float | None = None

    def __init__(self, address: PcieAddress, target: Target) -> None:
        self.target = target
        silence_cycles = round(_SILENCE_S * target.clock_hz)
        self.pace = LinkTiming(silence_cycles=silence_cycles, poll_cycles=10 * silence_cycles)
        self._address, self._function = address, PciFunction(address.function)
        self._closed = threading.Event()
        self._lock = threading.RLock()
        """Keeps the device's file from being closed under another thread."""
        self._device: VfioDevice | None = None
        self._rings: DmaRings | None = None

    def build(self, image: Image) -> Path:
        return vivado.project(image, self._closed)

    def load(self, image: Image, wave: Path | None = None, *, fresh: bool = False) -> None:
        if wave:
            raise InputError(f"a real board makes no waveform. Run on emu:{self.target.name} for one")
        function = self._function
        try:
            self._open()
            held = identify(function.name, self)
        except ForeignImageError as error:
            finding = error.finding
        else:
            is_held = held and held.image_hash == image.hash
            if is_held and not fresh:
                return
            finding = "must be loaded again, to clear what earlier runs left" if is_held else holding(held)
        self.unload()
        folder = self.build(image)
        commands = [
            shlex.join(vivado.build_command(folder)),
            function.removal,
            shlex.join(vivado.load_command(self.target, folder)),
            RESCAN,
        ]
        raise BoardError(
            f"{function.name} {finding}. If `lspci -s {function.name}` shows that it is your "
            f"{self.target.name}, build {image.label} and load it by your JTAG cable:{listed(commands)}"
        )

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int) -> int:
        with self._lock:
            return self._running().send(buffers, exchange_cycles)

    def receive(self) -> ExchangeResult:
        with self._lock:
            return self._running().receive()

    def unload(self) -> None:
        with self._lock:
            device, rings, self._device, self._rings = self._device, self._rings, None, None
            try:
                with contextlib.suppress(BoardError):
                    if rings:
                        rings.stop()
            finally:
                if device:
                    device.close()

    def close(self) -> None:
        self._closed.set()
        self.unload()

    def _open(self) -> None:
        function, clock_hz = self._function, self.target.clock_hz
        with self._lock:
            self.unload()
            if self._closed.is_set():
                raise BoardError("the board was closed")
            check_granted(self._address)
            self._device = VfioDevice(function, clock_hz)
            self._rings = DmaRings(self._device, clock_hz, function.name, function.cure)

    def _running(self) -> DmaRings:
        if rings := self._rings:
            return rings
        raise BoardError("the board was closed")
