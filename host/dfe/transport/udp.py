"""A real board on Ethernet."""

import secrets
import sys
import time
import weakref
from collections.abc import Callable

from dfe.bitstream import BitstreamFile, build
from dfe.bitstream.address_patch import addressed
from dfe.errors import BoardError
from dfe.image import Image, Target
from dfe.image.target import other_revisions
from dfe.protocol.datagram import DatagramPurpose, HostLockStatus, NetworkAddress
from dfe.protocol.identity import BoardIdentity, ForeignImageError
from dfe.transport import datagrams, loader
from dfe.transport.address import UdpAddress
from dfe.transport.grants import check_granted
from dfe.transport.interface import identify
from dfe.transport.link_session import LinkSession
from dfe.transport.real import HANDSHAKE_S, RealTransport, holding
from dfe.transport.serial_ports import usb_ports
from dfe.transport.sockets import UdpWire, resolved

STARTUP_S = 8.0
"""After a load, the PHY may have to negotiate its link again."""
ARP_EXPIRY_S = 60.0
"""Linux goes on sending to a board's old MAC address for up to 53 s."""
_SILENCE_S = 0.01
_LEAVE_REPEATS = 3
_WRONG_BOARD = "Check that the JTAG cable is on this board"


class UdpTransport(RealTransport):
    """The transport to a real board on Ethernet."""

    def __init__(self, address: UdpAddress, target: Target) -> None:
        assert target.hardware
        super().__init__(target, datagrams.link_timing(target, _SILENCE_S))
        self.status: HostLockStatus | None = None
        """What the board said when it was claimed."""
        self._address, self._hardware = address, target.hardware
        self._link: tuple[UdpWire, datagrams.DatagramFraming] | None = None
        self._leave: Callable[[], object] | None = None

    @property
    def net_address(self) -> NetworkAddress:
        """The board's addresses as it has them, or else as a load will set them."""
        address = self._address
        if self.status:
            return self.status.net_address
        return NetworkAddress.at(resolved(address.host), address.port, address.mac)

    @property
    def can_load(self) -> bool:
        return bool(self._address.xvc or self._address.cable)

    def build(self, image: Image) -> None:
        """Without a cable, a bitstream would be of no use."""
        if self.can_load:
            build(image, self._closed)

    def open_session(self, timeout_s: float = HANDSHAKE_S) -> BoardIdentity | None:
        """Claims the board. That resets whatever it was doing, if no live host holds it."""
        self.unload()
        self._check_open()
        check_granted(self._address)
        wire = UdpWire(resolved(self._address.host), self._address.port)
        framing = datagrams.DatagramFraming(wire.name, secrets.randbits(16))
        self._link, self.status = (wire, framing), None
        self._leave = weakref.finalize(
            self, wire.close, [framing.plain(DatagramPurpose.LEAVE)] * _LEAVE_REPEATS
        )
        try:
            self.status = datagrams.claim(wire, framing, timeout_s)
        except ForeignImageError as error:
            self._finding = f"{wire.name} {error.finding}"
            return None
        if not self.status:
            self._finding = f"{wire.name} does not answer: {wire.why_silent()}"
            if others := other_revisions(self.target.name):
                self._finding += (
                    f". Check the revision that is printed on it: it may need {' or '.join(others)}"
                )
            return None
        wire.keep_sending(framing.plain(DatagramPurpose.KEEP))
        self._session = LinkSession(wire, self.target.clock_hz, framing=framing, cure=wire.why_silent)
        identity = identify(wire.name, self)
        self._finding = f"{wire.name} {holding(identity)}"
        return identity

    def flash(self, file: BitstreamFile, label: str, *, to_flash: bool = False) -> None:
        """Gives the image this board's addresses. Succeeds only if it then reports the image's hash."""
        file.check_target(self.target)
        hardware = self._hardware
        if not self._link:
            self.open_session()
        arguments = [*hardware.loader, *self.loader_choice(label), *hardware.flash * to_flash]
        net_address = NetworkAddress.at(
            self.net_address.ip, self.net_address.port, self._address.mac or self.net_address.mac
        )
        path = addressed(file, net_address, self._closed)
        began_s = time.monotonic()
        failure = loader.run(arguments, path, self.target, self._closed)
        # The hash proves nothing if the board had the image already. But one that restarts forgets its host.
        if (
            self.status
            and self._link
            and (after := datagrams.ask(*self._link, HANDSHAKE_S))
            and after.is_yours
        ):
            name = self._link[0].name
            raise BoardError(
                failure or f"{loader.PROGRAM} reported no error, but {name} was not loaded. {_WRONG_BOARD}"
            )
        timeout_s = HANDSHAKE_S if failure else STARTUP_S
        if net_address.mac != self.net_address.mac and not failure:
            timeout_s = ARP_EXPIRY_S
            print(
                f"waiting for this host to forget the old MAC address of {net_address.ip}. That takes up to "
                f"a minute, or run `sudo ip neighbour flush to {net_address.ip}`",
                file=sys.stderr,
            )
        held = self.open_session(timeout_s)
        if not held or held.image_hash != file.image_hash or (failure and to_flash):
            raise BoardError(
                failure or f"{loader.PROGRAM} reported no error, but {self._finding}. {_WRONG_BOARD}"
            )
        if failure:
            print(f"{net_address} has the image, although {failure}", file=sys.stderr)
        self.load_s = time.monotonic() - began_s

    def unload(self) -> None:
        leave, self._leave, self._link, self._session = self._leave, None, None, None
        if leave:
            leave()

    def loader_choice(self, label: str) -> list[str]:
        """Nothing ties a JTAG cable to an IP address, so only one that the address names is used."""
        address = self._address
        try:
            if not self.can_load:
                raise BoardError(
                    "add its JTAG cable to the address, such as ?cable=ft2232 or ?cable=cmsisdap"
                )
            xvc, cable, own = address.xvc, str(address.cable), self._hardware.loader
            choice = (
                loader.xvc_choice(xvc)
                if xvc
                else loader.cable_choice(cable, address.serial, usb_ports(), own)
            )
        except BoardError as error:
            raise BoardError(f"{self._finding}.\nTo load it with {label}, {error}") from None
        loader.check_version([*own, *choice])
        return choice
