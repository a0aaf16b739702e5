"""The calls of `linux/vfio.h` that a board needs. They raise `OSError`."""

import ctypes
import mmap
from ctypes import c_uint16, c_uint32, c_uint64
from fcntl import ioctl

API_VERSION = 0
TYPE1v2_IOMMU = 3
GROUP_FLAGS_VIABLE = 1
DMA_MAP_FLAG_READ, DMA_MAP_FLAG_WRITE = 1, 2
IOMMU_TYPE1_INFO_CAP_IOVA_RANGE = 1
PCI_BAR0_REGION_INDEX, PCI_CONFIG_REGION_INDEX = 0, 7

_BASE = ord(";") << 8 | 100
GET_API_VERSION = _BASE
CHECK_EXTENSION = _BASE + 1
SET_IOMMU = _BASE + 2
GROUP_GET_STATUS = _BASE + 3
GROUP_SET_CONTAINER = _BASE + 4
GROUP_GET_DEVICE_FD = _BASE + 6
DEVICE_GET_REGION_INFO = _BASE + 8
IOMMU_GET_INFO = _BASE + 12
IOMMU_MAP_DMA = _BASE + 13


class GroupStatus(ctypes.Structure):
    """`struct vfio_group_status`."""

    _fields_ = (("argsz", c_uint32), ("flags", c_uint32))


class RegionInfo(ctypes.Structure):
    """`struct vfio_region_info`."""

    _fields_ = (
        *((name, c_uint32) for name in ("argsz", "flags", "index", "cap_offset")),
        *((name, c_uint64) for name in ("size", "offset")),
    )


class IommuType1DmaMap(ctypes.Structure):
    """`struct vfio_iommu_type1_dma_map`."""

    _fields_ = (
        *((name, c_uint32) for name in ("argsz", "flags")),
        *((name, c_uint64) for name in ("vaddr", "iova", "size")),
    )


class IommuType1Info(ctypes.Structure):
    """`struct vfio_iommu_type1_info`."""

    _fields_ = (
        ("argsz", c_uint32),
        ("flags", c_uint32),
        ("iova_pgsizes", c_uint64),
        ("cap_offset", c_uint32),
    )


class InfoCapHeader(ctypes.Structure):
    """`struct vfio_info_cap_header`."""

    _fields_ = (("id", c_uint16), ("version", c_uint16), ("next", c_uint32))


class IommuType1InfoCapIovaRange(ctypes.Structure):
    """`struct vfio_iommu_type1_info_cap_iova_range`. The ranges follow it."""

    _fields_ = (("header", InfoCapHeader), ("nr_iovas", c_uint32), ("reserved", c_uint32))


class IovaRange(ctypes.Structure):
    """`struct vfio_iova_range`."""

    _fields_ = (("start", c_uint64), ("end", c_uint64))


def has_iommu(container: int) -> bool:
    """Whether the container has the interface and the IOMMU driver that we use."""
    is_known = ioctl(container, GET_API_VERSION) == API_VERSION
    return is_known and ioctl(container, CHECK_EXTENSION, TYPE1v2_IOMMU) > 0


def is_viable(group: int) -> bool:
    """Whether no driver of the kernel holds a device of the group."""
    status = GroupStatus(ctypes.sizeof(GroupStatus))
    ioctl(group, GROUP_GET_STATUS, status)
    return bool(status.flags & GROUP_FLAGS_VIABLE)


def attach(container: int, group: int) -> None:
    """Puts the group in the container, behind the IOMMU."""
    ioctl(group, GROUP_SET_CONTAINER, ctypes.c_int(container))
    ioctl(container, SET_IOMMU, TYPE1v2_IOMMU)


def bus_ranges(container: int) -> list[range]:
    """The addresses that may be mapped. Before Linux 5.4 it does not say, and then that is all of them."""
    # The first call tells how much room the capabilities need.
    info = IommuType1Info(ctypes.sizeof(IommuType1Info))
    ioctl(container, IOMMU_GET_INFO, info)
    answer = bytearray(info).ljust(info.argsz, b"\0")
    ioctl(container, IOMMU_GET_INFO, answer)
    offset = IommuType1Info.from_buffer(answer).cap_offset
    while offset:
        header = InfoCapHeader.from_buffer(answer, offset)
        if header.id == IOMMU_TYPE1_INFO_CAP_IOVA_RANGE:
            found = IommuType1InfoCapIovaRange.from_buffer(answer, offset)
            ranges = (IovaRange * found.nr_iovas).from_buffer(answer, offset + ctypes.sizeof(found))
            return [range(one.start, one.end + 1) for one in ranges]
        offset = header.next
    return [range(1 << 64)]


def map_memory(container: int, memory: mmap.mmap, bus_address: int) -> None:
    """Locks it, and lets the group's devices read and write it, until the group is closed."""
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    size, flags = ctypes.sizeof(IommuType1DmaMap), DMA_MAP_FLAG_READ | DMA_MAP_FLAG_WRITE
    ioctl(container, IOMMU_MAP_DMA, IommuType1DmaMap(size, flags, address, bus_address, len(memory)))


def open_device(group: int, function: str) -> int:
    """The descriptor of a device in the group."""
    # Only with a buffer that can be changed does Python return the call's own result.
    return int(ioctl(group, GROUP_GET_DEVICE_FD, bytearray(f"{function}\0".encode())))


def region_offset(device: int, index: int) -> int:
    """Where in the device's file that region is."""
    info = RegionInfo(ctypes.sizeof(RegionInfo), index=index)
    ioctl(device, DEVICE_GET_REGION_INFO, info)
    return int(info.offset)
