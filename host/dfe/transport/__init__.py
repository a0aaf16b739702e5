"""Bytes to a board and back."""

from dfe.errors import InputError
from dfe.image import find_target
from dfe.transport.cables import cabled
from dfe.transport.emulated import EmulatedTransport
from dfe.transport.interface import Buffer, Exchange, Link, Transport

__all__ = ["Buffer", "Exchange", "Link", "Transport", "cabled", "open_transport"]


def open_transport(address: str, target: str | None = None) -> Transport:
    scheme, _, named_target = str(address).partition(":")
    if scheme.lower() != "emu":
        raise InputError(
            f"cannot reach a board at {address!r}: this version has emulated boards only. Use 'emu'."
        )
    if target and named_target and target != named_target:
        raise InputError(f"the address {address!r} and the target {target!r} disagree. Give one of them.")
    return EmulatedTransport(find_target(target or named_target or "emu"))
