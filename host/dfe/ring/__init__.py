"""Several boards as one machine: streams from board to board, and collectives."""

from dfe.ring.result import RingResult
from dfe.ring.ring import Ring
from dfe.ring.stage import Feedback, Stage

__all__ = ["Feedback", "Ring", "RingResult", "Stage"]
