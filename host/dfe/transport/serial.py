"""A real board behind a serial port."""

import contextlib
import secrets
import sys
import time
from collections.abc import Sequence

from dfe.bitstream import BitstreamFile, build
from dfe.errors import BoardError
from dfe.image import Image, Target
from dfe.protocol.identity import BoardIdentity, ForeignImageError
from dfe.transport import loader
from dfe.transport.address import SerialAddress
from dfe.transport.grants import check_granted
from dfe.transport.interface import identify
from dfe.transport.link_session import LinkSession, link_timing
from dfe.transport.real import HANDSHAKE_S, RealTransport, holding
from dfe.transport.serial_ports import SerialWire, UsbPort, uart_of, usb_ports

RETURN_S = 10.0
"""How long a port may stay away after a load."""
STARTUP_S = 3.0
_RETRY_S = 0.1
_SURVIVAL_S = 0.5
_WRONG_BOARD = "Check the address and --target, or plug the board in again"


class SerialTransport(RealTransport):
    """The transport to a real board's UART."""

    def __init__(self, address: SerialAddress, target: Target) -> None:
        assert target.hardware
        super().__init__(target, link_timing(target.hardware))
        self._address, self._hardware = address, target.hardware
        self._baud = address.baud or target.hardware.uart.baud
        self._wire: SerialWire | None = None
        self._usb: UsbPort | None = None

    @property
    def can_load(self) -> bool:
        with contextlib.suppress(BoardError):
            if not self._address.xvc:
                own = self._usb or self._address.find(self._hardware.uart.bridge.interface)[1]
                loader.usb_choice(self.target, own, usb_ports())
            return bool(loader.program())
        return False

    def build(self, image: Image) -> BitstreamFile:
        return build(image, self._closed).bitstream

    def open_session(self, timeout_s: float = HANDSHAKE_S) -> BoardIdentity | None:
        self._wire = wire = self._wire or self._open()
        self._session = session = LinkSession(wire, self.target.clock_hz, secrets.randbits(32))
        if not session.handshake(timeout_s):
            finding = "sends only noise" if session.received_bytes else "does not answer"
            self._finding = f"{finding} at {wire.baud:,} baud"
            return None
        try:
            identity = identify(wire.name, self)
        except ForeignImageError as error:
            identity, self._finding = None, error.finding
        else:
            self._finding = holding(identity)
        return identity

    def flash(self, file: BitstreamFile, label: str, *, to_flash: bool = False) -> None:
        file.check_target(self.target)
        # Also proves that nobody else is using the board.
        self._wire = self._wire or self._open()
        hardware, name = self._hardware, self._wire.name
        arguments = [*hardware.loader, *self.loader_choice(label), *hardware.flash * to_flash]
        began_s, earlier = time.monotonic(), self._session
        self.unload()
        failure = loader.run(arguments, file.path, self.target, self._closed)
        self._await_port(name, failure)
        # The hash proves nothing if the board had the image already. But one that restarts forgets its host.
        if earlier and self._wire and earlier.survives(self._wire, round(_SURVIVAL_S * self.target.clock_hz)):
            raise BoardError(
                failure or f"{loader.PROGRAM} reported no error, but {name} was not loaded. {_WRONG_BOARD}"
            )
        held = self.open_session(HANDSHAKE_S if failure else STARTUP_S)
        if not held or held.image_hash != file.image_hash or (failure and to_flash):
            finding, baud = self._finding, self._hardware.uart.baud
            self._check_baud([] if held or failure else [baud, 4 * baud, baud // 4, 115_200])
            raise BoardError(
                failure or f"{loader.PROGRAM} reported no error, but {name} {finding}. {_WRONG_BOARD}"
            )
        if failure:
            print(f"{name} has the image, although {failure}", file=sys.stderr)
        self.load_s = time.monotonic() - began_s

    def unload(self) -> None:
        wire, self._wire, self._session = self._wire, None, None
        if wire:
            wire.close()

    def _open(self) -> SerialWire:
        """A port that comes back may have another name, but is in the same socket."""
        self._check_open()
        if known := self._usb:
            same = (
                p
                for p in usb_ports()
                if (p.socket, p.interface, p.ids) == (known.socket, known.interface, known.ids)
            )
            if not (port := next(same, None)):
                raise BoardError(
                    f"the board that was {known.path} is gone from USB socket {known.socket}. "
                    "Plug it in again"
                )
            path, self._usb = port.path, port
        else:
            check_granted(self._address)
            interface = self._hardware.uart.bridge.interface
            path, own = self._address.find(interface)
            if own and (uart := uart_of(own, interface, usb_ports())) != own:
                raise BoardError(f"{path} is not the UART of that {self.target.name}. Use {uart.path}")
            self._usb = own
        return SerialWire(path, self._baud)

    def _await_port(self, name: str, failure: str | None) -> None:
        deadline_s = time.monotonic() + RETURN_S
        while not self._closed.is_set() and time.monotonic() < deadline_s:
            with contextlib.suppress(BoardError):
                self._wire = self._open()
                return
            time.sleep(_RETRY_S)
        raise BoardError(
            failure or f"{name} did not come back within {RETURN_S:g} s of the load. Plug the board in again"
        )

    def loader_choice(self, label: str) -> list[str]:
        try:
            xvc = self._address.xvc
            choice = loader.xvc_choice(xvc) if xvc else loader.usb_choice(self.target, self._usb, usb_ports())
            loader.check_version([*self._hardware.loader, *choice])
        except BoardError as error:
            state = f"{self._wire.name} {self._finding}, and" if self._wire and self._finding else "the board"
            raise BoardError(f"{state} cannot be loaded with {label}: {error}") from None
        return choice

    def _check_loadable(self, label: str, *, is_silent: bool) -> None:
        self._check_baud([self._hardware.uart.baud] * is_silent)
        super()._check_loadable(label, is_silent=is_silent)

    def _check_baud(self, others: Sequence[int]) -> None:
        """Says so if the board answers at another rate."""
        wire, finding = self._wire, self._finding
        assert wire
        for baud in (baud for baud in dict.fromkeys(others) if baud != self._baud):
            if wire.set_baud(baud) and self.open_session():
                raise BoardError(
                    f"{wire.name} answers at {baud:,} baud, not {self._baud:,}. "
                    f"Give its address the option baud={baud}"
                )
        wire.set_baud(self._baud)
        self._finding = finding
