"""A measured figure, and ways to time things on a machine that is never quite quiet."""

import math
import statistics
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def is_met(self):
        return self.least <= self.value <= self.most

    def __str__(self):
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        bounds = [f"{sign} {n:,}" for sign, n in ((">=", self.least), ("<=", self.most)) if math.isfinite(n)]
        verdict = f"{bounds[0]:<10}{'met' if self.is_met else 'MISSED'}" if bounds else ""
        return f"{self.name:<66}{value:>11}  {verdict}".rstrip()


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(rounds, *timers):
    """Calls each timer once a round, so that all meet the same noise. Returns the times of each."""
    return list(zip(*([timer() for timer in timers] for _ in range(rounds)), strict=True))


def median_ratio(above, below):
    return statistics.median(a / b for a, b in zip(above, below, strict=True))
