"""From an address and a target to a transport."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from dfe.errors import InputError
from dfe.image import Target, find_target
from dfe.image.host_port import EthernetPort, PciePort, Port, UartPort
from dfe.image.target import board_names
from dfe.transport.emulated import EmulatedTransport
from dfe.transport.interface import Transport


def open_transport(address: str, target: str | None = None) -> Transport:
    """Makes the transport for an address. It touches no board until something is loaded."""
    scheme, _, rest = str(address).partition(":")
    match scheme.lower():
        case "emu":
            return _emulated(_agreed(address, rest, target))
        case "netlist":
            from dfe.transport.netlist import NetlistTransport

            if rest or (target or "emu").lower() != "emu":
                raise InputError("the board netlist runs a kernel alone, and has no target. Leave that out")
            return NetlistTransport(find_target("emu"))
        case "serial":
            from dfe.transport.address import SerialAddress
            from dfe.transport.serial import SerialTransport

            serial = SerialAddress.of(address)
            return SerialTransport(serial, _with_port(UartPort, address, serial.target, target))
        case "udp":
            from dfe.transport.address import UdpAddress
            from dfe.transport.udp import UdpTransport

            udp = UdpAddress.of(address)
            return UdpTransport(
                udp, _with_port(EthernetPort, address, *map(_by_ethernet, (udp.target, target)))
            )
        case "dfe":
            from dfe.transport.relay.relayed import open_relayed

            relayed = open_relayed(address)
            if target and Path(target).stem.lower() != relayed.target.name.lower():
                raise InputError(
                    f"{address} is of target {relayed.target.name}, not {target}. Leave that out"
                )
            return relayed
        case "pcie":
            from dfe.transport.address import PcieAddress
            from dfe.transport.pcie.real import PcieTransport

            pcie = PcieAddress.of(address)
            return PcieTransport(pcie, _with_port(PciePort, address, pcie.target, target))
    hint = "emu, netlist, serial:///dev/ttyUSB0 or udp://192.168.223.2"
    if scheme.startswith("/dev/") or scheme[:1].isdecimal():
        hint = f"{'serial' if scheme.startswith('/') else 'udp'}://{address}"
    if re.fullmatch(r"(?i)([0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", str(address)):
        hint = f"pcie://{address}"
    raise InputError(f"{address!r} is not the address of a board. Write it like {hint}")


def names_emulator(address: str) -> bool:
    """Whether an address is that of a board which this process emulates."""
    return address.lower().startswith(("emu", "netlist"))


def check_distinct(addresses: Iterable[str]) -> None:
    """Raises `InputError` if a real board is listed twice."""
    places = Counter(str(address).partition("?")[0] for address in addresses)
    for place, count in places.items():
        if count > 1 and not names_emulator(place):
            raise InputError(f"the board at {place} is listed {count} times. List it once")


def _emulated(target: Target) -> Transport:
    if not (hardware := target.hardware):
        return EmulatedTransport(target)
    from dfe.transport.emulated_ethernet import EmulatedEthernetTransport
    from dfe.transport.emulated_uart import EmulatedUartTransport
    from dfe.transport.pcie.emulated import EmulatedPcieTransport

    if isinstance(hardware.port, EthernetPort):
        return EmulatedEthernetTransport(target)
    if isinstance(hardware.port, PciePort):
        return EmulatedPcieTransport(target)
    return EmulatedUartTransport(target, hardware)


def _agreed(address: str, named: str | None, target: str | None) -> Target:
    found = find_target(target or named or "emu")
    if target and named and found != find_target(named):
        raise InputError(f"the address {address!r} and the target {target!r} disagree. Give one of them.")
    return found


def _with_port(port: type[Port], address: str, named: str | None, target: str | None) -> Target:
    def suits(one: Target) -> bool:
        return one.hardware is not None and isinstance(one.hardware.port, port)

    found = _agreed(address, named, target)
    if not suits(found):
        names = ", ".join(name for name in board_names() if suits(find_target(name)))
        problem = f"{found.name} has no {port.name} port. Say" if found.hardware else "say"
        raise InputError(f"{problem} which board is at that address, with --target or target=: {names}")
    return found


def _by_ethernet(name: str | None) -> str | None:
    """A board with both ports has a target for each."""
    return f"{name}-eth" if f"{name}-eth".lower() in board_names() else name
