"""A mock of Linux's sysfs and VFIO, with an emulated PCIe board behind it. Time passes only in sleep."""

import ctypes
import errno
import os
import struct
from types import SimpleNamespace

from dfe.protocol.pcie import PcieRegisterMap
from dfe.transport.pcie import device, function, vfio
from dfe_emu.pcie import PcieLinkSettings, RootComplex
from dfe_emu.process import ModelProcess

NAME = "0000:3b:00.0"
ADDRESS = f"pcie://{NAME}?target=acorn"
BAR, CONFIG = 0, 7 << 40


def fail(code):
    raise OSError(code, os.strerror(code))


class Kernel:
    def __init__(self, folder, monkeypatch):
        self.devices, self.nodes = folder / "devices", folder / "vfio"
        self.add_function(NAME, "vfio-pci")
        self.nodes.mkdir()
        for name in ("vfio", "12"):
            (self.nodes / name).touch()
        self.errors = {}
        """What a node's name, an ioctl's number or "bar" fails with."""
        self.registers = {}
        """What they read as, in place of the board's answer."""
        self.ranges = [(0, 0xFEDF_FFFF), (0xFEF0_0000, (1 << 39) - 1)]
        """What the IOMMU can map, with both ends. None is a kernel that does not say."""
        self.bus_address = 1 << 28
        """Where the board will find the rings."""
        self.is_viable = self.has_type1 = True
        self.files, self.config = {}, bytearray(b"\0\0\0\0\x00\x04")
        self.model = self.root = self._mapping = None
        self._steps = []
        calls = SimpleNamespace(open=self._open, close=self._close, pread=self._pread, pwrite=self._pwrite)
        calls.O_RDWR = os.O_RDWR
        monkeypatch.setattr(function, "DEVICES", self.devices)
        monkeypatch.setattr(device, "NODES", self.nodes)
        monkeypatch.setattr(device, "os", calls)
        monkeypatch.setattr(device, "time", SimpleNamespace(monotonic=self._now_s, sleep=self._sleep))
        monkeypatch.setattr(vfio, "ioctl", self._ioctl)
        self._clock_s = 0.0

    def add_function(self, name, driver):
        path, group = self.devices / name, self.devices.parent / "groups/12"
        path.mkdir(parents=True)
        (group / "devices" / name).mkdir(parents=True)
        (path / "vendor").write_text("0x10ee\n")
        (path / "device").write_text("0x0dfe\n")
        (path / "iommu_group").symlink_to(group)
        (path / "driver").symlink_to(f"../../drivers/{driver}")

    def power_up(self, executable):
        """With that model, from reset."""
        if self.model:
            self.model.kill()
        self.model = ModelProcess(executable)
        self.root = RootComplex(
            self.model, PcieLinkSettings(), self.bus_address, device.VfioDevice.memory_bytes
        )

    def _now_s(self):
        return self._clock_s

    def _sleep(self, seconds):
        self._clock_s += seconds
        if self.root and not self.registers:
            self.root.pause(round(seconds * 125e6))

    def _open(self, path, flags):
        path.stat()
        if path.name in self.errors:
            fail(self.errors[path.name])
        if path.name == "12" and "12" in self.files.values():
            fail(errno.EBUSY)
        return self._new_file(path.name)

    def _new_file(self, name):
        number = max(self.files, default=1000) + 1
        self.files[number] = name
        return number

    def _close(self, file):
        if self.files.pop(file) == "device":
            self.config[4] = 0
            self._steps, self._mapping = [], None

    def _ioctl(self, file, request, argument=0):
        if request in self.errors:
            fail(self.errors[request])
        if isinstance(argument, ctypes.Structure):
            assert argument.argsz == ctypes.sizeof(argument)
        match self.files[file], request:
            case "vfio", vfio.GET_API_VERSION:
                return vfio.API_VERSION
            case "vfio", vfio.CHECK_EXTENSION:
                return int(self.has_type1)
            case "12", vfio.GROUP_GET_STATUS:
                argument.flags = int(self.is_viable)
            case "12", vfio.GROUP_SET_CONTAINER if self.files[argument.value] == "vfio":
                self._steps = ["container"]
            case "vfio", vfio.SET_IOMMU if self._steps == ["container"]:
                self._steps.append("iommu")
            case "vfio", vfio.IOMMU_GET_INFO if "iommu" in self._steps:
                self._describe_iommu(memoryview(argument).cast("B"))
            case "vfio", vfio.IOMMU_MAP_DMA if "iommu" in self._steps and argument.flags == 3:
                self._mapping = argument
            case "12", vfio.GROUP_GET_DEVICE_FD if (
                "iommu" in self._steps and argument == f"{NAME}\0".encode()
            ):
                return self._new_file("device")
            case "device", vfio.DEVICE_GET_REGION_INFO:
                argument.offset = argument.index << 40
            case _:
                fail(errno.EINVAL)
        return 0

    def _describe_iommu(self, answer):
        """Another capability comes first. If they do not fit, it only says how much room they need."""
        chain = b""
        if self.ranges:
            chain = struct.pack("=HHII4xHHII4x", 3, 1, 40, 65535, 1, 1, 0, len(self.ranges))
            chain += b"".join(struct.pack("=QQ", *ends) for ends in self.ranges)
        fits = chain and answer[:4].cast("I")[0] >= 24 + len(chain)
        whole = struct.pack("=IIQI4x", 24 + len(chain), 1 + 2 * bool(chain), 4096, 24 if fits else 0)
        whole += chain if fits else b""
        answer[: len(whole)] = whole

    def _pread(self, file, size, offset):
        if offset >= CONFIG:
            return bytes(self.config[offset - CONFIG :][:size])
        register = self._register(file, size, offset)
        if register in self.registers:
            return self.registers[register].to_bytes(4, "little")
        value, half = self.root.read(register), self._mapping.size // 2
        if register == PcieRegisterMap.WRITTEN:
            ctypes.memmove(self._mapping.vaddr + half, self.root.load(half, half), half)
        return value.to_bytes(4, "little")

    def _pwrite(self, file, data, offset):
        if offset >= CONFIG:
            self.config[offset - CONFIG : offset - CONFIG + len(data)] = data
            return
        register = self._register(file, len(data), offset)
        if register == PcieRegisterMap.SENT:
            self.root.store(0, ctypes.string_at(self._mapping.vaddr, self._mapping.size // 2))
        self.root.write(register, int.from_bytes(data, "little"))

    def _register(self, file, size, offset):
        assert (self.files[file], size, offset % 4) == ("device", 4, 0)
        assert (self._mapping.iova, self._mapping.size) == (self.root.bus_address, self.root.memory_bytes)
        assert self.config[4:6] == b"\x06\x04", "memory and mastering are on, and no other bit has changed"
        if "bar" in self.errors:
            fail(self.errors["bar"])
        return (offset - BAR) // 4
