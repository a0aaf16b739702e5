"""Writes the protocol as a SystemVerilog package and as a reference page: `make protocol`."""

import re
from enum import IntEnum
from pathlib import Path

from dfe.protocol import collective, datagram, frame, memory, packet, pcie, register_bus, registers, sidebands
from dfe.protocol.bit_fields import WordLayout

_LAYOUTS = (
    packet.ROUTE,
    packet.DATA_HEADER,
    packet.CREDIT_HEADER,
    packet.REGISTER_HEADER,
    registers.VERSION_WORD,
    registers.SHAPE,
    registers.PLACE,
    registers.CONTROL,
    registers.STATE,
    registers.CAPTURE,
    registers.LIMIT,
    registers.SETTING,
    registers.STALL,
    registers.STATUS,
    register_bus.BUS_COMMAND,
    register_bus.BUS_SETTING,
    register_bus.BUS_STATUS,
    memory.TRANSFER,
    memory.PORT_STATUS,
    sidebands.SIDEBAND_WORD,
    collective.MODE,
    collective.STEP,
    frame.FRAME_HEADER,
    datagram.ENVELOPE,
    datagram.LOCK_STATE,
    pcie.PCIE_CONTROL,
    pcie.PCIE_STATUS,
)
_CHOICES: tuple[type[IntEnum], ...] = (
    packet.PacketKind,
    register_bus.BusOp,
    memory.TransferChannel,
    collective.CollectiveSide,
    collective.ReduceOperator,
    collective.ReduceNumber,
    frame.FrameSignal,
    datagram.DatagramPurpose,
)
_BLOCKS: dict[str, type[registers.RegisterMap]] = {
    "identity": registers.IdentityRegisterMap,
    "capability": registers.CapabilityRegisterMap,
    "slot": registers.SlotRegisterMap,
    "stream": registers.StreamRegisterMap,
    "descriptor": memory.DescriptorRegisterMap,
    "window": memory.WindowRegisterMap,
    "pcie": pcie.PcieRegisterMap,
}
_NOTICE = "Generated from host/dfe/protocol by `make protocol`. Do not edit."


def verilog() -> str:
    """The text of the package `dfe_protocol`."""
    lines = [
        f"// Packet headers and registers. {_NOTICE}",
        "package dfe_protocol;",
        "  /* verilator lint_off UNUSEDPARAM */",
        f"  localparam int PROTOCOL_VERSION = {packet.VERSION};",
        f"  localparam int MAGIC = 'h{registers.MAGIC:X};",
        f"  localparam int SIDEBAND_BITS = {sidebands.SIDEBAND_BITS};",
        f"  localparam int SIDEBAND_ROLES = {sidebands.SIDEBAND_ROLES};",
        f"  localparam int MAX_SLOTS = {packet.MAX_SLOTS};",
        f"  localparam int MAX_PACKET_WORDS = {packet.MAX_PACKET_WORDS};",
        f"  localparam int IDENTITY_UNIT = {packet.IDENTITY_UNIT};",
        f"  localparam int LONG_PAD = {packet.LONG_PAD};",
        f"  localparam int BLOCK_WORDS = {registers.BLOCK_WORDS};",
        f"  localparam int SCALARS_ADDRESS = 'h{registers.SCALARS_ADDRESS:X};",
        f"  localparam int RESULTS_ADDRESS = 'h{registers.RESULTS_ADDRESS:X};",
        f"  localparam int GRACE_CYCLES = {registers.GRACE_CYCLES};",
        f"  localparam int DEMAND_BITS = {registers.DEMAND_BITS};",
        f"  localparam int BUS_STREAM = {register_bus.BUS_STREAM};",
        f"  localparam int BUS_ADDRESS = 'h{register_bus.BUS_ADDRESS:X};",
        f"  localparam int BUS_WINDOW_WORDS = {register_bus.BUS_WINDOW_WORDS};",
        f"  localparam int BUS_TIMEOUT_CYCLES = {register_bus.BUS_TIMEOUT_CYCLES};",
        f"  localparam int MEMORY_UNIT = {memory.MEMORY_UNIT};",
        f"  localparam int TRANSFER_UNIT = {memory.TRANSFER_UNIT};",
        f"  localparam int DESCRIPTORS_ADDRESS = 'h{memory.DESCRIPTORS_ADDRESS:X};",
        f"  localparam int WINDOWS_ADDRESS = 'h{memory.WINDOWS_ADDRESS:X};",
        f"  localparam int POINTER_WINDOWS = {memory.POINTER_WINDOWS};",
        f"  localparam int ALIGNMENT_BYTES = {memory.ALIGNMENT_BYTES};",
        f"  localparam int MEMORY_ADDRESS_BITS = {memory.MEMORY_ADDRESS_BITS};",
        f"  localparam int COLLECTIVE_UNIT = {collective.COLLECTIVE_UNIT};",
        f"  localparam int TABLE_WORDS = {collective.TABLE_WORDS};",
        f"  localparam int PCIE_PROTOCOL_VERSION = {pcie.VERSION};",
        f"  localparam int PCIE_COUNT_BITS = {pcie.COUNT_BITS};",
        f"  localparam int FRAME_WORDS = {frame.FRAME_WORDS};",
        f"  localparam int SEQUENCE_BITS = {frame.SEQUENCE_BITS};",
        f"  localparam int DATAGRAM_FRAME_WORDS = {datagram.DATAGRAM_FRAME_WORDS};",
        f"  localparam int ENVELOPE_MAGIC = 'h{datagram.ENVELOPE_MAGIC:X};",
        f"  localparam int NEIGHBOURS_ADDRESS = {datagram.NEIGHBOURS_ADDRESS};",
        f"  localparam logic [7:0] FRAME_FLAG = 8'h{frame.FLAG:X};",
        f"  localparam logic [7:0] FRAME_ESCAPE = 8'h{frame.ESCAPE:X};",
    ]
    for choices in _CHOICES:
        bits, prefix = max(choices).bit_length(), re.findall("[A-Z][a-z]+", choices.__name__)[-1].upper()
        lines.append("")
        lines += [
            f"  localparam logic [{bits - 1}:0] {prefix}_{c.name} = {bits}'d{c.value};" for c in choices
        ]
    for block, members in _BLOCKS.items():
        bits, prefix = max(*members, registers.BLOCK_WORDS - 1).bit_length(), block.upper()
        lines.append("")
        lines += [
            f"  localparam logic [{bits - 1}:0] {prefix}_{r.name} = {bits}'d{r.value};" for r in members
        ]
    lines.append("  /* verilator lint_on UNUSEDPARAM */")
    for layout in _LAYOUTS:
        lines += ["", "  typedef struct packed {"]
        for field in reversed(layout.fields):
            plain = "logic" if field.width == 1 else f"logic [{field.width - 1}:0]"
            lines.append(f"    {'route_t' if field.name == 'route' else plain} {field.name};")
        lines.append(f"  }} {layout.name}_t;")
    return "\n".join([*lines, "endpackage", ""])


