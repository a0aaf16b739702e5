"""A PCI function for QEMU, served by the protocol vfio-user, whose BAR is that of a board's RTL.

The RTL reaches the memory of the harness's model of a host. Words are copied between that and the guest's
memory when a counter passes the BAR, by the mappings that the guest's IOMMU has at that time.
"""

import enum
import errno
import mmap
import os
import socket
import struct

from dfe.protocol.pcie import COUNT_BITS, DEVICE_ID, PCIE_CONTROL, VENDOR_ID, PcieRegisterMap
from dfe.transport.pcie.rings import RING_BYTES
from dfe.transport.pcie.vfio import PCI_BAR0_REGION_INDEX, PCI_CONFIG_REGION_INDEX
from dfe_emu.pcie import PcieLinkSettings, RootComplex

_HEADER = struct.Struct("<HHIII")
_REPLY, _NO_REPLY, _ERROR = 1, 1 << 4, 1 << 5
_UNMAP_ALL = 1 << 1
_IS_PCI, _REGIONS, _INTERRUPTS = 1 << 1, 9, 5
_READ_AND_WRITE = 0b11
_MAX_FILES = 8

_PAGE_BYTES = 4096
_REGION_BYTES = {PCI_BAR0_REGION_INDEX: _PAGE_BYTES, PCI_CONFIG_REGION_INDEX: 256}
_COMMAND, _CLASS, _BAR0 = 0x04, 0x0B, 0x10
_BUS_MASTER = 1 << 2
_ACCELERATOR = 0x12
_POLL_CYCLES, _READ_CYCLES = 16_384, 64
"""The RTL's time passes only when the guest reads: for the first register of a poll, and for any other."""


class Command(enum.IntEnum):
    VERSION = 1
    DMA_MAP = 2
    DMA_UNMAP = 3
    DEVICE_GET_INFO = 4
    DEVICE_GET_REGION_INFO = 5
    DEVICE_GET_IRQ_INFO = 7
    DEVICE_SET_IRQS = 8
    REGION_READ = 9
    REGION_WRITE = 10


class GuestMemory:
    """What the IOMMU lets the function reach."""

    def __init__(self):
        self._files, self._mappings = {}, {}

    def map(self, address, size, file, offset):
        if (key := os.fstat(file).st_ino) not in self._files:
            self._files[key] = memoryview(mmap.mmap(file, 0))
        self._mappings[address] = self._files[key][offset : offset + size]

    def unmap(self, addresses):
        self._mappings = {start: view for start, view in self._mappings.items() if start not in addresses}

    def at(self, address, size):
        """At most `size` bytes, up to the end of their mapping."""
        for start, view in self._mappings.items():
            if start <= address < start + len(view):
                return view[address - start :][:size]
        raise AssertionError(f"the board was given {address:#x}, which the IOMMU has not mapped")


