"""The option `buffers`: gives each array a window, and the kernel an address for it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dfe.data.bits import Array, DType
from dfe.data.buffer_contents import BufferContents
from dfe.errors import InputError, unknown_name
from dfe.image.pointer_windows import pointer_windows
from dfe.kernel import Kernel
from dfe.kernel.memory_ports import MemoryPorts, RamPort
from dfe.protocol.memory import MEMORY_ADDRESS_BITS
from dfe.runtime.memory.buffer import Buffer, exactly, new_values

BufferKey = str | int

_ZEROS = re.compile(r"(\w+)\[([0-9_]+)\]")


class BufferWindow(NamedTuple):
    """One buffer, as a kernel's memory ports reach it."""

    number: int
    address: int
    """Of its first byte, to the kernel."""
    contents: BufferContents
    dtype: DType
    """As it was given."""
    element_bits: int | None = None
    """Of a RAM port's."""
    may_write: bool = True

    @property
    def given(self) -> Array:
        """The values that an array's run starts from, in the caller's dtype."""
        assert self.contents.array is not None
        return self.as_given(self.contents.array)

    def as_given(self, array: Array) -> Array:
        """Values that were read from the board, in the caller's dtype."""
        if self.element_bits and array.dtype.kind == "i":
            spare = 8 * array.dtype.itemsize - self.element_bits
            array = array << spare >> spare
        return array.astype(self.dtype, copy=False)


@dataclass(frozen=True)
class PortBuffers:
    """The buffers of a run's memory ports."""

    windows: Mapping[BufferKey, BufferWindow] = field(default_factory=dict)
    offset_bits: int = MEMORY_ADDRESS_BITS
    """Of a pointer. Those above say which buffer it is in."""
    scalar_pointers: Mapping[str, int] = field(default_factory=dict)
    register_pointers: Mapping[int, int] = field(default_factory=dict)
    """These two have the address that each scalar or register gets."""


def buffer_name(key: BufferKey) -> str:
    """In messages and the names of files."""
    return hex(key) if isinstance(key, int) else key


def port_buffers(kernel: Kernel, given: object, home: object) -> PortBuffers:
    """Checks `buffers` against the kernel. A `Buffer` must be in the board memory `home`."""
    if not isinstance(given, Mapping):
        raise InputError('buffers must map names to arrays, as in {"src": a}')
    if not (ports := kernel.interface.memory):
        if given:
            raise InputError(f"{kernel.name} has no AXI master or RAM port, so it cannot reach buffers")
        return PortBuffers()
    given = {_key(kernel, ports, key): value for key, value in given.items()}
    rams = {one.name: one for one in ports.rams}
    if missing := [name for name in rams if name not in given]:
        raise InputError(
            f"{kernel.name} needs an array for {', '.join(missing)}, even if it only writes there. "
            f"Pass buffers={{{missing[0]!r}: ...}} (--buffer {missing[0]}=FILE, or =int32[100] for zeros)"
        )
    pointers = [key for key in given if key not in ports.names]
    offset_bits = _offset_bits(kernel, ports, pointers)
    windows: dict[BufferKey, BufferWindow] = {}
    for key, value in given.items():
        if isinstance(value, Buffer) and value._home.memory is not home:
            raise InputError(
                f"buffer {key!r} is a Buffer, which only a run or stream of its own Board can use in place. "
                "Pass its values, from read()"
            )
        values = value if isinstance(value, Buffer) else _array(key, value, is_typed=key not in rams)
        if isinstance(key, str) and key in rams:
            may_write = any("we" in dict(one.pins) for one in ports.rams if one.name == key)
            contents, number = _elements(rams[key], values), ports.names.index(key)
            windows[key] = BufferWindow(number, 0, contents, values.dtype, rams[key].width, may_write)
        else:
            contents = values._contents if isinstance(values, Buffer) else BufferContents(values)
            _check_bytes(kernel, ports, key, contents, offset_bits)
            place = pointers.index(key) + 1 if key in pointers else 0
            number = len(ports.names) + place - 1 if place else ports.names.index(str(key))
            may_write = any(master.widths("wdata") for master in ports.masters)
            windows[key] = BufferWindow(number, place << offset_bits, contents, values.dtype, None, may_write)
    for window in windows.values():
        if window.may_write and window.contents.handle:
            dtype = window.contents.dtype
            window.contents.allow_for(window.element_bits or 8 * dtype.itemsize, is_signed=dtype.kind == "i")
    scalars = {key: windows[key].address for key in pointers if isinstance(key, str)}
    registers = {key: windows[key].address for key in pointers if isinstance(key, int)}
    return PortBuffers(windows, offset_bits, scalars, registers)


