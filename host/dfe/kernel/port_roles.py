"""A kernel's ports as one flat list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dfe.kernel.interface import KernelInterface, StreamPorts
from dfe.kernel.memory_ports import RamPort
from dfe.kernel.port import KernelPort


@dataclass(frozen=True)
class PortRole:
    """A port, with what it was taken for."""

    port: KernelPort
    meaning: str

    def as_json(self) -> dict[str, object]:
        """The port as `--json` has it."""
        facts = {name: getattr(self.port, name) for name in ("name", "is_input", "width", "signed")}
        return facts | {"role": self.meaning}


def roles(interface: KernelInterface) -> list[PortRole]:
    """Every port, with what it was taken for."""
    found = [PortRole(port, "clock") for port in interface.clocks]
    found += [
        PortRole(r.port, f"reset, active {'low' if r.active_low else 'high'}") for r in interface.resets
    ]
    for stream in interface.streams:
        found += _stream_roles(stream)
    if bus := interface.bus:
        found += [PortRole(port, f"{bus.protocol} slave: {name}") for name, port in bus.pins]
        found += [PortRole(port, "high once the registers are written") for port in [bus.configured] if port]
    for one in interface.memory.all if interface.memory else ():
        kind = "RAM port" if isinstance(one, RamPort) else "AXI master"
        found += [PortRole(port, f"{kind} {one.name}: {name}") for name, port in one.pins]
    found += [PortRole(scalar.port, f"scalar, {scalar.default} if unset") for scalar in interface.scalars]
    found += [PortRole(port, "scalar result") for port in interface.results]
    found += [PortRole(fault.port, "fails the run if high at its end") for fault in interface.faults]
    found += [PortRole(port, "high while no call is under way") for port in [interface.idle] if port]
    return found + [
        PortRole(port, "held at 0" if port.is_input else "ignored") for port in interface.sidebands
    ]


def table(listed: Sequence[PortRole]) -> list[str]:
    """The ports as aligned lines of text."""
    width = max(len(role.port.name) for role in listed)
    return [
        f"  {'in ' if role.port.is_input else 'out'} {role.port.name:<{width}} {role.port.width:>4} "
        f"{'signed' if role.port.signed else 'bits' if role.port.width > 1 else 'bit':<6}  {role.meaning}"
        for role in listed
    ]


def _stream_roles(stream: StreamPorts) -> Iterator[PortRole]:
    prefix = f"stream {stream.name}:"
    delay = "" if stream.latency is None else f", with latency {stream.latency}"
    for field in stream.fields:
        yield PortRole(
            field.port, f"{prefix} {f'field {field.name}' if stream.fields[1:] else 'data'}{delay}"
        )
    for name in ("valid", "ready", "last", "keep", "first", "drained", *stream.sidebands):
        if port := getattr(stream, name):
            yield PortRole(port, f"{prefix} {name}")