def markdown() -> str:
    """The text of the reference page."""
    lines = [
        f"<!-- {_NOTICE} -->",
        f"# Wire protocol, version {packet.VERSION}",
        "",
        str(packet.__doc__),
        "A READ is answered by a WRITE with the same header, addressed to the host.",
        "[The shell](shell.md) says how these are used.",
        "",
        str(sidebands.__doc__),
        str(frame.__doc__),
        str(datagram.__doc__),
        "## Registers",
        "",
        f"A slot's own block of {registers.BLOCK_WORDS} registers is at address 0. One block for each stream",
        f"follows: inputs, then outputs. Scalars are written from {registers.SCALARS_ADDRESS:#x} and results",
        f"read from {registers.RESULTS_ADDRESS:#x}, each starting a new word. Counters wrap at 32 bits, and",
        "the driver extends them. Any other address reads as 0. The word of a one-bit result has, above",
        f"that bit, the cycles in which it was high, up to {registers.MAX_PULSES:,}.",
        "",
        str(register_bus.__doc__),
        f"They go on stream {register_bus.BUS_STREAM}, with a window of {register_bus.BUS_WINDOW_WORDS}",
        f"words. Address {register_bus.BUS_ADDRESS:#x} is written as `bus_setting` and read as `bus_status`.",
        "",
        str(memory.__doc__),
        f"Descriptors have {memory.DESCRIPTOR_WORDS} words each, from {memory.DESCRIPTORS_ADDRESS:#x}.",
        f"The host's are in unit {memory.TRANSFER_UNIT}. A slot's packets for them go to unit",
        f"{memory.MEMORY_UNIT} plus its own. The registers of `window` are at {memory.WINDOWS_ADDRESS:#x}.",
        "",
        f"The identity unit has block `identity` at address 0 and `capability` at {registers.BLOCK_WORDS}.",
        "",
        "Each port of the collective unit has the registers of a slot with one stream each way. In place of",
        f"scalars it has a table of {collective.TABLE_WORDS} words: `mode`, then each `step`, then 0.",
        "",
        f"An Ethernet board's identity unit takes, from address {datagram.NEIGHBOURS_ADDRESS}, a network",
        "address and a session for the west, and the same for the east.",
        "",
        str(pcie.__doc__),
        f"These are block `pcie`, version {pcie.VERSION}. Its offsets too are in words. See [PCIe](pcie.md).",
        "",
        "| Block | Offset | Name | Access | Meaning |",
        "| --- | --- | --- | --- | --- |",
    ]
    for block, members in _BLOCKS.items():
        lines += [f"| {block} | {r.value} | {r.name} | {r.access} | {r.meaning} |" for r in members]
    lines += ["", "## Fields"]
    for layout in _LAYOUTS:
        lines += ["", f"### `{layout.name}`", "", "| Bits | Field | Meaning |", "| --- | --- | --- |"]
        lines += [f"| {_span(layout, f.name, f.width)} | {f.name} | {f.meaning} |" for f in layout.fields]
    return "\n".join([*lines, ""])


def _span(layout: WordLayout, name: str, width: int) -> str:
    low = layout.shift(name)
    return str(low) if width == 1 else f"{low + width - 1}:{low}"


FILES = {Path("hdl/shell/dfe_protocol.sv"): verilog, Path("docs/protocol.md"): markdown}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text())