class BoardFunction:
    """Configuration space, which the vendor's hard block would have, and the RTL's registers."""

    def __init__(self, model, bus_address):
        self.memory, self.moved_bytes = GuestMemory(), 0
        self._root = RootComplex(model, PcieLinkSettings(), bus_address, 2 * RING_BYTES)
        self._config, self._writable = bytearray(256), bytearray(256)
        struct.pack_into("<HH", self._config, 0, VENDOR_ID, DEVICE_ID)
        self._config[_CLASS] = _ACCELERATOR
        struct.pack_into("<H", self._writable, _COMMAND, 0x0546)
        struct.pack_into("<i", self._writable, _BAR0, -_PAGE_BYTES)
        self._words = {PcieRegisterMap.SENT: 0, PcieRegisterMap.WRITTEN: 0}

    def read(self, region, offset, size):
        if region == PCI_CONFIG_REGION_INDEX:
            return self._config[offset : offset + size]
        assert (size, offset % 4) == (4, 0), "a register is read whole"
        register = offset // 4
        self._root.pause(_POLL_CYCLES if register == PcieRegisterMap.WRITTEN else _READ_CYCLES)
        value = self._root.read(register)
        if register == PcieRegisterMap.WRITTEN:
            for place, view in self._passed(register, value, RING_BYTES):
                view[:] = self._root.load(place, len(view))
        return value.to_bytes(4, "little")

    def write(self, region, offset, data):
        if region == PCI_CONFIG_REGION_INDEX:
            for at, byte in enumerate(data, offset):
                self._config[at] = self._config[at] & ~self._writable[at] | byte & self._writable[at]
            return
        assert (len(data), offset % 4) == (4, 0), "a register is written whole"
        register, value = offset // 4, int.from_bytes(data, "little")
        if register == PcieRegisterMap.SENT:
            for place, view in self._passed(register, value, 0):
                self._root.store(place, bytes(view))
        elif register == PcieRegisterMap.CONTROL and PCIE_CONTROL.get(value, "run"):
            self._words = dict.fromkeys(self._words, 0)
        self._root.write(register, value)

    def _passed(self, counter, words, ring):
        """The place in the rings, and the guest's memory, of each piece that a counter has passed."""
        position, left = 4 * self._words[counter], 4 * ((words - self._words[counter]) % (1 << COUNT_BITS))
        self._words[counter] = words
        self.moved_bytes += left
        while left:
            assert self._config[_COMMAND] & _BUS_MASTER, "bus mastering is off"
            offset = position % RING_BYTES
            view = self.memory.at(self._root.bus_address + ring + offset, min(left, RING_BYTES - offset))
            yield ring + offset, view
            position, left = position + len(view), left - len(view)


def serve(peer, function):
    """Answers QEMU until it hangs up."""
    while True:
        header, files, _, _ = socket.recv_fds(peer, _HEADER.size, _MAX_FILES, socket.MSG_WAITALL)
        if not header:
            return
        number, command, size, flags, _ = _HEADER.unpack(header)
        body = peer.recv(size - _HEADER.size, socket.MSG_WAITALL) if size > _HEADER.size else b""
        reply = _answer(function, command, body, files)
        for file in files:
            os.close(file)
        if not flags & _NO_REPLY:
            status = (_REPLY | _ERROR, errno.ENOTSUP) if reply is None else (_REPLY, 0)
            reply = reply or b""
            peer.sendall(_HEADER.pack(number, command, _HEADER.size + len(reply), *status) + reply)


def _answer(function, command, body, files):
    match command:
        case Command.VERSION:
            return struct.pack("<HH", 0, 0) + b'{"capabilities": {"max_msg_fds": %d}}\0' % _MAX_FILES
        case Command.DMA_MAP:
            _, _, offset, address, size = struct.unpack("<IIQQQ", body)
            # Firmware and other memory that is not shared come without a file.
            for file in files:
                function.memory.map(address, size, file, offset)
            return b""
        case Command.DMA_UNMAP:
            _, flags, address, size = struct.unpack_from("<IIQQ", body)
            function.memory.unmap(range(1 << 64) if flags & _UNMAP_ALL else range(address, address + size))
            return body
        case Command.DEVICE_GET_INFO:
            return struct.pack("<IIII", 16, _IS_PCI, _REGIONS, _INTERRUPTS).ljust(len(body), b"\0")
        case Command.DEVICE_GET_REGION_INFO:
            (index,) = struct.unpack_from("<I", body, 8)
            size = _REGION_BYTES.get(index, 0)
            return struct.pack("<IIIIQQ", 32, _READ_AND_WRITE if size else 0, index, 0, size, 0)
        case Command.DEVICE_GET_IRQ_INFO:
            return struct.pack("<IIII", 16, 0, *struct.unpack_from("<I", body, 8), 0)
        case Command.DEVICE_SET_IRQS:
            return b""
        case Command.REGION_READ:
            offset, region, size = struct.unpack("<QII", body)
            return body + function.read(region, offset, size)
        case Command.REGION_WRITE:
            offset, region, _ = struct.unpack_from("<QII", body)
            function.write(region, offset, body[16:])
            return body[:16]
    return None
