"""The `Board` and `Stream` that users hold."""

from dfe.board.board import Board
from dfe.board.single_run import run
from dfe.board.stream import Stream
from dfe.runtime.memory.buffer import Buffer
from dfe.runtime.result import Result, StreamStats

__all__ = ["Board", "Buffer", "Result", "Stream", "StreamStats", "run"]
