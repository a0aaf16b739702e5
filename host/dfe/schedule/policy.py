"""What a policy is, and what it may decide."""

import math
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Protocol

from dfe.errors import InputError
from dfe.schedule.planning.adjacency import runs
from dfe.schedule.snapshot import BoardView, Goal, JobView, Snapshot


@dataclass(frozen=True)
class Move:
    """Grants a board to a job, or with `None` to nobody. The board first ends the chunk that it has."""

    board: int
    job: int | None
    reason: str
    """For the history of the job that gains the board, and of the one that loses it."""
    guests: Sequence[int] = ()
    """Jobs for its other slots."""
    at_once: bool = False
    """Drop another job's chunk rather than wait for it. That chunk runs again later."""


@dataclass(frozen=True)
class Verdict:
    """Tells a job whether its goal is promised."""

    job: int
    promised: bool
    reason: str
    offer: Goal | None = None
    """The best goal that could have been promised instead."""


@dataclass(frozen=True)
class Decision:
    """A policy's answer: moves of boards, verdicts on goals, and shared images that it wishes built."""

    moves: Sequence[Move] = ()
    """A board that is not named stays as it is."""
    verdicts: Sequence[Verdict] = ()
    wishes: Sequence[Move] = ()
    """Moves with guests, not made because their image is not built. It is built meanwhile."""
    waits: Mapping[int, str] = field(default_factory=dict)
    """By id, why jobs get no board, where the other jobs on the boards are not the cause."""


class Policy(Protocol):
    """Decides which job gets which board, as a pure function of a snapshot and its own state."""

    def decide(self, snapshot: Snapshot, state: Any, /) -> tuple[Decision, Any, float | None]:
        """Returns a decision, the `state` for the next call (`None` at first), and a time to wake or `None`.

        It is called when a job arrives or ends, or its speed is learned or changes, when a board falls
        idle, fails or returns, and at the latest time to wake that it gave.
        """


class _HookError(Exception):
    """A method that a built-in `decide` calls has given an unusable answer."""


def ordered(
    order: Callable[[Iterable[JobView], Snapshot], object], jobs: Mapping[int, JobView], snapshot: Snapshot
) -> Iterator[JobView]:
    """Calls a policy's `order`. Each job is checked as it is taken, so a long queue costs little."""
    answer, seen = order(jobs.values(), snapshot), set[int]()
    if not isinstance(answer, Iterable):
        raise _HookError(f"must return a list of jobs from its method order, not {answer!r:.80}")
    for job in answer:
        if not isinstance(job, JobView) or job.id not in jobs:
            raise _HookError(f"returns {job!r:.80} from its method order. Return only jobs that it is given")
        if job.id in seen:
            raise _HookError(f"returns job {job.name!r} twice from its method order")
        seen.add(job.id)
        yield job


def ask(policy: Any, view: object, state: object) -> Any:
    """Calls a policy for jobs or for graphs. What it raises becomes an `InputError` that names the line."""
    try:
        return policy.decide(view, state)
    except _HookError as error:
        raise InputError(f"policy {type(policy).__name__} {error}") from None
    except Exception as error:
        name, place = type(policy).__name__, traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(f"policy {name} raised {error!r} at {place.filename}:{place.lineno}") from error


def consult(policy: Policy, snapshot: Snapshot, state: object) -> tuple[Decision, object, float | None]:
    """Asks a policy, and raises `InputError` unless its answer can be carried out."""
    answer: tuple[Decision, object, float | None] = ask(policy, snapshot, state)
    if fault := _fault(snapshot, answer):
        raise InputError(f"policy {type(policy).__name__} {fault}")
    return answer


