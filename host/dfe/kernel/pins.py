"""What a front end tells the adapters about a core."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from dfe.kernel.bus_signals import WishboneMode
from dfe.kernel.interface import RegisterBus, ResetPort
from dfe.kernel.port import KernelPort


@dataclass(frozen=True)
class CorePins:
    """A top module's ports, with each interface and unpacked array taken apart into vectors."""

    ports: tuple[KernelPort, ...]
    members: Mapping[str, str] = field(default_factory=dict)
    """For each of those parts, by its name as a port: how a wrapper names it."""
    aggregates: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each port that was taken apart: what a wrapper connects to it, and the declaration of that."""
    repeated: frozenset[str] = frozenset()
    """The ports that are declared as several elements, as by `[N*W-1:0]` or `[N-1:0][W-1:0]`."""
    defaults: Mapping[str, int] = field(default_factory=dict)
    """The bits that an input has if nothing is connected to it, where its source says so."""


class PipelineDepth(NamedTuple):
    """The number of registers on the paths from some inputs to some outputs."""

    least: int
    """The same from each input, and to each output."""
    most: int
    has_state: bool
    """Whether any register before the outputs may keep its value, or has a loop."""
    longest: int
    """The most registers on any path to the outputs, from a setting or a reset too, unless it has a loop."""

    @property
    def latency(self) -> int | None:
        """That of every path, if they agree."""
        return self.least if self.least == self.most else None


class CallStep(NamedTuple):
    """A start, and the wait for its done."""

    start: KernelPort
    done: KernelPort
    is_done_low: bool
    held_cycles: int | None = None
    """For how many cycles from the rise of done the start is still high. None if it is a pulse."""


class ResultSettling(NamedTuple):
    """What a result may do from the rise of done until the next start."""

    cycles: int = 0
    """After how many it may last change."""
    is_proved: bool = False
    """If not, it may change later still."""
    is_cleared: bool = False
    """Whether it is proved always to end at 0. That change is left out of `cycles`."""
    other_starts: tuple[KernelPort, ...] = ()
    """The scalars that act on an idle core, as `next` does beside `init`. All this holds while they are 0."""
    cycles_with_others: int | None = None
    """As `cycles`, whatever those scalars are. None if that is not proved."""


class CoreLogic(Protocol):
    """Answers about a core's logic. They take time, so they are asked only where names do not tell."""

    def is_combinational(self, source: KernelPort, sink: KernelPort) -> bool:
        """Whether an input may affect an output within a cycle."""

    def least_delay(self, source: KernelPort, sink: KernelPort) -> int | None:
        """The fewest cycles in which an input may affect an output, if it can at all."""

    def reads_at_once(self, selects: Sequence[KernelPort], write: KernelPort, data: KernelPort) -> bool:
        """Whether, while `write` is low, those inputs reach `data` within a cycle and through no register."""

    def wishbone_mode(self, bus: RegisterBus, resets: Sequence[ResetPort]) -> WishboneMode | None:
        """How a slave with no `stall` must be driven, if that can be told."""

    def depth(
        self,
        sources: Sequence[KernelPort],
        sinks: Sequence[KernelPort],
        enable: KernelPort | None,
        resets: Sequence[ResetPort] = (),
    ) -> PipelineDepth | None:
        """The registers between these inputs and these outputs, if no path between them has a loop.

        With an `enable`, each of them must stand still while that is low.
        """

    def direct_latency(
        self, source: KernelPort, sink: KernelPort, enable: KernelPort, resets: Sequence[ResetPort]
    ) -> int | None:
        """The registers on the shortest path from an input to an output, if no state or setting can cut it.

        All registers before the output must stand still while `enable` is low.
        """

    def settling(
        self, steps: Sequence[CallStep], results: Sequence[KernelPort], resets: Sequence[ResetPort]
    ) -> list[ResultSettling]:
        """What each result may do between two calls, whatever the data. A call has these steps."""

    def reset_delay(self, resets: Sequence[ResetPort], sinks: Sequence[KernelPort]) -> int:
        """For how many cycles after a reset a delayed copy of it may still act on these outputs."""

    def is_register(self, output: KernelPort) -> bool:
        """Whether it comes straight from a register."""

    def is_set_only_with(self, source: KernelPort, sink: KernelPort) -> bool:
        """Whether an output is a register that gets a new value other than 0 only while an input is high."""

    def may_clear(self, output: KernelPort, levels: Mapping[KernelPort, bool]) -> bool:
        """Whether an output may be given the constant 0 while some inputs are at these levels."""
