"""The keywords that say when a run ends: `count`, `until`, `cycles` and `idle`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from dfe.errors import InputError, KernelError, unknown_name
from dfe.kernel import Kernel
from dfe.protocol.registers import MAX_COUNT
from dfe.runtime.value_checks import by_stream, whole


@dataclass(frozen=True)
class EndCondition:
    """What the caller said about a run's end. By default it ends when the kernel has no more to give."""

    counts: Mapping[str, int] = field(default_factory=dict)
    """Beats to take, by output stream."""
    until: str | None = None
    """A one-bit result whose rise ends the run."""
    cycles: int | None = None
    idle_cycles: int | None = None

    @classmethod
    def of(cls, kernel: Kernel, given: Mapping[str, Any]) -> Self:
        """Checks the keywords against the kernel's ports. The table has checked `cycles` and `idle`."""
        counts = by_stream("count", given.get("count"), kernel.interface.outputs)
        until, cycles, idle = given.get("until"), given.get("cycles"), given.get("idle")
        if cycles is not None and idle is not None:
            raise InputError("cycles and idle both say when the run ends. Leave one out")
        if (until, cycles, idle, counts) == (None, None, None, {}):
            until = kernel.interface.until
        return cls(
            counts={name: whole("count", count, 0, MAX_COUNT) for name, count in counts.items()},
            until=None if until is None else _one_bit_result(kernel, until),
            cycles=cycles,
            idle_cycles=idle,
        )

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords that give this condition again."""
        return {
            "count": dict(self.counts),
            "until": self.until,
            "cycles": self.cycles,
            "idle": self.idle_cycles,
        }

    @property
    def is_stated(self) -> bool:
        """Whether the caller named a point at which the run ends, other than silence."""
        return bool(self.counts or self.until or self.cycles)

    @property
    def size(self) -> int:
        """The work of a run with no input: the beats that it gives, or else one element."""
        return max(self.counts.values(), default=1)

    def counting(self, counts: Mapping[str, int]) -> Self:
        """The same condition with other counts."""
        return replace(self, counts=counts)

    def check_suits(self, kernel: Kernel) -> None:
        """Raises `InputError` if no input and no keyword would end a run of the kernel."""
        if kernel.interface.inputs or self.is_stated:
            return
        if not kernel.interface.streams:
            raise KernelError(
                f"{kernel.spec.no_stream_hint}\n\nIf it has no stream, say when it ends, with until or cycles"
            )
        raise InputError(
            f"{kernel.name} has no input stream, so say when it ends: after so many beats with count, "
            "when a result rises with until, or after so many cycles with cycles"
        )


def _one_bit_result(kernel: Kernel, name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f'until takes the name of a one-bit result, such as "done", not {name!r}')
    widths = {port.name: port.width for port in kernel.interface.results}
    if name not in widths:
        flags = [result for result, width in widths.items() if width == 1]
        raise InputError(f"until: {unknown_name('one-bit result', name, flags)}")
    if widths[name] != 1:
        raise InputError(f"until waits for a one-bit result, and {name} has {widths[name]} bits")
    return name
