"""The boards that a lease or a batch system has given this process, and those that it keeps for others."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dfe.errors import BoardError

if TYPE_CHECKING:
    from dfe.transport.address import PcieAddress, SerialAddress, UdpAddress

GRANTED = "DFE_BOARDS"
"""The variable with the addresses of the process's own boards."""
RESERVED = "DFE_RESERVED_BOARDS"
"""The variable with the addresses of all real boards that a batch system hands out."""


def granted_boards() -> list[str]:
    """The addresses of the boards that this process was given, if any."""
    return os.environ.get(GRANTED, "").split()


def default_board() -> str:
    """The address of the first board that this process was given, or else the emulator's."""
    return next(iter(granted_boards()), "emu")


@contextlib.contextmanager
def granted(addresses: Sequence[str]) -> Iterator[None]:
    """Meanwhile this process has those boards."""
    before = granted_boards()
    os.environ[GRANTED] = " ".join(addresses)
    try:
        yield
    finally:
        os.environ[GRANTED] = " ".join(before)


def check_granted(address: "SerialAddress | UdpAddress | PcieAddress") -> None:
    """Raises `BoardError` for a board that a batch system hands out, unless it went to this process."""
    if not (reserved := os.environ.get(RESERVED, "").split()):
        return
    from dfe.transport.address import real_address

    def same(texts: Sequence[str]) -> Iterator[str]:
        for text in texts:
            # A board that cannot be found is not this one.
            with contextlib.suppress(BoardError):
                if type(other := real_address(text)) is type(address) and other and other.place() == place:
                    yield text.partition("?")[0]

    place = address.place()
    if (name := next(same(reserved), None)) and not any(same(granted_boards())):
        raise BoardError(
            f"{name} is handed out by the batch system, and this job was not given it. Ask for a board, "
            f"as with Slurm's --gres=fpga:1, and use those in {GRANTED}"
        )
