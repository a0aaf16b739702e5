"""Says why a job or a lease has no board."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.image_builds import IMAGE_WAIT
from dfe.manager.core.job_store import JobRecord
from dfe.manager.work.interface import JobRequest
from dfe.service.server.board_pool import BoardPool
from dfe.service.wire.messages import BoardState

_OUT = {"draining": "drained", "drained": "drained", "failed": "out of order", "changing": "being changed"}
_MAX_NAMED = 4


class WhyWaiting:
    """Says why an unfinished job or lease waits. It is for one request, and looks at the boards once."""

    def __init__(self, pool: BoardPool, states: Callable[[], Sequence[BoardState]]) -> None:
        self._pool, self._states = pool, states

    def __call__(self, record: JobRecord) -> str:
        """Empty if it does not wait, or if the last entry of its history says why."""
        if record.arrival_s > self._pool.loop.clock.now_s:
            return "it waits for the arrival time that it was submitted with"
        if own := self._served.get(record.id):
            is_loading = all(board.state == "loading" for board in own)
            return f"board {_label(own[0])} is being loaded with its kernel" if is_loading else ""
        states = list(self._boards.values())
        if busy := _all_taken(record.order, [worker.spec for worker in self._pool.workers], states):
            return busy
        _, granted, reason = record.history[-1] if record.history else (0, (), "")
        if taken := [one for one in states if one.id in granted and one.state != "idle"]:
            return f"it waits for board {_label(taken[0])}, which is {_doing(taken[0])}"
        if record.id in self._building:
            return IMAGE_WAIT
        if not record.order.min_boards:
            return "its tasks are being planned and their images built" if record.state == "queued" else ""
        return "it waits for its turn" if reason in ("", IMAGE_WAIT, record.verdict) else ""

    @cached_property
    def _boards(self) -> dict[int, BoardState]:
        return {board.id: board for board in self._states()}

    @cached_property
    def _served(self) -> dict[int, list[BoardState]]:
        """By job: the boards that load or run for it."""
        served: dict[int, list[BoardState]] = {}
        for board in self._boards.values():
            for owner in self._pool.loop.owners(board.id):
                served.setdefault(owner.id, []).append(board)
        return served

    @cached_property
    def _building(self) -> set[int]:
        return self._pool.loop.builds.waiting_jobs()


def _label(board: BoardState) -> str:
    return board.name or str(board.id)


def _all_taken(order: JobRequest, specs: Sequence[BoardSpec], boards: Sequence[BoardState]) -> str:
    """What the boards that suit it are doing. Empty if the cause may be another."""
    suiting = [board for board in boards if specs[board.id].suits(order.tags, order.needs)]
    # A graph, which needs no board to begin, may be at work on the host's cores.
    enough = {0: ("idle", "loading", "working"), 1: ("idle",)}.get(order.min_boards, ())
    if not suiting or any(board.state in enough for board in suiting):
        return ""
    wanted = f"{order.min_boards} neighbouring boards" if order.min_boards > 1 else "a board"
    return f"it waits for {wanted}. Of the boards that can run it, {_counted(map(_doing, suiting))}"


def _doing(board: BoardState) -> str:
    whose = " and ".join(board.users)
    if board.state == "leased":
        return f"leased to {whose}" if whose else "coming back from a lease"
    return _OUT.get(board.state) or (f"working for {whose}" if whose else "idle")


def _counted(doings: Iterable[str]) -> str:
    counts = Counter(doings).most_common()
    if rest := sum(count for _, count in counts[_MAX_NAMED:]):
        counts[_MAX_NAMED:] = [("otherwise taken", rest)]
    return ", ".join(f"{count} {'is' if count == 1 else 'are'} {doing}" for doing, count in counts)
