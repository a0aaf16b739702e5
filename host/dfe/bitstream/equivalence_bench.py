"""A test bench that runs a kernel beside its netlist, with no shell."""

import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2

from dfe.bitstream.stimulus import ComparisonStimulus
from dfe.errors import BoardError, translate_emulator_errors
from dfe.image.bus_wiring import BusWiring
from dfe.image.group_wiring import wire_groups
from dfe.image.image import shell_sources
from dfe.image.memory_wiring import MemoryPortWiring
from dfe.image.pointer_windows import pointer_windows
from dfe.image.target import TARGETS
from dfe.image.wiring import SLOT_TEMPLATES, connections
from dfe.kernel import Kernel
from dfe.kernel.bus_signals import SIGNALS
from dfe.kernel.interface import KernelInterface, StreamPorts
from dfe.kernel.literals import identifier, overrides
from dfe.kernel.port import KernelPort
from dfe.resources import HDL
from dfe_emu import cache
from dfe_emu.build import CppDriver, VerilogDesign, build
from dfe_emu.tools import run_all

TOP, WAVE = "dfe_netlist_bench", "wave.vcd"
_TEMPLATES = Path(__file__).with_name("templates")


class _ComparedOutput(NamedTuple):
    """An output that is compared. The last two are Verilog."""

    port: KernelPort
    stream: StreamPorts | None
    mask: str = "'1"
    """The bits that matter in this cycle."""
    beats: str = "0"


@dataclass(frozen=True)
class OutputMismatch:
    """The first cycle in which an output of the netlist is not the emulator's."""

    port: KernelPort
    stream: StreamPorts | None
    cycle: int
    """From 1, when the inputs start."""
    beat: int
    """How many the stream has moved before."""
    emulated: int
    netlist: int


class EquivalenceBench:
    """Compiles and runs the bench that compares a kernel's outputs with its netlist's."""

    def __init__(self, kernel: Kernel, netlist: Kernel, cancelled: threading.Event | None) -> None:
        self._kernel, self._netlist = kernel, netlist
        self._cancelled = cancelled or threading.Event()
        self._checks = list(_checks(kernel.interface))

    def run(
        self, trial: ComparisonStimulus, cycles: int, folder: Path, wave_from: int | None = None
    ) -> OutputMismatch | None:
        """With a cycle as `wave_from`, it leaves `WAVE` in the folder."""
        scalars = 0
        for scalar in reversed(self._kernel.interface.wired_scalars):
            value = trial.scalars.get(scalar.port.name, scalar.default) % (1 << scalar.port.width)
            scalars = scalars << 32 * scalar.port.words | value
        report = folder / "difference"
        files = {f"input{n}": beats for n, beats in enumerate(trial.inputs)}
        files |= {"settings": f"{cycles} {trial.stall} {scalars:x}\n".encode(), report.name: b""}
        files["accesses"] = trial.accesses.encode()
        for name, content in files.items():
            # A stranger's model may have left a link.
            (folder / name).unlink(missing_ok=True)
            (folder / name).write_bytes(content)
        model = self._model(has_wave=wave_from is not None)
        sandbox = self._netlist.spec.sandbox and self._netlist.spec.sandbox.reading([model])
        if output := run_all([[model, str(wave_from)]], folder, self._cancelled, sandbox=sandbox):
            raise BoardError(f"{self._kernel.name} could not be run beside its netlist: {output[-500:]}")
        if report.is_symlink() or not (found := report.read_text(errors="replace").split()):
            return None
        check, (cycle, beat) = self._checks[int(found[0])], map(int, found[1:3])
        return OutputMismatch(check.port, check.stream, cycle, beat, int(found[3], 16), int(found[4], 16))

    def _model(self, *, has_wave: bool) -> Path:
        code = (_TEMPLATES / "bench.cpp").read_text()
        key, name = self._netlist.digest, self._kernel.name
        design = VerilogDesign(
            key, f"{name} beside its netlist", TOP, self._files, sandbox=self._netlist.spec.sandbox
        )
        with translate_emulator_errors(name):
            driver = CppDriver(cache.digest(code), lambda _: code)
            return build(design, wave="vcd" if has_wave else None, driver=driver, cancelled=self._cancelled)

    def _files(self) -> dict[str, str]:
        kernel, interface = self._kernel, self._kernel.interface
        numbers = {port: number for number, port in enumerate(interface.ports)}
        template = jinja2.Environment(
            loader=jinja2.FileSystemLoader([_TEMPLATES, SLOT_TEMPLATES]),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        ).get_template("bench.sv.j2")
        bench = template.render(
            interface=interface,
            sides=[
                ("emulated", identifier(kernel.spec.top), overrides(kernel.spec.parameters)),
                ("netlist", self._netlist.spec.top, ""),
            ],
            inputs=dict(connections(interface, wire_groups(interface, TARGETS["emu"]))),
            sof=kernel.spec.sof,
            bus=interface.bus and BusWiring(interface.bus),
            memory=interface.memory and MemoryPortWiring(interface.memory, pointer_windows(interface)),
            checks=self._checks,
            scalar_bits=sum(32 * scalar.port.words for scalar in interface.scalars) + 1,
            identifier=identifier,
            pin=lambda side, port: f"{side}{numbers[port]}" if port else "1'b1",
        )
        bridges = (
            sorted([*HDL.glob("bus/*_bridge.sv"), *HDL.glob("bus/*_monitor.sv")]) if interface.bus else []
        )
        adapters = shell_sources(collective=False, port=None, bus=False) if interface.memory else []
        return {
            **{path.name: path.read_text() for path in [*adapters, *bridges]},
            "bench.sv": bench,
            "netlist.sv": self._netlist.spec.code.verilog(),
            "kernel.sv": kernel.spec.code.verilog(),
        }


