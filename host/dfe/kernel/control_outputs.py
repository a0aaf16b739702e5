"""The outputs of a kernel that its caller sees only by their effect: on timing, a count or a memory."""

from collections.abc import Iterator

from dfe.kernel.bus_signals import SIGNALS
from dfe.kernel.interface import KernelInterface
from dfe.kernel.port import KernelPort

_RAM_CONDITIONS = {"ce": (), "address": ("ce",), "we": ("ce",), "d": ("ce", "we")}


def control_outputs(interface: KernelInterface) -> list[tuple[str, list[str]]]:
    """The name of each, with those of the ports that must not be 0 for it to have an effect."""
    return [
        (port.name, [one.name for one in conditions if one])
        for port, *conditions in _with_conditions(interface)
        if port
    ]


def _with_conditions(interface: KernelInterface) -> Iterator[tuple[KernelPort | None, ...]]:
    yield from ((stream.ready, stream.valid) for stream in interface.inputs)
    yield from ((stream.valid,) for stream in interface.outputs)
    yield from ((port,) for port in (*interface.counted, interface.idle))
    if bus := interface.bus:
        signals = SIGNALS[bus.protocol]
        yield from ((port,) for name, port in bus.pins if not port.is_input and signals[name].width == 1)
    for ram in interface.memory.rams if interface.memory else ():
        pins = dict(ram.pins)
        yield from ((pins.get(name), *map(pins.get, others)) for name, others in _RAM_CONDITIONS.items())
