"""Says why a job or a lease has no board."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.job_store import JobRecord
from dfe.manager.work.interface import JobRequest
from dfe.service.wire.messages import BoardState

WhyWaiting = Callable[[JobRecord], str]
"""Says why an unfinished job or lease has no board. Empty if it has one, or if the boards are not why."""

_OUT = {"draining": "drained", "drained": "drained", "failed": "out of order", "changing": "being changed"}
_MAX_NAMED = 4


def why_waiting(order: JobRequest, specs: Sequence[BoardSpec], boards: Sequence[BoardState]) -> str:
    """What the boards that suit it are doing. Empty if the cause may be another."""
    suiting = [board for board in boards if specs[board.id].suits(order.tags, order.needs)]
    # A graph, which needs no board to begin, may be at work on the host's cores.
    enough = {0: ("idle", "loading", "working"), 1: ("idle",)}.get(order.min_boards, ())
    if not suiting or any(board.state in enough for board in suiting):
        return ""
    wanted = f"{order.min_boards} neighbouring boards" if order.min_boards > 1 else "a board"
    return f"it waits for {wanted}. Of those that suit it, {_counted(map(_doing, suiting))}"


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
