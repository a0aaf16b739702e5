"""Recorded workloads, replayed under a policy on a model of the pool."""

from dfe.traces.replay import Replay, replay

__all__ = ["Replay", "replay"]
