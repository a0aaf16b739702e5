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
_PROSE = f"""\
<!-- {_NOTICE} -->
# Wire protocol, version {packet.VERSION}

This is the specification of what passes between a host and a board. Read [the shell](shell.md) first: it
defines credit, window, epoch and the other terms. A word has 32 bits and is little-endian. A name such as
`route` is a word's layout, under [Fields](#fields).

## Packets

{packet.__doc__}

| Kind | Header | Purpose |
| --- | --- | --- |
| DATA | `data_header` | Carries beats of a stream |
| SIDEBAND | `data_header` | Carries a stream's sidebands |
| CREDIT | `credit_header` | Lets an output send more words |
| WRITE | `register_header` | Sets consecutive registers |
| READ | `register_header` | Reads registers. The answer is a WRITE to the host, with the same header |

Other values of `kind` are unused. Such packets are routed like DATA, and have a payload if bit 1 of `kind`
is set. A slot drops them.

{sidebands.__doc__}
## Link frames

{frame.__doc__}
## UDP

{datagram.__doc__}
## PCIe

{pcie.__doc__}The registers are block `pcie` below, at version {pcie.VERSION}. See [PCIe](pcie.md).

## A kernel's register bus

{register_bus.__doc__}
Commands use stream {register_bus.BUS_STREAM}, whose window is {register_bus.BUS_WINDOW_WORDS} words.

## Memory

{memory.__doc__}
The host's descriptors are in unit {memory.TRANSFER_UNIT}.
Slot n sends its packets for memory to unit {memory.MEMORY_UNIT} + n.

## Registers

Addresses and offsets are in words. An unused address reads as 0. Counters wrap at 32 bits, and the host
extends them.

| Unit | Address | Contents |
| --- | --- | --- |
| Slot | 0 | Block `slot` |
| | {registers.BLOCK_WORDS} | A block `stream` for each stream: inputs, then outputs |
| | {memory.DESCRIPTORS_ADDRESS:#x} | A block `descriptor` for each stream, in the same order |
| | {memory.WINDOWS_ADDRESS:#x} | Block `window` |
| | {register_bus.BUS_ADDRESS:#x} | Write: `bus_setting`. Read: `bus_status` |
| | {registers.SCALARS_ADDRESS:#x} | Scalar inputs. Each starts a new word |
| | {registers.RESULTS_ADDRESS:#x} | Scalar results. Each starts a new word |
| Collective port | 0 | The blocks of a slot with one stream each way |
| | {registers.SCALARS_ADDRESS:#x} | A table of {collective.TABLE_WORDS} words: `mode`, each `step`, then 0 |
| Identity | 0 | Block `identity` |
| | {registers.BLOCK_WORDS} | Block `capability` |
| | {datagram.NEIGHBOURS_ADDRESS} | On Ethernet, a network address and a session for the west, then the east |

A one-bit result is bit 0 of its word. The other bits count the cycles in which it was high, up to
{registers.MAX_PULSES:,}.
"""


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
    lines = [_PROSE, "| Block | Offset | Name | Access | Meaning |", "| --- | --- | --- | --- | --- |"]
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
