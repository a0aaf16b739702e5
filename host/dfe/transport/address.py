"""The addresses of real boards, which begin with `serial://`, `udp://` or `pcie://`."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from dfe.errors import BoardError, InputError, unknown_name
from dfe.protocol.datagram import UDP_PORT
from dfe.transport.serial_ports import UsbPort, usb_ports
from dfe.transport.sockets import resolved

_LIMITS = {"baud": (300, 100_000_000), "xvc": (1, 65535)}
_PCIE = re.compile(
    r"pcie://(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[01][0-9a-f]\.[0-7])/?(?:\?(.*))?", re.IGNORECASE | re.ASCII
)


@dataclass(frozen=True)
class SerialAddress:
    """A parsed `serial://` address."""

    path: str | None
    serial_number: str | None
    target: str | None
    baud: int | None
    xvc: int | None
    """The port, on loopback, of a virtual JTAG cable."""

    @classmethod
    def of(cls, address: str) -> "SerialAddress":
        """Parses an address. Raises `InputError` if it is malformed."""
        parts = _split(address)
        path, is_usb = unquote(parts.path), parts.netloc.lower() == "usb"
        if len(path) < 2 or "\0" in path or not path.startswith("/") or (parts.netloc and not is_usb):
            raise InputError(
                f"write {address!r} like serial:///dev/ttyUSB0, with three slashes, or serial://usb/SERIAL"
            )
        options = _query_options(address, parts.query, ["target", "baud", "xvc"])
        place = (None, path[1:]) if is_usb else (path, None)
        baud, xvc = (_number(address, options, key) for key in ("baud", "xvc"))
        return cls(place[0], place[1], options.get("target"), baud, xvc)

    def find(self, interface: int) -> tuple[str, UsbPort | None]:
        """The port's path, and its USB identity if it has one."""
        ports = usb_ports()
        if self.path:
            return self.path, next((port for port in ports if port.path == os.path.realpath(self.path)), None)
        found = [port for port in ports if port.serial_number == self.serial_number]
        if len({port.socket for port in found}) > 1:
            raise BoardError(
                f"several boards have the serial number {self.serial_number}. "
                "Name one by its link in /dev/serial/by-path"
            )
        if not found:
            raise BoardError(f"no USB port has the serial number {self.serial_number}. See `dfe boards`")
        port = next((port for port in found if port.interface == interface), found[0])
        return port.path, port

    def place(self) -> str:
        """What all addresses of this board have in common."""
        path, usb = self.find(0)
        return usb.socket if usb else os.path.realpath(path)


@dataclass(frozen=True)
class UdpAddress:
    """A parsed `udp://` address."""

    host: str
    port: int
    target: str | None = None
    mac: int | None = None
    cable: str | None = None
    """openFPGALoader's name for the kind of JTAG cable that is on this board."""
    serial: str | None = None
    """That cable's serial number."""
    xvc: int | None = None

    @classmethod
    def of(cls, address: str) -> "UdpAddress":
        """Parses an address. Raises `InputError` if it is malformed."""
        parts, port = _split(address), 0
        with contextlib.suppress(ValueError):
            port = UDP_PORT if parts.port is None else parts.port
        host = parts.hostname or ""
        if not (port and re.fullmatch(r"[\w.-]+", host)) or parts.path.strip("/") or "@" in parts.netloc:
            raise InputError(
                f"write {address!r} like udp://192.168.223.2:{UDP_PORT}, with an IPv4 address or a name"
            )
        if re.fullmatch(r"[\d.]+", host):
            board_ip(host)
        options = _query_options(address, parts.query, ["target", "mac", "cable", "serial", "xvc"])
        for key in ("cable", "serial"):
            if key in options and not re.fullmatch(r"\w[\w.-]*", options[key]):
                raise InputError(
                    f"{address}: {key} must be one word, such as cable=ft2232 or serial=FT4ABC12"
                )
        mac = _mac(address, options["mac"]) if "mac" in options else None
        xvc = _number(address, options, "xvc")
        return cls(host, port, options.get("target"), mac, options.get("cable"), options.get("serial"), xvc)

    def place(self) -> str:
        """What all addresses of this board have in common."""
        return f"{resolved(self.host)}:{self.port}"


@dataclass(frozen=True)
class PcieAddress:
    """A parsed `pcie://` address."""

    function: str
    """As the kernel names it."""
    target: str | None

    @classmethod
    def of(cls, address: str) -> "PcieAddress":
        """Parses an address. Raises `InputError` if it is malformed."""
        if not (found := _PCIE.fullmatch(address)):
            raise InputError(f"write {address!r} like pcie://0000:01:00.0, as `lspci -D` lists the board")
        options = _query_options(address, found[3] or "", ["target"])
        return cls(f"{int(found[1] or '0', 16):04x}:{found[2].lower()}", options.get("target"))

    def place(self) -> str:
        """What all addresses of this board have in common."""
        return self.function


def real_address(address: str) -> SerialAddress | UdpAddress | PcieAddress | None:
    """Parses an address, if it is that of a real board."""
    match address.partition(":")[0].lower():
        case "serial":
            return SerialAddress.of(address)
        case "udp":
            return UdpAddress.of(address)
        case "pcie":
            return PcieAddress.of(address)
    return None


def board_ip(text: str) -> IPv4Address:
    """Parses the IPv4 address of one board."""
    with contextlib.suppress(ValueError):
        ip = IPv4Address(text)
        if not (ip.is_multicast or ip.is_unspecified or ip.is_reserved):
            return ip
    raise InputError(f"{text!r} is not the IPv4 address of one board. Write it like 192.168.223.2")


def _mac(address: str, text: str) -> int:
    digits = re.sub(r"[:.-]", "", text)
    if not re.fullmatch(r"(?i)[0-9a-f][02468ace][0-9a-f]{10}", digits) or not int(digits, 16):
        raise InputError(
            f"{address}: mac must be six bytes, the first of them even, such as 02:df:00:00:00:01"
        )
    return int(digits, 16)


def _split(address: str) -> SplitResult:
    try:
        return urlsplit(address)
    except ValueError:
        return urlsplit("")


def _query_options(address: str, query: str, names: Sequence[str]) -> dict[str, str]:
    """The options in an address's query. Raises `InputError` for one that is not in `names`."""
    options = {key.lower(): value for key, value in parse_qsl(query, keep_blank_values=True)}
    for key in options.keys() - set(names):
        raise InputError(f"{address}: {unknown_name('option', key, names)}")
    return options


def _number(address: str, options: Mapping[str, str], key: str) -> int | None:
    if (text := options.get(key)) is None:
        return None
    low, high = _LIMITS[key]
    if not (text.isdecimal() and len(text) < 10 and low <= int(text) <= high):
        raise InputError(f"{address}: {key} must be a whole number from {low} to {high}")
    return int(text)
