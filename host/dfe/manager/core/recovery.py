"""How a board that has failed comes back."""

from collections.abc import Callable
from functools import partial

from dfe.manager.core.clock import EventClock
from dfe.manager.core.live_state import LiveBoard

RESTS_S = (1.0, 2.0, 4.0)
"""How long a board is left alone after each failure in a row. One more, and it is out for good."""
LONG_RUNNING_RESTS_S = (*RESTS_S, 8.0, 16.0, 30.0)
"""The same in a long-running scheduler, where the last repeats and a probe follows each."""


class BoardRecovery:
    """Takes a failed board out of service, and puts it back after a back-off."""

    def __init__(self, clock: EventClock, on_news: Callable[[], None], *, is_long_running: bool) -> None:
        self._clock = clock
        self._on_news = on_news
        self._is_long_running = is_long_running

    def rest(self, board: LiveBoard, error: Exception) -> None:
        board.failure = str(error) or type(error).__name__
        board.failures += 1
        now_s = self._clock.now_s
        if self._is_long_running:
            rest_s = LONG_RUNNING_RESTS_S[min(board.failures, len(LONG_RUNNING_RESTS_S)) - 1]
            self._clock.call_at(now_s + rest_s, partial(self._probe, board))
        elif board.failures <= len(RESTS_S):
            self._clock.call_at(now_s + RESTS_S[board.failures - 1], partial(self._put_back, board))
        else:
            board.is_retired = True

    def _probe(self, board: LiveBoard) -> None:
        if board.steps or board.edit:
            self._clock.call_at(self._clock.now_s + RESTS_S[0], partial(self._probe, board))
        else:
            self._clock.start(board.worker.probe(), partial(self._probed, board), board.id)

    def _probed(self, board: LiveBoard, outcome: object) -> None:
        if isinstance(outcome, Exception):
            self.rest(board, outcome)
        else:
            board.is_probed = True
            self._put_back(board)

    def _put_back(self, board: LiveBoard) -> None:
        board.failure = None
        self._on_news()
