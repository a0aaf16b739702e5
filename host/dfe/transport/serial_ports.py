"""Serial ports: finding them by their USB identity, and opening them."""

import contextlib
import errno
import os
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import serial
from serial.tools import list_ports

from dfe.errors import BoardError
from dfe.transport.link import LinkMedium
from dfe.transport.waiting import await_input
from dfe_emu.children import keep_from_forks

_MAX_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class UsbPort:
    """A serial port, with the identity of its USB device."""

    path: str
    ids: str
    """Vendor and product, as `0403:6015`."""
    serial_number: str
    product: str
    socket: str
    """Where the device is plugged in. Unlike its path, that lasts through a load."""
    interface: int
    bus: int
    device: int
    hid_nodes: tuple[str, ...] = ()
    """Of the same device. A CMSIS-DAP probe is reached through one."""


def usb_ports() -> list[UsbPort]:
    """Lists the serial ports that are on USB."""
    ports = []
    for port in sorted(list_ports.comports(), key=lambda port: port.device):
        if port.vid is not None:
            socket, _, interface = (port.location or "").partition(":")
            folder = Path(getattr(port, "usb_device_path", None) or os.devnull)
            ports.append(
                UsbPort(
                    port.device,
                    f"{port.vid:04x}:{port.pid:04x}",
                    port.serial_number or "",
                    port.product or "",
                    socket,
                    int(interface.rpartition(".")[2] or 0),
                    _number(folder / "busnum"),
                    _number(folder / "devnum"),
                    tuple(sorted(node.name for node in folder.glob("*:*/*:*/hidraw/hidraw*"))),
                )
            )
    return ports


def uart_of(port: UsbPort, interface: int, ports: Sequence[UsbPort]) -> UsbPort:
    """Of a bridge with several ports, the one with that interface."""
    return next(
        (other for other in ports if (other.socket, other.interface) == (port.socket, interface)), port
    )


def other_user(path: str) -> str | None:
    """A program that has the port open, as far as /proc shows. Not every program takes the lock."""
    device = os.path.realpath(path)
    if not re.match(r"/dev/(tty.|pts/)", device):
        return None
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            files = {str(link.readlink()) for link in (process / "fd").iterdir()}
            # Whoever serves a pty has its far end too.
            if (
                device in files
                and int(process.name) != os.getpid()
                and not any(f.endswith("/ptmx") for f in files)
            ):
                return f"{(process / 'comm').read_text().strip()} (process {process.name})"
    return None


def _number(path: Path) -> int:
    try:
        return int(path.read_text())
    except OSError:
        return 0


def permission_cure(path: str) -> str:
    """Says how to get permission to open a port."""
    group = "dialout"
    with contextlib.suppress(OSError, KeyError):
        group = Path(path).group()
    return f"Run `sudo usermod -aG {group} $USER`, and log in again"


class SerialWire:
    """An open serial port, as the wire of a link."""

    def __init__(self, path: str, baud: int) -> None:
        self.name, self.baud = path, baud
        self._unwritten = b""
        self._lock = threading.Lock()
        if user := other_user(path):
            raise BoardError(f"{path} is in use by {user}. Close that program")
        try:
            self._port = serial.Serial(path, baud, exclusive=True)
        except (OSError, ValueError) as error:
            raise BoardError(_why_not_open(path, error)) from None
        keep_from_forks(self._port)
        # It shortens an FTDI bridge's delay from 16 ms to 1. Other ports refuse.
        with contextlib.suppress(ValueError, NotImplementedError, AttributeError):
            self._port.set_low_latency_mode(True)

    @property
    def now_s(self) -> float:
        return time.monotonic()

    @property
    def medium(self) -> LinkMedium:
        return LinkMedium.uart(self.baud)

    def set_baud(self, baud: int) -> bool:
        """Returns whether the port can."""
        with self._lock, contextlib.suppress(OSError, ValueError):
            self._port.baudrate = self.baud = baud
            return True
        return False

    def write(self, frames: Sequence[bytes]) -> None:
        self._unwritten += b"".join(frames)

    def read(self) -> list[bytes]:
        """Not by pyserial's calls, which take no descriptor from 1,024. It opens the port not to block."""
        with self._lock:
            if not self._port.is_open:
                raise BoardError("the board was closed")
            file = self._port.fileno()
            with contextlib.suppress(OSError):
                with contextlib.suppress(BlockingIOError):
                    if self._unwritten:
                        self._unwritten = self._unwritten[os.write(file, self._unwritten) :]
                if not await_input([file], self.medium.slice_s):
                    return []
                if data := os.read(file, _MAX_AT_ONCE):
                    return [data]
            raise BoardError(
                f"{self.name} was unplugged, or another program is reading it. Check the cable, "
                f"and `fuser {self.name}`"
            )

    def close(self) -> None:
        """Closes the port, once no read is under way."""
        with self._lock, contextlib.suppress(OSError):
            self._port.close()


def _why_not_open(path: str, error: Exception) -> str:
    match getattr(error, "errno", None):
        case errno.ENOENT | errno.ENODEV | errno.ENXIO:
            others = ", ".join(port.path for port in usb_ports())
            cure = f"There is {others}" if others else "Plug the board in"
            return f"there is no port {path}. {cure}; see `dfe boards`"
        case errno.EACCES | errno.EPERM:
            return f"no permission to open {path}. {permission_cure(path)}"
        case errno.EAGAIN | errno.EBUSY:
            return f"{path} is in use. Close the program that has it; `fuser {path}` names it"
    return f"cannot use {path} as a serial port: {error}. Check the address with `dfe boards`"
