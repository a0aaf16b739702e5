"""Recognises AXI masters and the RAM ports of HLS by the names of their ports."""

import os
import re
from collections.abc import Iterator, Sequence

from dfe.kernel.memory_ports import (
    AXI_INPUTS,
    AXI_OUTPUTS,
    AXI_READ,
    AXI_WRITE,
    AxiMaster,
    MemoryPorts,
    RamPort,
)
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names

_RAM_ADDRESS = re.compile(r"(.+)_address([0-9]+)")
_BRAM_ADDRESS = re.compile(r"(.+)_Addr_([AB])")
_BRAM_SIGNALS = {
    "address": "Addr",
    "ce": "EN",
    "we": "WEN",
    "d": "Din",
    "q": "Dout",
    "clock": "Clk",
    "reset": "Rst",
}
_CHANNEL = re.compile(r"_*(aw|ar|wr_|rd_)?$", re.IGNORECASE)


def find_memories(ports: Sequence[KernelPort]) -> MemoryPorts | None:
    """The memory ports among these, if there are any."""
    found = MemoryPorts(tuple(_masters(ports)), tuple(_rams(ports)))
    return found if found.all else None


def _masters(ports: Sequence[KernelPort]) -> Iterator[AxiMaster]:
    """The two halves of one may have stems of their own, as `m_axi_wr` and `m_axi_rd` are."""
    by_name = {(names.squashed(port), port.is_input): port for port in ports}
    masters: dict[str, dict[str, KernelPort]] = {}
    for squashed, is_input in by_name:
        for needed, channels in ((AXI_WRITE, ("aw", "w", "b")), (AXI_READ, ("ar", "r"))):
            before, found, after = squashed.rpartition(needed[0])
            if is_input or not found:
                continue
            signals = (signal for signal in (*AXI_OUTPUTS, *AXI_INPUTS) if signal.startswith(channels))
            keys = {signal: (before + signal + after, signal in AXI_INPUTS) for signal in signals}
            pins = {signal: by_name[key] for signal, key in keys.items() if key in by_name}
            if pins.keys() >= set(needed):
                masters.setdefault(before.removesuffix("wr").removesuffix("rd") + after, {}).update(pins)
    taken: set[str] = set()
    for number, pins in enumerate(masters.values()):
        stem = os.path.commonprefix([port.name for port in pins.values()])  # noqa: RUF071
        name = _CHANNEL.sub("", stem) or "m_axi"
        name = f"{name}{number}" if name in taken else name
        taken.add(name)
        yield AxiMaster(name, tuple(pins.items()))


def _rams(ports: Sequence[KernelPort]) -> Iterator[RamPort]:
    by_name = {port.name: port for port in ports}
    for port in ports:
        if found := _RAM_ADDRESS.fullmatch(port.name):
            spelled = {
                signal: f"{found[1]}_{signal}{found[2]}" for signal in ("address", "ce", "we", "d", "q")
            }
        elif found := _BRAM_ADDRESS.fullmatch(port.name):
            spelled = {signal: f"{found[1]}_{word}_{found[2]}" for signal, word in _BRAM_SIGNALS.items()}
        else:
            continue
        pins = {signal: by_name[name] for signal, name in spelled.items() if name in by_name}
        if not port.is_input and "ce" in pins:
            yield RamPort(found[1], tuple(pins.items()), has_byte_address=found.re is _BRAM_ADDRESS)
