"""Adds, changes and removes the boards of a scheduler that is at work."""

from collections.abc import Callable
from typing import Any

from dfe.manager.core.dispatcher import ChunkDispatcher
from dfe.manager.core.image_builds import ImageBuildQueue
from dfe.manager.core.job_table import JobTable
from dfe.manager.core.live_state import BoardEdit, LiveBoard
from dfe.manager.work.interface import ChunkWorker


class PoolEditor:
    """Edits a scheduler's pool, with the clock paused. A board keeps its number, even once it is removed.

    The caller sets each worker's `spec`, and ends a batch of edits with `commit`.
    """

    def __init__(
        self,
        dispatcher: ChunkDispatcher,
        table: JobTable,
        builds: ImageBuildQueue,
        decide: Callable[[], None],
    ) -> None:
        self._dispatcher, self._boards = dispatcher, dispatcher.boards
        self._table, self._builds, self._decide = table, builds, decide

    def add(self, worker: ChunkWorker[Any]) -> None:
        self._boards.append(LiveBoard(len(self._boards), worker))

    def take_out(self, number: int, edit: BoardEdit) -> None:
        """The board ends its chunk or lease, and takes no more."""
        board = self._boards[number]
        board.edit = edit
        self._dispatcher.take_away(board, f"board {board.label} is {edit}")

    def quiet(self) -> list[int]:
        """The boards that were taken out, and have ended their work."""
        return [
            board.id
            for board in self._boards
            if board.edit in ("changing", "leaving") and not (board.chunks or board.loading or board.is_lent)
        ]

    def finish(self, number: int) -> BoardEdit | None:
        """Removes a quiet board, or puts it back as its spec now is."""
        board = self._boards[number]
        board.edit = "removed" if board.edit == "leaving" else None
        board.kind, board.last, board.data_of, board.measured_byte_s = board.worker.spec.kind, None, {}, 0.0
        return board.edit

    def commit(self) -> None:
        """The policy decides at once, so no plan of its outlasts a board as that was."""
        workers = {board.id: board.worker for board in self._boards if not board.edit}
        if workers:
            self._table.set_boards([worker.spec for worker in workers.values()])
        self._builds.set_boards(workers)
        self._decide()
