"""`serial:///dev/ttyUSB0` or `serial://usb/SERIAL`, with `?target=NAME&baud=N&xvc=PORT`."""

import os
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from dfe.errors import BoardError, InputError, unknown_name
from dfe.transport.ports import UsbPort, usb_ports

_LIMITS = {"baud": (300, 100_000_000), "xvc": (1, 65535)}


@dataclass(frozen=True)
class SerialAddress:
    path: str | None
    serial_number: str | None
    target: str | None
    baud: int | None
    xvc: int | None
    """The port, on loopback, of a virtual JTAG cable."""

    @classmethod
    def of(cls, address: str) -> "SerialAddress":
        try:
            parts = urlsplit(address)
        except ValueError:
            parts = urlsplit("")
        path, is_usb = unquote(parts.path), parts.netloc.lower() == "usb"
        if len(path) < 2 or "\0" in path or not path.startswith("/") or (parts.netloc and not is_usb):
            raise InputError(
                f"write {address!r} like serial:///dev/ttyUSB0, with three slashes, or serial://usb/SERIAL"
            )
        options = {key.lower(): value for key, value in parse_qsl(parts.query, keep_blank_values=True)}
        for key in options.keys() - {"target", *_LIMITS}:
            raise InputError(f"{address}: {unknown_name('option', key, ['target', *_LIMITS])}")
        numbers = {}
        for key, (low, high) in _LIMITS.items():
            if (text := options.get(key)) is not None:
                if not (text.isdecimal() and len(text) < 10 and low <= int(text) <= high):
                    raise InputError(f"{address}: {key} must be a whole number from {low} to {high}")
                numbers[key] = int(text)
        place = (None, path[1:]) if is_usb else (path, None)
        return cls(place[0], place[1], options.get("target"), numbers.get("baud"), numbers.get("xvc"))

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
