"""What each board has really done: its recent past for the timeline, and each user's board time."""

import contextlib
import math
import threading
import time
from collections import defaultdict, deque
from typing import Literal, NamedTuple

from dfe.manager.core.live_state import LiveBoard
from dfe.service.server.database import StateDatabase
from dfe.service.wire.errors import DiskFullError

MAX_INTERVALS = 2000
"""Of the past that is kept for the timeline."""
USAGE_STEP_S = 900
"""Usage is added up for each quarter of an hour, so that a day begins with one in every time zone."""
_PAUSE_S = 0.05
"""A board that goes on with the same job within this has one interval for both chunks."""


class BoardUse(NamedTuple):
    """What a board is doing for a user. A job that shares it has one of its own."""

    kind: Literal["job", "load", "lease"]
    user: str
    job: int | None = None
    name: str | None = None


class BoardInterval(NamedTuple):
    """One such use, in seconds since 1970. It has no end while it lasts."""

    board: int
    use: BoardUse
    start: float
    end: float | None


class BoardActivity:
    """Follows the boards. A board counts for its user while it loads, runs or is leased."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database
        self.known_since = time.time()
        """The past before this is not known, or has been dropped."""
        self._past: deque[BoardInterval] = deque()
        self._latest = defaultdict[int, dict[BoardUse, BoardInterval]](dict)
        """For each board, those that last or may be resumed."""
        self._charged: dict[int, tuple[str, float]] = {}
        """For each busy board, its user and the time up to which that is counted."""
        self._unsaved = defaultdict[tuple[str, int], float](float)
        self._lock, self._saving = threading.Lock(), threading.Lock()

    def note(self, board: LiveBoard) -> None:
        """Called whenever a board may have turned to something else."""
        uses = _uses(board)
        with self._lock:
            now, latest = time.time(), self._latest[board.id]
            self._charge(board.id, now)
            self._charged.pop(board.id, None)
            if uses:
                self._charged[board.id] = uses[0].user, now
            for use, interval in list(latest.items()):
                end = now if interval.end is None else interval.end
                is_resumed = use in uses and now - end < _PAUSE_S
                latest[use] = interval._replace(end=None if is_resumed else end)
                if uses and not is_resumed:
                    self._past.append(latest.pop(use))
            for use in uses:
                latest.setdefault(use, BoardInterval(board.id, use, now, None))
            while len(self._past) > MAX_INTERVALS:
                self.known_since = max(self.known_since, self._past.popleft().end or 0)

    def intervals(self) -> list[BoardInterval]:
        with self._lock:
            return [*self._past, *(one for latest in self._latest.values() for one in latest.values())]

    def usage(self, user: str | None, since: float, until: float) -> list[tuple[str, int, float]]:
        """Board-seconds of one user or all, with the start of the `USAGE_STEP_S` in which they were used."""
        self.save()
        query = "SELECT * FROM usage WHERE start >= ? AND start < ? AND user = coalesce(?, user)"
        return self._database.rows(query, since, until, user)

    def save(self) -> None:
        """A full disk only delays it."""
        with self._saving, contextlib.suppress(DiskFullError):
            with self._lock:
                for board in self._charged:
                    self._charge(board, time.time())
                rows = [(*key, seconds) for key, seconds in self._unsaved.items()]
            if not rows:
                return
            with self._database.writing(is_lasting=False) as sql:
                add = "ON CONFLICT DO UPDATE SET seconds = seconds + excluded.seconds"
                sql.executemany(f"INSERT INTO usage VALUES (?, ?, ?) {add}", rows)
            with self._lock:
                for user, start, seconds in rows:
                    self._unsaved[user, start] -= seconds
                    if not self._unsaved[user, start]:
                        del self._unsaved[user, start]

    def _charge(self, board: int, now: float) -> None:
        if board not in self._charged:
            return
        user, since = self._charged[board]
        while since < now:
            start = math.floor(since / USAGE_STEP_S) * USAGE_STEP_S
            until = min(now, start + USAGE_STEP_S)
            self._unsaved[user, start] += until - since
            since = until
        self._charged[board] = user, now


def _uses(board: LiveBoard) -> list[BoardUse]:
    if lease := board.user_lease:
        return [BoardUse("lease", lease.record.order.user)]
    owners = dict.fromkeys(board.owners)
    return [
        BoardUse("load" if board.loading else "job", one.order.user, one.id, one.order.name) for one in owners
    ]
