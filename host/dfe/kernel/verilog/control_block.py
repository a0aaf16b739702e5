"""Reads the register map of an HLS control block from the `ADDR_` localparams of its generated Verilog."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import SupportsInt, cast

from pyslang import ast

from dfe.errors import KernelError
from dfe.kernel.interface import MAX_NAMED_WORDS, KernelInterface, NamedRegister, ScalarPort
from dfe.kernel.port import KernelPort
from dfe.kernel.verilog.elaborate import Elaboration

_BLOCK_CONTROL = {"ADDR_AP_CTRL": 0x0, "ADDR_GIE": 0x4, "ADDR_IER": 0x8, "ADDR_ISR": 0xC}
_INTERRUPT = "interrupt"
_FIRST_WORD = re.compile(r"ADDR_(.+)_DATA_0|ADDR_(AP_RETURN)_0")
BLOCK_RESET = "dfe_block_rst"
"""The port that `with_own_block_reset` adds."""


def with_control_block(top: str, interface: KernelInterface, elaboration: Elaboration) -> KernelInterface:
    """Adds the scalars and results of a kernel's control block, if it has one."""
    bus, blocks = interface.bus, list(_control_blocks(elaboration))
    if not bus or len(blocks) != 1 or bus.data_bits != 32:
        return interface
    addresses, ports = blocks[0]
    named = tuple(_named_registers(addresses, ports))
    taken = {port.name for port in interface.ports}.intersection(one.port.name for one in named)
    if taken or sum(one.port.words for one in named) > MAX_NAMED_WORDS:
        why = f"{min(taken)} is a port too" if taken else f"they take over {MAX_NAMED_WORDS:,} words"
        raise KernelError(f"{top}: the registers of its control block cannot be scalars, as {why}")
    has_control = _BLOCK_CONTROL.items() <= addresses.items() and any(
        port.name == _INTERRUPT and port.width == 1 for port in interface.results
    )
    scalars = [ScalarPort(one.port) for one in named if one.port.is_input]
    has_start_port = any(port.name == "ap_start" for port in elaboration.body.portList)
    if "ADDR_AP_CTRL" in addresses and not has_control:
        return interface
    if scalars and has_start_port and not (interface.inputs or bus.configured):
        raise KernelError(
            f"{top}: its ap_start port would start it before {scalars[0].port.name} could be written. "
            "Put the block's control on the bus too, with `#pragma HLS INTERFACE s_axilite port=return`"
        )
    return replace(
        interface,
        bus=replace(bus, named=named, has_block_control=has_control),
        scalars=(*interface.scalars, *scalars),
        results=(*interface.results, *(one.port for one in named if not one.port.is_input)),
        until=_INTERRUPT if has_control and not interface.inputs else interface.until,
    )


def runs_from_reset(interface: KernelInterface, ports: Sequence[KernelPort]) -> bool:
    """Whether a core with these ports has scalars on its bus and no start, as under `ap_ctrl_none`."""
    bus = interface.bus
    has_start = not bus or bus.has_block_control or any(port.name == "ap_start" for port in ports)
    return bool(bus and not has_start and any(one.port.is_input for one in bus.named))


def with_own_block_reset(top: str, text: str) -> str:
    """The top module's file, on the same lines, with a new input that alone resets its control block."""
    module = re.search(rf"(?ms)^[ \t]*module\s+{re.escape(top)}\s*\(([^;]*;)(.*?)\bendmodule\b", text)
    body, count = re.subn(r"\.ARESET *\([^()\n]*\)", f".ARESET({BLOCK_RESET})", module[2] if module else "")
    if not module or count != 1:
        raise KernelError(
            f"{top} has no block control, so its first call would begin before its scalars are written. "
            "Give it one, with `#pragma HLS INTERFACE s_axilite port=return`"
        )
    is_ansi = re.search(r"\binput\b", module[1])
    ports = (
        f"input {BLOCK_RESET}, {module[1]}" if is_ansi else f"{BLOCK_RESET}, {module[1]} input {BLOCK_RESET};"
    )
    return text[: module.start(1)] + ports + body + text[module.end(2) :]


def _control_blocks(elaboration: Elaboration) -> Iterator[tuple[dict[str, int], dict[str, KernelPort]]]:
    """The addresses and ports of each module in the top that is named and built as HLS does a control block.

    A port is as the kernel has it, so an output of the block is an input.
    """
    for member in elaboration.body:
        if isinstance(member, ast.InstanceSymbol) and member.definition.name.endswith("_s_axi"):
            addresses = {
                one.name: int(cast(SupportsInt, one.value.value))
                for one in member.body.parameters
                if one.name.startswith("ADDR_")
                and isinstance(one, ast.ParameterSymbol)
                and one.type.isIntegral
            }
            ports = {
                one.name.upper(): KernelPort(
                    one.name, one.direction == ast.ArgumentDirection.Out, one.type.bitWidth
                )
                for one in reversed(member.body.portList)
                if isinstance(one, ast.PortSymbol)
            }
            yield addresses, ports


def _named_registers(
    addresses: Mapping[str, int], ports: Mapping[str, KernelPort]
) -> Iterator[NamedRegister]:
    for key, address in addresses.items():
        if (found := _FIRST_WORD.fullmatch(key)) and (port := ports.get(name := found[1] or found[2])):
            needs_valid = port.is_input and f"{name}_AP_VLD" in ports
            yield NamedRegister(port, address, addresses.get(f"ADDR_{name}_CTRL") if needs_valid else None)
