"""The accesses to a kernel's register bus that a run makes before its input, and at its end."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dfe.errors import InputError
from dfe.kernel import Kernel
from dfe.kernel.bus_signals import MAX_ADDRESS_BITS
from dfe.kernel.interface import NamedRegister, RegisterBus
from dfe.protocol.register_bus import BusOp
from dfe.runtime.end_condition import EndCondition

# An HLS control block's own registers, and their bits.
CONTROL, INTERRUPT_ENABLE, EVENT_ENABLE, EVENT_STATUS = 0x0, 0x4, 0x8, 0xC
_START, _AUTO_RESTART, DONE_EVENT = 0x01, 0x80, 0x1


class BusAccess(NamedTuple):
    """One command for the master of a register bus."""

    op: BusOp
    address: int
    value: int = 0
    """The bits to write, or the mask of a wait."""

    def __str__(self) -> str:
        return f"the {'write to' if self.op == BusOp.WRITE else 'read of'} address {self.address:#x}"


def bus_of(kernel: Kernel, option: str) -> RegisterBus:
    """Raises `InputError` if the kernel has none."""
    if not (bus := kernel.interface.bus):
        raise InputError(
            f"{option} needs an AXI4-Lite, APB or Wishbone slave, and {kernel.name} has none. "
            "A plain input is set with scalars"
        )
    return bus


def checked_access(kernel: Kernel, option: str, op: BusOp, address: int, value: int = 0) -> BusAccess:
    """Raises `InputError` unless the bus can carry it. A negative value goes as its two's complement."""
    bus, is_write = bus_of(kernel, option), op == BusOp.WRITE
    if not (bits := bus.width_of("write_data" if is_write else "read_data")):
        raise InputError(f"{option}: the bus of {kernel.name} cannot be {'written' if is_write else 'read'}")
    if address >> (address_bits := min(bus.address_bits(is_write), MAX_ADDRESS_BITS)):
        raise InputError(
            f"{option}: address {address:#x} does not fit the {address_bits} bits of the address port of "
            f"{kernel.name}. Give the value on that port, with no base address"
        )
    if not -(1 << bits - 1) <= value < 1 << bits:
        raise InputError(
            f"{option}: {value:#x}, for address {address:#x}, does not fit the bus's {bits} bits"
        )
    return BusAccess(op, address, value % (1 << bits))


def given_accesses(
    kernel: Kernel, options: Mapping[str, Any], pointers: Mapping[int, int]
) -> tuple[list[BusAccess], list[BusAccess]]:
    """The writes of `pointers` and `registers=`, and the reads of `read=`, checked against the kernel."""
    writes = (*pointers.items(), *options.get("registers", ()))
    return (
        [checked_access(kernel, "registers", BusOp.WRITE, *pair) for pair in writes],
        [checked_access(kernel, "read", BusOp.READ, address) for address in options.get("read", ())],
    )


def first_writes(
    kernel: Kernel, scalars: Mapping[str, int], given: Sequence[BusAccess], end: EndCondition, *, starts: bool
) -> list[BusAccess]:
    """The named scalars, the caller's writes, and the start of an HLS kernel, unless the caller starts it."""
    if not (bus := kernel.interface.bus):
        return []
    inputs = (one for one in bus.named if one.port.is_input)
    writes = [write for one in inputs for write in named_writes(one, scalars.get(one.port.name, 0))]
    if not bus.has_block_control:
        return [*writes, *given]
    writes += [BusAccess(BusOp.WRITE, INTERRUPT_ENABLE, 1), BusAccess(BusOp.WRITE, EVENT_ENABLE, DONE_EVENT)]
    if not starts or any(write.address == CONTROL for write in given):
        return [*writes, *given]
    repeats = bool(kernel.interface.inputs or end.counts)
    return [*writes, *given, BusAccess(BusOp.WRITE, CONTROL, _START | _AUTO_RESTART * repeats)]


def last_reads(bus: RegisterBus | None, given: Sequence[BusAccess]) -> list[BusAccess]:
    """The caller's reads, and those of the named results. Each address is read once."""
    reads = result_reads(bus, [one for one in bus.named if not one.port.is_input]) if bus else []
    return list(dict.fromkeys([*given, *reads]))


def repeatable_reads(bus: RegisterBus, reads: Sequence[BusAccess]) -> list[BusAccess]:
    """Without that of an HLS control block's events, which a read may clear."""
    return [read for read in reads if not (bus.has_block_control and read.address == EVENT_STATUS)]


def result_reads(bus: RegisterBus, results: Sequence[NamedRegister]) -> list[BusAccess]:
    """Those of named results, after that of the register which says whether a call has finished."""
    status = [BusAccess(BusOp.READ, EVENT_STATUS)] * bool(results and bus.has_block_control)
    return [*status, *(read for one in results for read in named_reads(one))]


def named_writes(register: NamedRegister, bits: int) -> Iterator[BusAccess]:
    """Those that set a scalar."""
    for word in range(register.port.words):
        yield BusAccess(BusOp.WRITE, register.address + 4 * word, bits >> 32 * word & 0xFFFF_FFFF)
    if register.valid_address is not None:
        yield BusAccess(BusOp.WRITE, register.valid_address, 1)


def named_reads(register: NamedRegister) -> list[BusAccess]:
    """Those of a result's words, lowest first."""
    return [BusAccess(BusOp.READ, register.address + 4 * word) for word in range(register.port.words)]