def _key(kernel: Kernel, ports: MemoryPorts, key: object) -> BufferKey:
    names = [*ports.names, *(scalar.port.name for scalar in kernel.interface.scalars if ports.masters)]
    if isinstance(key, str) and key in names:
        return key
    if ports.masters and kernel.interface.bus and re.fullmatch(r"0[xX][0-9a-fA-F]+|[0-9]+", str(key)):
        return int(str(key), 16 if "x" in str(key).lower() else 10)
    raise InputError(f"buffers: {unknown_name('memory port or scalar', str(key), names)}")


def _offset_bits(kernel: Kernel, ports: MemoryPorts, pointers: list[BufferKey]) -> int:
    if len(pointers) > (most := pointer_windows(kernel.interface)):
        raise InputError(f"{kernel.name} can have {most} buffers with a pointer. Join some into one array")
    widths = [width for master in ports.masters for width in master.widths("awaddr", "araddr")]
    widths += [scalar.port.width for scalar in kernel.interface.scalars if scalar.port.name in pointers]
    if (bus := kernel.interface.bus) and any(isinstance(key, int) for key in pointers):
        widths.append(bus.width_of("write_data"))
    return max(min([MEMORY_ADDRESS_BITS, *(width - len(pointers).bit_length() for width in widths)]), 2)


def _array(key: BufferKey, value: object, *, is_typed: bool) -> Array:
    """A copy of an array, of a `.npy` file, or the zeros that a text such as `int32[100]` asks for."""
    try:
        if isinstance(value, str) and (zeros := _ZEROS.fullmatch(value)):
            return new_values(int(zeros[2]), zeros[1], 1 << MEMORY_ADDRESS_BITS)
        if isinstance(value, str | os.PathLike):
            return exactly(_loaded(Path(value)), None)
        if isinstance(value, bytes | bytearray):
            return np.frombuffer(bytes(value), np.uint8)
        if is_typed and not hasattr(value, "dtype"):
            raise InputError("the kernel gets its bytes, so pass a NumPy array, whose dtype says how many")
        return np.atleast_1d(exactly(value, None))
    except ValueError as error:
        raise InputError(f"buffer {key!r}: {error}") from None


def _loaded(path: Path) -> Array:
    if path.suffix.lower() != ".npy":
        raise InputError(f"{path} does not say what type its values have. Save it with numpy.save")
    try:
        array: Array = np.load(path, mmap_mode="r")
    except (OSError, EOFError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if array.nbytes >> MEMORY_ADDRESS_BITS > 1:
        raise InputError(f"{path} is larger than any board's memory")
    return array


def _check_bytes(
    kernel: Kernel, ports: MemoryPorts, key: BufferKey, contents: BufferContents, offset_bits: int
) -> None:
    if contents.nbytes > 1 << offset_bits < 1 << MEMORY_ADDRESS_BITS:
        raise InputError(
            f"buffer {key!r} has {contents.nbytes:,} bytes, and the addresses of {kernel.name} reach "
            f"{1 << offset_bits:,} of each. Widen its addresses and pointers, with its parameters"
        )
    bits = max(width for master in ports.masters for width in master.widths("wdata", "rdata"))
    if contents.dtype.kind in "iuf" and 8 * contents.dtype.itemsize > bits:
        raise InputError(
            f"buffer {key!r} holds {contents.dtype}, and {kernel.name} moves {bits} bits at a time. "
            "Convert it with astype, or pass its bytes with view(np.uint8)"
        )


def _elements(ram: RamPort, values: Array | Buffer) -> BufferContents:
    """The array of a RAM port, with each element in the bytes that the port gives it."""
    dtype, size, subject = (
        values.dtype,
        ram.element_bytes,
        f"array {ram.name} has elements of {ram.width} bits",
    )
    is_exact = 8 * dtype.itemsize == ram.width or (dtype.kind == "u" and dtype.itemsize == size)
    is_bytes = size > 8 and dtype == np.uint8 and values.shape[-1] == size
    if isinstance(values, Buffer):
        contents = values._contents
        if not (is_exact or is_bytes):
            raise InputError(f"{subject}, and its Buffer holds {dtype}. Make it unsigned, of {size} bytes")
    elif dtype.kind in "iu" and size <= 8 and 8 * dtype.itemsize >= ram.width:
        contents = BufferContents(values)
    elif is_exact or is_bytes:
        return BufferContents(values)
    else:
        cure = f"Give each as {size} bytes of uint8" if size > 8 else "Convert it with astype"
        raise InputError(f"{subject}, and was given {dtype}. {cure}")
    low, high = contents.bounds or (0, 0)
    is_signed = dtype.kind == "i"
    if not is_bytes and not (-(1 << ram.width - 1) <= low and high < 1 << ram.width - is_signed):
        raise InputError(
            f"{subject}, and {low if high < 1 << ram.width - 1 else high} does not fit them as {dtype}. "
            "A signed dtype makes the elements signed, and an unsigned one unsigned"
        )
    if isinstance(values, Buffer) or dtype.itemsize == size:
        return contents
    return BufferContents(values.astype(f"<{dtype.kind}{size}"))
