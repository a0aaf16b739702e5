"""Writes the Verilog that joins kernels to the shell: one module for each slot, and the top."""

import contextlib
import pickle
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import jinja2

from dfe.image.address_rom import rom_words
from dfe.image.group_wiring import GroupWiring, PortConnection, wire_groups
from dfe.image.host_port import EthernetPort
from dfe.image.memory_wiring import MemoryUnitWiring
from dfe.image.target import Target, TargetHardware
from dfe.image.target_memory import Memory
from dfe.kernel import Kernel
from dfe.kernel.interface import KernelInterface
from dfe.kernel.literals import speller
from dfe.protocol.datagram import DEFAULT_ADDRESS
from dfe.protocol.identity import target_code
from dfe_emu import cache


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Templates as Jinja compiled them, which spares each edit that work. A fault here costs only time."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


# Jinja notices a change to a template, but not one to itself or to the options below.
_COMPILER = cache.digest(jinja2.__version__, Path(__file__).read_bytes())
SLOT_TEMPLATES = Path(__file__).with_name("templates")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(SLOT_TEMPLATES),
    bytecode_cache=_CompiledTemplates(str(cache.root() / "templates" / _COMPILER)),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def top(
    slots: int,
    target: Target,
    image_hash: str,
    *,
    monitors: bool,
    edges: bool,
    collective: str | None,
    memory: MemoryUnitWiring | None,
    sleepers: Collection[int],
) -> str:
    """The module `dfe_image`, which has the shell and its slots. The emulator skips idle `sleepers`."""
    hardware = target.hardware
    return _TEMPLATES.get_template("image.sv.j2").render(
        slots=slots,
        target=target,
        hash=image_hash,
        monitors=monitors,
        edges=edges,
        collective=collective,
        memory=memory,
        sleepers=sleepers,
        on_ethernet=target.hardware and isinstance(target.hardware.port, EthernetPort),
        symbol_cycles=hardware and hardware.slow_clocks(edges) and hardware.symbol_cycles,
        target_code=target_code(target.name),
    )


def system(hardware: TargetHardware, edges: bool, memory: Memory | None) -> str:
    """The module `dfe_system`, which joins the image to the host's port, and to its memory if it has any."""
    rom = "".join(f"{word:08x}" for word in reversed(rom_words(DEFAULT_ADDRESS)))
    return _TEMPLATES.get_template(f"{hardware.port.name}.sv.j2").render(
        hardware=hardware, port=hardware.port, edges=edges, memory=memory, address_rom=rom
    )


def slot(
    unit: int, kernel: Kernel, rename: Mapping[str, str], target: Target, *, monitors: bool, memory: bool
) -> str:
    """The module of one slot, with that kernel in it."""
    return _around_kernel("slot", kernel, rename, target, unit=unit, monitors=monitors, memory=memory)


def direct(kernel: Kernel, rename: Mapping[str, str], target: Target) -> str:
    """The module `dfe_direct`, which has that kernel and no shell."""
    return _around_kernel("direct", kernel, rename, target, unit=0)


def _around_kernel(
    template: str, kernel: Kernel, rename: Mapping[str, str], target: Target, **settings: object
) -> str:
    escaped, interface = speller(rename), kernel.interface
    groups = list(wire_groups(interface, target))
    return _TEMPLATES.get_template(f"{template}.sv.j2").render(
        settings,
        target=target,
        interface=interface,
        groups=groups,
        module=escaped(kernel.spec.top),
        parameters=[(escaped(name), value) for name, value in kernel.spec.parameters.items()],
        connections=list(_quiet_when_held(interface, connections(interface, groups))),
        escaped=escaped,
        wire_of=lambda signal: re.sub(r"\W+", "_", signal),
    )


def _quiet_when_held(interface: KernelInterface, pairs: Iterable[PortConnection]) -> Iterator[PortConnection]:
    """A held kernel has cycles in which its bus is read. It must not see the input that is being dropped."""
    streams = interface.inputs if interface.bus else ()
    exposed = {port for stream in streams if not stream.valid for port in stream.ports}
    for port, signal in pairs:
        yield port, f"slot.was_held ? '0 : {signal}" if port in exposed else signal


def connections(interface: KernelInterface, groups: Iterable[GroupWiring]) -> Iterator[PortConnection]:
    """Every port of the kernel, with the signal of `slot.sv.j2` that it meets."""
    for clock in interface.clocks:
        yield clock, "gated_clk"
    for reset in interface.resets:
        yield reset.port, "is_out_of_reset" if reset.active_low else "!is_out_of_reset"
    for group in groups:
        yield from group.connections()
    for port in interface.sidebands:
        yield port, f"{port.width}'d0" if port.is_input else ""
