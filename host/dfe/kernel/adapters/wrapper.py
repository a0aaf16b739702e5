"""The module that goes around a core, as the adapters build it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dfe.kernel import literals
from dfe.kernel.interface import FaultFlag
from dfe.kernel.pins import CoreLogic, CorePins
from dfe.kernel.port import KernelPort
from dfe.kernel.ports.builder import InterfaceBuilder
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.ports.recognise import read_roles
from dfe.resources import HDL

_ROLE_WORDS = {"valid": "offered", "ready": "wanted", "last": "final"}
"""Not the usual words, which would draw other ports into the stream."""
_WIRE = re.compile("\0([0-9]+)\0")
"""Stands for a wire until it is known whether that is a port."""


class KernelWrapper:
    """A module around a core. It starts with the core's own ports, and each adapter changes some.

    An adapter hides the ports of its style, adds logic, and exposes ports whose roles it states.
    """

    def __init__(self, top: str, pins: CorePins, given: PortMap, logic: CoreLogic, *, is_fed: bool) -> None:
        self.top, self.pins, self.logic = top, pins, logic
        self.is_fed = is_fed
        """Whether the core is given data, though it could run on scalars alone."""
        self.ports = list(pins.ports)
        self.given = dict(given)
        """The user's `ports=`, and what adapters have added to it."""
        self.notes: list[str] = []
        """Each reading that was taken from the usual meaning of a name, and not from a standard."""
        self.faults: list[FaultFlag] = []
        self.arguments: list[str] = []
        """The inputs that were put in a stream or are driven here, though they could be scalars."""
        self.until: str | None = None
        self.until_delay = 0
        self.idle: KernelPort | None = None
        self.drained_flags: dict[KernelPort, KernelPort] = {}
        """Each `StreamPorts.drained`, by the first data port of its stream."""
        self.configured: KernelPort | None = None
        """What becomes `RegisterBus.configured`."""
        self.sources: list[Path] = []
        """The files of the modules that it instantiates."""
        self._roles: tuple[object, InterfaceBuilder] | None = None
        self._wires = list(pins.ports)
        self._numbers = {port.name: number for number, port in enumerate(pins.ports)}
        self._statements = [text for _, text in pins.aggregates.values()]
        for port in pins.ports:
            if member := pins.members.get(port.name):
                self.assign(*((member, self.wire(port)) if port.is_input else (self.wire(port), member)))

    @property
    def is_needed(self) -> bool:
        """Whether it does more than pass the core's ports on."""
        return bool(self._statements)

    def roles(self) -> InterfaceBuilder:
        """What the usual rules make of its ports so far. Callers share it, and must not change it."""
        state = (list(self.ports), dict(self.given))
        if not self._roles or self._roles[0] != state:
            self._roles = state, read_roles(self.ports, self.given)
        return self._roles[1]

    def unsettled(self) -> list[KernelPort]:
        """The ports that no clock, reset, bus or entry of `ports=` has."""
        roles = self.roles()
        return replace(roles, streams=[one for one in roles.streams if one.is_given]).unclaimed(self.ports)

    def wire(self, port: KernelPort) -> str:
        """How a statement names one of its ports."""
        return f"\0{self._numbers[port.name]}\0"

    def joined(self, ports: Sequence[KernelPort]) -> str:
        """Those ports side by side, the first in the lowest bits."""
        return _concatenation(map(self.wire, ports))

    def signal(self, name: str, width: int = 1) -> str:
        """A new wire."""
        self._wires.append(KernelPort(name, False, width))
        return f"\0{len(self._wires) - 1}\0"

    def hide(self, port: KernelPort) -> str:
        """Turns a port into a wire. The adapter must drive it, if it was an input."""
        self.ports.remove(port)
        return f"\0{self._numbers.pop(port.name)}\0"

    def expose(self, port: KernelPort, before: KernelPort | None = None) -> KernelPort:
        """Adds a port, whose name is made longer if it is taken."""
        while port.name in self._numbers:
            port = replace(port, name=f"{port.name}_")
        self._numbers[port.name] = len(self._wires)
        self._wires.append(port)
        self.ports.insert(self.ports.index(before) if before else len(self.ports), port)
        return port

    def intercept(self, ports: Sequence[KernelPort]) -> tuple[str, str]:
        """Cuts these ports off from the core. Returns the core's side and the outer side, each joined."""
        inner = self.joined(ports)
        for port in ports:
            self._numbers[port.name] = len(self._wires)
            self._wires.append(port)
        return inner, self.joined(ports)

    def stream(self, name: str, data: Sequence[KernelPort], *roles: str) -> list[str]:
        """Makes a stream of these ports, with a new port in each role. Returns the wires of those."""
        while name in self.given:
            name += "_"
        entry: dict[str, object] = {"data": [port.name for port in data]}
        wires = []
        for role in roles:
            port = KernelPort(f"dfe_{name}_{_ROLE_WORDS[role]}", data[0].is_input != (role == "ready"), 1)
            port = self.expose(port)
            entry[role] = port.name
            wires.append(self.wire(port))
        self.given[name] = entry
        return wires

    def settle_as_scalars(self, ports: Iterable[KernelPort]) -> None:
        """Keeps these scalars or results, whatever their names suggest."""
        listed = [port.name for port in (*self.roles().scalars, *ports)]
        self.given["scalars"] = list(dict.fromkeys(listed))

    def fault(self, condition: str, problem: str, *, is_at_rest: bool) -> None:
        """Fails a run at whose end the condition holds."""
        self.faults.append(
            FaultFlag(self.flag(f"dfe_fault{len(self.faults)}", condition), problem, is_at_rest)
        )

    def flag(self, name: str, condition: str) -> KernelPort:
        """A new output of one bit, for the host."""
        port = self.expose(KernelPort(name, False, 1))
        self.assign(self.wire(port), condition)
        self.settle_as_scalars([port])
        return port

    def drained(self, data: KernelPort) -> str:
        """A wire that is high while no beat waits for the input that begins with this port."""
        port = self.drained_flags[data] = self.expose(KernelPort("dfe_drained", True, 1))
        self.settle_as_scalars([port])
        return self.wire(port)

    def is_configured(self) -> str:
        """A wire that is high once the run's registers are written."""
        port = self.configured = self.expose(KernelPort("dfe_configured", True, 1))
        self.settle_as_scalars([port])
        return self.wire(port)

    def assign(self, target: str, value: str) -> None:
        self._statements.append(f"assign {target} = {value};")

    def latch(self, name: str, condition: str) -> str:
        """A wire that is high from the cycle after the condition until a reset."""
        output = self.signal(name)
        self.instance(HDL / "adapters/dfe_sticky_flag.sv", {}, event_in=condition, flag=output)
        return output

    def instance(self, source: Path, parameters: Mapping[str, int], **pins: str) -> None:
        """Adds one of our modules, on the core's clock and reset."""
        pins = {"clk": self._clock, "rst": self.reset, **pins}
        settings = ", ".join(f".{name}({value})" for name, value in parameters.items())
        connections = ", ".join(f".{name}({signal})" for name, signal in pins.items())
        name = f"{source.stem}{len(self._statements)}"
        self._statements.append(f"{source.stem} {f'#({settings}) ' * bool(settings)}{name} ({connections});")
        if source not in self.sources:
            self.sources.append(source)

    def verilog(self, module: str, parameters: Mapping[str, str], pins: Mapping[str, str] = {}) -> str:
        """Its text. `parameters` are the core's, and `pins` connect ports that were added to that."""
        outer = {self._numbers[port.name] for port in self.ports}
        spelled = [
            literals.identifier(wire.name if number in outer else f"dfe_{wire.name}_{number}")
            for number, wire in enumerate(self._wires)
        ]

        def declared(number: int) -> str:
            wire = self._wires[number]
            return f"wire {'signed ' * wire.signed}[{wire.width - 1}:0] {spelled[number]}"

        ports = (
            f"{'input' if p.is_input else 'output'} {declared(self._numbers[p.name])}" for p in self.ports
        )
        settings = f"#({literals.overrides(parameters)}) " * bool(parameters)
        connections = [*self._connections(), *(f".{name}({value})" for name, value in pins.items())]
        lines = [
            f"module {literals.identifier(module)} ({', '.join(ports)});",
            *(f"{declared(number)};" for number in range(len(spelled)) if number not in outer),
            *self._statements,
            f"{literals.identifier(self.top)} {settings}dfe_core ({', '.join(connections)});",
        ]
        return _WIRE.sub(lambda found: spelled[int(found[1])], "\n  ".join(lines)) + "\nendmodule\n"

    def _connections(self) -> Iterator[str]:
        for number, port in enumerate(self.pins.ports):
            if port.name not in self.pins.members:
                yield f".{literals.identifier(port.name)}(\0{number}\0)"
        for name, (local, _) in self.pins.aggregates.items():
            yield f".{literals.identifier(name)}({local})"

    @cached_property
    def _clock(self) -> str:
        clocks = self.roles().clocks
        return self.wire(clocks[0] if clocks else self.expose(KernelPort("dfe_clk", True, 1)))

    @cached_property
    def reset(self) -> str:
        """An expression that is high while the core is in reset."""
        if resets := self.roles().resets:
            return "!" * resets[0].active_low + self.wire(resets[0].port)
        return self.wire(self.expose(KernelPort("dfe_rst", True, 1)))


def _concatenation(wires: Iterable[str]) -> str:
    return "{" + ", ".join(reversed(list(wires))) + "}"
