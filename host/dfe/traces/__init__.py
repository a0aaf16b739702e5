"""Recorded workloads, replayed under a policy on a model of the pool."""

from dfe.traces.figures import Replay
from dfe.traces.replay import replay

__all__ = ["Replay", "replay"]