def _fault(snapshot: Snapshot, answer: object) -> str | None:
    if not (isinstance(answer, tuple) and len(answer) == 3 and isinstance(answer[0], Decision)):
        return f"must return (Decision, state, time to wake or None), not {answer!r:.80}"
    decision, _, wake_s = answer
    if wake_s is not None and not (isinstance(wake_s, Real) and snapshot.time_s < float(wake_s) < math.inf):
        return f"asks to wake at {wake_s!r}. Give a time after the snapshot's {snapshot.time_s:g}, or None"
    if not isinstance(decision.moves, Sequence) or not all(isinstance(m, Move) for m in decision.moves):
        return f"must give its Decision a list of Move, not {decision.moves!r:.80}"
    if not isinstance(decision.verdicts, Sequence) or not all(
        isinstance(v, Verdict) and isinstance(v.job, int) and v.job in snapshot.jobs
        for v in decision.verdicts
    ):
        return f"must give a list of Verdict, on jobs of the snapshot, not {decision.verdicts!r:.80}"
    for verdict in decision.verdicts:
        if not isinstance(verdict.reason, str):
            return f"must give a Verdict's reason as text, not {verdict.reason!r:.80}"
        if not (verdict.offer is None or _is_goal(verdict.offer)):
            return f"must give a Verdict's offer as a dfe.Goal or None, not {verdict.offer!r:.80}"
    if not isinstance(decision.wishes, Sequence) or not all(isinstance(m, Move) for m in decision.wishes):
        return f"must give its wishes as a list of Move, not {decision.wishes!r:.80}"
    if not isinstance(decision.waits, Mapping):
        return f"must give its waits as a dict from a job's id to a reason, not {decision.waits!r:.80}"
    if not decision.moves and not decision.wishes:
        return None
    boards, moved = {board.id: board for board in snapshot.boards}, {}
    for move in (*decision.moves, *decision.wishes):
        if fault := _move_fault(snapshot, boards, move):
            return fault
    for move in decision.moves:
        if move.board in moved:
            return f"moves board {move.board} twice. Give each board one move at most"
        moved[move.board] = move.job
    for job in (snapshot.jobs[number] for number in set(moved.values()) if number is not None):
        if job.neighbours:
            granted = (board for board in snapshot.boards if moved.get(board.id, board.job) == job.id)
            if [len(run) for run in runs(granted)] != [job.neighbours]:
                return f"must give job {job.name!r} just {job.neighbours} boards, next to each other"
    return None


def _is_goal(offer: object) -> bool:
    return isinstance(offer, Goal) and all(isinstance(one, Real | None) for one in vars(offer).values())


def _move_fault(snapshot: Snapshot, boards: Mapping[int, BoardView], move: Move) -> str | None:
    if not isinstance(move.board, int) or move.board not in boards:
        return f"moves board {move.board!r:.80}, which is not the id of a board in the snapshot"
    if not isinstance(move.reason, str) or not move.reason:
        return f"moves board {move.board} without a reason. Give one, as text"
    if move.job is None:
        return (
            f"gives board {move.board} guests, and no job. Name a job in that Move" if move.guests else None
        )
    if not isinstance(move.guests, Sequence):
        return f"must give board {move.board} a list of guests, not {move.guests!r:.80}"
    board, jobs = boards[move.board], {}
    for number in (move.job, *move.guests):
        if not isinstance(number, int) or number not in snapshot.jobs:
            return f"gives board {board.id} to {number!r:.80}, which is not the id of a job in the snapshot"
        job = snapshot.jobs[number]
        if lacking := job.tags - board.tags:
            return f"gives board {board.id} to job {job.name!r}, which needs the tag {min(lacking)!r}"
        if move.guests and (number in jobs or not job.can_share):
            return (
                f"makes job {job.name!r} share board {board.id}, which it cannot do. Check can_share, "
                "and list it once"
            )
        if job.user != snapshot.jobs[move.job].user:
            return f"makes two users share board {board.id}. Give it guests of its job's user only"
        jobs[number] = job
    if not board.resources.covers(*(job.needs for job in jobs.values())):
        names = " and ".join(repr(job.name) for job in jobs.values())
        return f"gives board {board.id} to {names}, and it has too few resources for that"
    return None
