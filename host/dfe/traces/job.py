"""A job of a trace."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class TraceJob:
    """One job of a trace. Times are the trace's own, in seconds."""

    name: str
    arrival_s: float
    size: float
    rates: Mapping[int, float]
    """Work a second on each number of boards that it can use, fewest first."""
    deadline_s: float | None = None
    boards_asked: int | None = None
    estimate_s: float | None = None

    def least_s(self, boards: int) -> float:
        """How long it runs at its fastest, in a pool of so many boards."""
        return self.size / max(rate for count, rate in self.rates.items() if count <= boards)
