"""A real board, opened through VFIO."""

import contextlib
import errno
import mmap
import os
import resource
import time
from collections.abc import Iterator
from pathlib import Path

from dfe.errors import BoardError
from dfe.transport.interface import Buffer
from dfe.transport.pcie import vfio
from dfe.transport.pcie.function import IOMMU_CURE, PciFunction, listed
from dfe.transport.pcie.rings import BUS_ADDRESS, RING_BYTES

NODES = Path("/dev/vfio")

_COMMAND = 4
_MEMORY_AND_MASTER = 0b110


class VfioDevice:
    """A PCIe board's registers and DMA memory, through VFIO.

    Registers go through its file. Mapped, those of a board that has gone would kill the process.
    """

    memory_bytes = 2 * RING_BYTES

    def __init__(self, function: PciFunction, clock_hz: int) -> None:
        self._function, self._clock_hz = function, clock_hz
        self._until_s = 0.0
        node = NODES / function.group()
        with contextlib.ExitStack() as stack, self._explained("cannot be opened through VFIO"):
            self._memory = stack.enter_context(mmap.mmap(-1, self.memory_bytes))
            container, group = (self._open(path, stack) for path in (NODES / "vfio", node))
            self._attach(container, group)
            self.bus_address = self._free_address(vfio.bus_ranges(container))
            self._map(container)
            self._file = vfio.open_device(group, function.name)
            stack.callback(os.close, self._file)
            self._bar = vfio.region_offset(self._file, vfio.PCI_BAR0_REGION_INDEX)
            command = vfio.region_offset(self._file, vfio.PCI_CONFIG_REGION_INDEX) + _COMMAND
            low, high = os.pread(self._file, 2, command)
            os.pwrite(self._file, bytes([low | _MEMORY_AND_MASTER, high]), command)
            # The kernel turns bus mastering off again, and unlocks the memory.
            self.close = stack.pop_all().close

    @property
    def now_cycles(self) -> int:
        return round(time.monotonic() * self._clock_hz)

    def read(self, register: int) -> int:
        if (left_s := self._until_s - time.monotonic()) > 0:
            time.sleep(left_s)
        with self._explained("has gone from the bus"):
            return int.from_bytes(os.pread(self._file, 4, self._bar + 4 * register), "little")

    def write(self, register: int, value: int) -> None:
        with self._explained("has gone from the bus"):
            os.pwrite(self._file, value.to_bytes(4, "little"), self._bar + 4 * register)

    def load(self, offset: int, size: int) -> bytes:
        return self._memory[offset : offset + size]

    def store(self, offset: int, data: Buffer) -> None:
        self._memory[offset : offset + len(data)] = data

    def pause(self, cycles: int) -> None:
        self._until_s = time.monotonic() + cycles / self._clock_hz

    def _open(self, node: Path, stack: contextlib.ExitStack) -> int:
        name = self._function.name
        try:
            file = os.open(node, os.O_RDWR)
        except PermissionError:
            cure = listed(self._function.permission(node))
            raise BoardError(
                f"no permission for {node}, the VFIO device file that {name} needs. Run these once:{cure}"
            ) from None
        except FileNotFoundError:
            if node.with_name(f"noiommu-{node.name}").exists():
                raise BoardError(
                    f"VFIO has {name} without an IOMMU, which is not safe. {IOMMU_CURE}"
                ) from None
            raise BoardError(
                f"there is no {node}, the VFIO device file that {name} needs. Run `sudo modprobe vfio-pci`, "
                f"or give a container `--device {node}`"
            ) from None
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            raise BoardError(f"{name} is in use. `sudo fuser -v {node}` says by which program") from None
        stack.callback(os.close, file)
        return file

    def _attach(self, container: int, group: int) -> None:
        name = self._function.name
        if not vfio.is_viable(group):
            bound_peers = self._function.bound_peers()
            commands = [
                f"echo {peer} | sudo tee /sys/bus/pci/devices/{peer}/driver/unbind" for peer in bound_peers
            ]
            others = (
                ", ".join(f"{peer} ({driver})" for peer, driver in bound_peers.items()) or "another device"
            )
            raise BoardError(
                f"the IOMMU group of {name} is not viable: the kernel drives {others} in it. Move the board "
                f"to another slot, or unbind those if the machine can do without them{listed(commands)}"
            )
        if not vfio.has_iommu(container):
            raise BoardError(f"VFIO has no IOMMU driver for {name}. Run `sudo modprobe vfio_iommu_type1`")
        try:
            vfio.attach(container, group)
        except PermissionError:
            raise BoardError(
                f"VFIO refuses {name}, most likely because the IOMMU does not remap interrupts. "
                "`sudo dmesg` shows the cause. Turn on interrupt remapping in the firmware"
            ) from None

    def _free_address(self, ranges: list[range]) -> int:
        """The nearest to the usual one that is a multiple of the memory's size."""
        size = self.memory_bytes
        bounds = [(-(-one.start // size) * size, one.stop // size * size - size) for one in ranges]
        if choices := [min(max(BUS_ADDRESS, low), high) for low, high in bounds if low <= high]:
            return min(choices, key=lambda address: abs(address - BUS_ADDRESS))
        raise BoardError(
            f"the IOMMU of {self._function.name} has no free range of {size >> 10} kB. Try another slot"
        )

    def _map(self, container: int) -> None:
        try:
            vfio.map_memory(container, self._memory, self.bus_address)
        except OSError as error:
            limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
            if error.errno != errno.ENOMEM or limit == resource.RLIM_INFINITY:
                raise
            raise BoardError(
                f"{self._function.name} needs {self.memory_bytes >> 10} kB of locked memory, and the limit "
                f"for all boards is {limit >> 10:,} kB. Run `sudo prlimit --pid $$ --memlock=unlimited` in "
                "this shell, or raise memlock in /etc/security/limits.conf"
            ) from None

    @contextlib.contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            function = self._function
            raise BoardError(f"{function.name} {what}: {error.strerror}. {function.cure}") from None