def _checks(interface: KernelInterface) -> Iterator[_ComparedOutput]:
    """All that the shell could see. Data matters only with its valid, and in the bytes that are kept."""
    for channel, stream in enumerate(interface.streams):
        stem = f"stream{channel}"
        masks = {stream.ready if stream.is_input else stream.valid: "'1"}
        if not stream.is_input:
            masks |= dict.fromkeys(
                (stream.keep, stream.last, *stream.sidebands.values()), f"({stem}_valid ? '1 : '0)"
            )
            masks |= {
                port: f"({stem}_valid ? {stem}_kept[{low}+:{port.width}] : '0)"
                for port, low in stream.placed_fields
            }
        yield from (
            _ComparedOutput(port, stream, mask, f"{stem}_beats") for port, mask in masks.items() if port
        )
    yield from (_ComparedOutput(port, None) for port in interface.wired_results)
    for one in interface.memory.all if interface.memory else ():
        yield from _memory_checks(dict(one.pins), interface.ports)
    if bus := interface.bus:
        is_read = "bridge_done && !bridge_write && !bridge_error && !bridge_retry"
        for name, port in bus.pins:
            signal = SIGNALS[bus.protocol][name]
            if signal.use == "read_data":
                yield _ComparedOutput(port, None, f"({is_read} ? '1 : '0)")
            elif signal.use == "handshake" and not port.is_input:
                is_due = {"bresp": "bridge_bvalid", "rresp": "bridge_rvalid", "pslverr": "bridge_done"}
                yield _ComparedOutput(port, None, f"({is_due.get(name, 'bridge_request')} ? '1 : '0)")


def _memory_checks(pins: Mapping[str, KernelPort], ports: list[KernelPort]) -> Iterator[_ComparedOutput]:
    """Each output of a memory port matters while the signal that announces it is high."""
    for name, port in pins.items():
        channel = re.match("aw|ar|w(?!e)", name)
        gate = f"{channel[0]}valid" if channel else {"address": "ce", "we": "ce", "d": "we"}.get(name, name)
        if not port.is_input and name not in ("clock", "reset"):
            mask = "'1" if gate == name else f"(emulated{ports.index(pins[gate])} != 0 ? '1 : '0)"
            yield _ComparedOutput(port, None, mask)
