"""One port of a kernel."""

from dataclasses import dataclass
from enum import Flag


class EdgeSensitivity(Flag):
    """How a signal triggers logic."""

    NONE = 0
    CLOCK = 1
    """As a block's only event, or as a `posedge` that comes first."""
    RISING = 2
    FALLING = 4
    """This and `RISING` are beside another event, as an asynchronous reset is."""


@dataclass(frozen=True)
class KernelPort:
    """One port of the top module, named as in the source."""

    name: str
    is_input: bool
    width: int
    signed: bool = False
    edges: EdgeSensitivity = EdgeSensitivity.NONE
    sampled_by: tuple[str, ...] = ()
    """If it is named like a clock: the other such ports whose logic reads it as data."""

    @property
    def words(self) -> int:
        """The 32-bit registers that it takes as a scalar."""
        return -(-self.width // 32)
