"""`dfe doctor`'s checks of a machine's tools and permissions, and of a board."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dfe.bitstream import tools
from dfe.board import Board
from dfe.checking import conformance
from dfe.errors import Error
from dfe.transport import loader, open_transport
from dfe.transport.detection import BAD_BRIDGES
from dfe.transport.serial_ports import permission_cure, usb_ports
from dfe.transport.udp import UdpTransport
from dfe_emu import cache, toolchain

OLDEST_LOADER = (0, 10)
DEVICES = Path("/dev")
_DAPLINK = "0d28:0204"

State = Literal["ok", "note", "FAIL"]


@dataclass(frozen=True)
class DoctorFinding:
    """One line of `dfe doctor`'s report."""

    state: State
    subject: str
    detail: str


def examine(address: str | None, target: str | None) -> Iterator[DoctorFinding]:
    """Checks this machine, and the board at `address` if there is one."""
    yield from _tools()
    yield from _ports()
    if address:
        with Board(address, target) as board:
            yield from _board(board)
        yield from _network(address, target)


def _tools() -> Iterator[DoctorFinding]:
    root = cache.root()
    if os.access(next(folder for folder in (root, *root.parents) if folder.exists()), os.W_OK):
        yield DoctorFinding("ok", "cache", str(root))
        if own := toolchain.installed():
            yield DoctorFinding("ok", "verilator", own.version.splitlines()[0])
        else:
            yield DoctorFinding(
                "ok", "verilator", f"{toolchain.FETCHED_VERILATOR} from conda-forge, fetched at its first use"
            )
    else:
        yield DoctorFinding("FAIL", "cache", f"{root} is not writable. Set DFE_CACHE to a folder that is")
    for name in tools.OLDEST:
        tool, native = tools.find(name), tools.native_version(name)
        passed_over = f"; the {native} on PATH is too old" if native and not tool.native else ""
        yield DoctorFinding("ok", name, tool.version + passed_over)
    yield _loader()


def _loader() -> DoctorFinding:
    version = loader.version() if shutil.which(loader.PROGRAM) else None
    if version == loader.NO_CMSIS_DAP:
        has_probe = any(port.ids == _DAPLINK for port in usb_ports())
        return DoctorFinding("FAIL" if has_probe else "note", loader.PROGRAM, loader.NO_CMSIS_DAP_CURE)
    if version and version >= OLDEST_LOADER:
        return DoctorFinding("ok", loader.PROGRAM, _dotted(version))
    found = f"{_dotted(version)} is older than {_dotted(OLDEST_LOADER)}" if version else "not on PATH"
    state: State = "FAIL" if usb_ports() else "note"
    return DoctorFinding(state, loader.PROGRAM, f"{found}; real boards need it. {loader.INSTALL_CURE}")


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _ports() -> Iterator[DoctorFinding]:
    ports = usb_ports()
    if not ports:
        yield DoctorFinding("note", "USB", "no serial port is plugged in")
    for port in ports:
        subject = f"{port.path} ({port.ids}, serial {port.serial_number or 'none'})"
        nodes = [DEVICES / name for name in (f"bus/usb/{port.bus:03}/{port.device:03}", *port.hid_nodes)]
        if not os.access(port.path, os.R_OK | os.W_OK):
            yield DoctorFinding("FAIL", subject, f"no permission. {permission_cure(port.path)}")
        elif node := next((node for node in nodes if not os.access(node, os.R_OK | os.W_OK)), None):
            yield DoctorFinding(
                "FAIL", subject, f"the loader has no permission for {node}. {loader.UDEV_CURE}"
            )
        else:
            yield DoctorFinding("ok", subject, "can be opened and loaded")
        if port.serial_number in BAD_BRIDGES:
            yield DoctorFinding("note", subject, BAD_BRIDGES[port.serial_number])


def _network(address: str, target: str | None) -> Iterator[DoctorFinding]:
    with contextlib.closing(open_transport(address, target)) as transport, contextlib.suppress(Error):
        if isinstance(transport, UdpTransport) and transport.open_session() and (status := transport.status):
            counts = (
                f"{status.damaged:,} damaged, {status.overflowed:,} overflowed, {status.refused:,} refused"
            )
            yield DoctorFinding(
                "note" if status.damaged else "ok",
                str(status.net_address),
                f"frames since its load: {counts}",
            )


def _board(board: Board) -> Iterator[DoctorFinding]:
    subject = "load"
    try:
        board.load(*conformance.KERNELS)
        yield DoctorFinding("ok", subject, " + ".join(conformance.KERNELS))
        for trial in conformance.SHORT:
            subject = trial.__name__.replace("_", " ")
            trial(board)
            yield DoctorFinding("ok", subject, "right")
    except Error as error:
        yield DoctorFinding("FAIL", subject, str(error))
