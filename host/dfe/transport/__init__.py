"""Bytes to a board and back."""

from dfe.errors import InputError
from dfe.image import find_target
from dfe.transport.cables import cabled
from dfe.transport.emulated import EmulatedTransport
from dfe.transport.interface import Buffer, Exchange, Link, Pace, Transport, identify

__all__ = ["Buffer", "Exchange", "Link", "Pace", "Transport", "cabled", "identify", "open_transport"]


def open_transport(address: str, target: str | None = None) -> Transport:
    """Touches no board until something is loaded."""
    scheme, _, named_target = str(address).partition(":")
    if scheme.lower() == "serial":
        from dfe.transport.serial import SerialTransport

        return SerialTransport.at(address, target)
    if scheme.lower() != "emu":
        hint = f"serial://{address}" if str(address).startswith("/dev/") else "emu or serial:///dev/ttyUSB0"
        raise InputError(f"{address!r} is not the address of a board. Write it like {hint}")
    found = find_target(target or named_target or "emu")
    if target and named_target and found != find_target(named_target):
        raise InputError(f"the address {address!r} and the target {target!r} disagree. Give one of them.")
    if not found.hardware:
        return EmulatedTransport(found)
    from dfe.transport.pins import PinTransport

    return PinTransport(found, found.hardware)
