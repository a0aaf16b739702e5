"""The driver, and the `Board` that users hold."""

from dfe.board.board import Board, run
from dfe.board.result import Result, StreamStats
from dfe.board.stream import Stream

__all__ = ["Board", "Result", "Stream", "StreamStats", "run"]
