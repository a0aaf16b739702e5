"""Boards for other programs: real top levels behind ptys, sockets or TAP devices, and their JTAG ports."""

import contextlib
import json
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address
from pathlib import Path
from urllib.parse import urlencode

from dfe.bitstream import tools
from dfe.bitstream.flow import emulation_of
from dfe.errors import BoardError
from dfe.image import Target
from dfe.image.host_port import EthernetPort
from dfe.image.image import BOARD_TOP
from dfe.protocol.datagram import DEFAULT_ADDRESS, NetworkAddress
from dfe.transport.cables import chain
from dfe.transport.emulated_ethernet import plus_arguments
from dfe.transport.interface import NeighbourLink
from dfe.transport.waiting import await_input
from dfe_emu.build import VerilogDesign, build
from dfe_emu.errors import CompileError, DesignStoppedError, EmulatorError
from dfe_emu.ethernet_backends import EthernetBackend, SocketBackend, TapBackend
from dfe_emu.jtag import TAPS
from dfe_emu.process import ModelProcess
from dfe_emu.terminal import PseudoTerminal
from dfe_emu.xvc import XvcServer

_IDLE_POLL_S = 0.05


class VirtualBoard:
    """An emulated board that other programs reach and load as they would a real one.

    As on silicon, its kernels keep what their resets leave until the next load.
    """

    def __init__(
        self,
        target: Target,
        design: VerilogDesign | None,
        ethernet: EthernetBackend | None = None,
        net_address: NetworkAddress = DEFAULT_ADDRESS,
    ) -> None:
        """An Ethernet board is given its `ethernet` backend, and the `net_address` at which it starts."""
        assert target.hardware
        self.backend = ethernet or PseudoTerminal(target.clock_hz)
        self.net_address = net_address
        self.loads = 0
        self.has_edges = False
        self._target = target
        self._changes: queue.SimpleQueue[tuple[Path, VerilogDesign, NetworkAddress] | None] = (
            queue.SimpleQueue()
        )
        idcode, tap = target.hardware.idcode, TAPS.get(target.hardware.family)
        self._cable = XvcServer(tap(idcode, self).shift) if idcode and tap else None
        if design:
            self._changes.put((build(design), design, net_address))

    @property
    def address(self) -> str:
        """The address at which other programs open it."""
        query = {"target": self._target.key} | ({"xvc": self._cable.port} if self._cable else {})
        is_serial = isinstance(self.backend, PseudoTerminal)
        place = (
            f"serial://{self.backend.path}"
            if is_serial
            else f"udp://{self.net_address.ip}:{self.net_address.port}"
        )
        return f"{place}?{urlencode(query, safe='/')}"

    def erase(self) -> None:
        """Stops its model, as a load begins."""
        self._changes.put(None)

    def is_valid(self, bitstream: bytes) -> bool:
        """What this machine has built is known whole. The CRCs of any other are checked by unpacking it."""
        if emulation_of(bitstream):
            return True
        with tempfile.TemporaryDirectory(prefix="dfe-") as folder:
            Path(folder, "given.bit").write_bytes(b"\xff\0\0\xff" + bitstream)
            return not tools.find("ecpunpack").run(Path(folder), "given.bit", "layout.txt")

    def start(self, bitstream: bytes) -> None:
        """Builds the model of a bitstream that has been loaded, for `follow_loads` to start."""
        self.loads += 1
        if not (record := emulation_of(bitstream)):
            self._say("was loaded with a design that was not built here, and is silent")
            return
        image = json.loads(record.read_text())
        if isinstance(self.backend, PseudoTerminal):
            self.backend.clock_hz = image["clock_hz"]
        design = VerilogDesign(
            image["hash"], image["label"], BOARD_TOP, lambda: image["files"], image["edges"], image["port"]
        )
        try:
            self._changes.put(
                (build(design), design, NetworkAddress.of(image.get("address", DEFAULT_ADDRESS.bits)))
            )
            self._say(f"was loaded with {design.label}")
        except (CompileError, EmulatorError) as error:
            self._say(f"cannot emulate {design.label}: {error}")

    def follow_loads(self) -> bool:
        """Starts the models that have been loaded since the last call. Returns whether there were any."""
        has_changed = not self._changes.empty()
        while not self._changes.empty():
            model, self.has_edges = None, False
            if change := self._changes.get():
                executable, design, net_address = change
                model = ModelProcess(executable, arguments=[*plus_arguments(net_address), "+dfe_keeps_state"])
                self.has_edges = design.has_cables and isinstance(self.backend, PseudoTerminal)
                if isinstance(self.backend, SocketBackend):
                    self.backend.serve_mac(net_address.mac.to_bytes(6))
            self.backend.replace(model)
        return has_changed

    def finish(self) -> None:
        """Waits for the end of a slice. A model that has failed is removed."""
        try:
            self.backend.finish()
        except (DesignStoppedError, EmulatorError) as error:
            self.backend.replace(None)
            self._say(f"is silent until its next load: {error}")

    def close(self) -> None:
        """Closes its JTAG port, and its pty or socket."""
        if self._cable:
            self._cable.shutdown()
            self._cable.server_close()
        self.backend.close()

    def _say(self, news: str) -> None:
        print(f"{self.backend.path} {news}", file=sys.stderr)


@contextlib.contextmanager
def virtual_boards(
    target: Target,
    design: VerilogDesign | None,
    count: int,
    taps: Sequence[str] = (),
    first_ip: IPv4Address | None = None,
) -> Iterator[list[VirtualBoard]]:
    """Makes virtual boards in a chain, or on one switch. With `taps`, the switch is the user's to make."""
    assert target.hardware
    boards: list[VirtualBoard] = []
    switch: dict[bytes, EthernetBackend] = {}
    try:
        for index in range(count):
            if not isinstance(target.hardware.port, EthernetPort):
                boards.append(VirtualBoard(target, design))
            elif taps:
                net_address = NetworkAddress.at((first_ip or DEFAULT_ADDRESS.ip) + index)
                boards.append(
                    VirtualBoard(target, design, TapBackend(taps[index], target.clock_hz), net_address)
                )
            else:
                ip = IPv4Address("127.0.0.1") + index
                ethernet = SocketBackend(str(ip), target.clock_hz, switch)
                boards.append(VirtualBoard(target, design, ethernet, NetworkAddress.at(ip, ethernet.port)))
        yield boards
    except EmulatorError as error:
        raise BoardError(str(error)) from None
    finally:
        for board in boards:
            board.close()


def serve(boards: Sequence[VirtualBoard], stop: threading.Event) -> None:
    """Runs virtual boards in lock step, west to east, for as long as any has a host."""
    active_s = time.monotonic()
    while not stop.is_set():
        if sum(board.follow_loads() for board in boards):
            chain([board.backend.model if board.has_edges else None for board in boards], NeighbourLink())
        is_idle = time.monotonic() > active_s + boards[0].backend.linger_s or not any(
            board.backend.model for board in boards
        )
        if is_idle and not await_input([board.backend.fileno() for board in boards], _IDLE_POLL_S):
            continue
        if sum(board.backend.begin() for board in boards):
            active_s = time.monotonic()
        for board in boards:
            board.finish()
