"""A kernel with no shell around it, to poke and step from Python."""

import operator
import os
from collections.abc import Iterable
from pathlib import Path
from typing import SupportsIndex

from dfe.errors import InputError, RunError, translate_emulator_errors, unknown_name
from dfe.kernel import Kernel
from dfe.kernel.port import KernelPort
from dfe_emu import probe

RESET_CYCLES = 16
"""In reset, and again after it, as in a slot."""

_TOP = "dfe_probe"


class KernelProbe:
    """A kernel's model, driven pin by pin. Inputs start at 0, but for enables. Call `reset` first."""

    def __init__(self, kernel: Kernel) -> None:
        self.ports = {port.name: port for port in kernel.interface.ports}
        self.cycle = 0
        """Since the last reset."""
        self._kernel = kernel
        self._pins = {port: f"p{index}" for index, port in enumerate(self.ports.values())}
        self._stop = ""
        # Verilator's -G takes only simple values, and the user's port names need not be names in C++.
        files = {
            "kernel.sv": kernel.spec.code.verilog(),
            "bare.sv": kernel.spec.wrapper(_TOP, "kernel", self._pins),
        }
        with translate_emulator_errors(kernel.name):
            self._sim = probe.load(files, _TOP, label=kernel.name, on_stop=self._note_stop)
        self._sim.auto_eval = False
        for scalar in kernel.interface.wired_scalars:
            self._drive([scalar.port], scalar.default)

    def read(self, name: str) -> int:
        """The present value of the port `name`."""
        port = self._port(name)
        value: int = self._sim[self._pins[port]]
        return value - (1 << port.width) if port.signed and value >> port.width - 1 else value

    def write(self, name: str, value: object) -> None:
        """Sets the input `name` to an integer that fits, signed or not. The logic settles at once."""
        port = self._port(name)
        if not port.is_input:
            raise InputError(f"{name} is an output, so it can only be read")
        if not isinstance(value, SupportsIndex):
            raise InputError(f"{name} takes an integer, not {value!r}")
        number, low, high = operator.index(value), -(1 << port.width - 1), (1 << port.width) - 1
        if not low <= number <= high:
            raise InputError(f"{name}: {number} does not fit its {port.width} bits ({low} to {high})")
        self._drive([port], number & high)
        self._sim.eval()
        self._raise_stop()

    def step(self, cycles: int = 1) -> None:
        """Gives that many rising edges of the clock, each followed by a falling one."""
        if not isinstance(cycles, SupportsIndex) or cycles < 0:
            raise InputError(f"step takes a number of cycles, not {cycles!r}")
        for _ in range(cycles):
            self._tick()
            self._raise_stop()

    def reset(self) -> None:
        """Resets the kernel, with no input valid. Other inputs keep their values."""
        interface = self._kernel.interface
        self._drive((stream.valid for stream in interface.inputs if stream.valid), 0)
        for is_active in (True, False):
            for reset in interface.resets:
                self._drive([reset.port], is_active != reset.active_low)
            self._sim.eval()
            # Registers that are still to be reset may break any assertion.
            self._sim.lib.set_assertions(not is_active)
            for _ in range(RESET_CYCLES):
                self._tick()
        self.cycle = 0
        self._raise_stop()

    def wave(self, path: str | os.PathLike[str]) -> None:
        """Writes every signal to a VCD file, from now on."""
        if Path(path).suffix.lower() != ".vcd":
            raise InputError(f"the name of a probe's waveform must end in .vcd, not {Path(path).name!r}")
        try:
            file = Path(path).open("w")  # noqa: SIM115 (pyverilator writes it)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        if self._sim.vcd_trace:
            self._sim.stop_vcd_trace()
        # By its descriptor, because pyverilator takes only ASCII names.
        with file:
            self._sim.start_vcd_trace(f"/dev/fd/{file.fileno()}")

    def _port(self, name: str) -> KernelPort:
        if name not in self.ports:
            raise InputError(unknown_name("port", str(name), self.ports))
        return self.ports[name]

    def _drive(self, ports: Iterable[KernelPort], value: int) -> None:
        for port in ports:
            self._sim[self._pins[port]] = value

    def _tick(self) -> None:
        for level in (1, 0):
            self._drive(self._kernel.interface.clocks, level)
            self._sim.eval()
        self.cycle += 1

    def _note_stop(self, why: str) -> None:
        self._stop = self._stop or why

    def _raise_stop(self) -> None:
        why, self._stop = self._stop, ""
        if why:
            raise RunError(f"{self._kernel.name} {why}, in cycle {self.cycle}")


class ProbePins:
    """A probe's ports as attributes or items."""

    __probe: KernelProbe

    def __init__(self, owner: KernelProbe) -> None:
        vars(self)["_ProbePins__probe"] = owner

    def __getitem__(self, name: str) -> int:
        return self.__probe.read(name)

    def __setitem__(self, name: str, value: object) -> None:
        self.__probe.write(name, value)

    def __getattr__(self, name: str) -> int:
        if name not in self.__probe.ports:
            raise AttributeError(unknown_name("port", name, self.__probe.ports))
        return self[name]

    __setattr__ = __setitem__

    def __dir__(self) -> list[str]:
        return list(self.__probe.ports)

    def __repr__(self) -> str:
        ports = self.__probe.ports
        width = max(map(len, ports))
        lines = [f"cycle {self.__probe.cycle}"]
        for name, port in ports.items():
            value = self[name]
            bits = f" ({value % (1 << port.width):#x})" if not 0 <= value < 10 else ""
            lines.append(f"  {'in ' if port.is_input else 'out'} {name:<{width}}  {value}{bits}")
        return "\n".join(lines)
