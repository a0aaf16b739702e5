"""Runs a graph: its tasks go to cores, or to the loop as small jobs, which share the boards as any do."""

import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from dfe.board import Result
from dfe.errors import BoardError, CrashError, InputError, RunError
from dfe.graph.costs import TaskCosts
from dfe.graph.joined import JoinedTasks
from dfe.graph.plan import JoinPlan, best_plan
from dfe.graph.results import TaskPlacement
from dfe.graph.shared_images import SharedImage
from dfe.graph.task import TaskNode
from dfe.manager.core.clock import Steps, Then
from dfe.manager.core.image_builds import BuildRequest
from dfe.manager.core.job_store import GrantChange, JobRecord, ReloadInterval
from dfe.manager.graphs.context import GraphContext
from dfe.manager.graphs.coroutines import Coroutine, instant, spawn
from dfe.manager.graphs.executor import JoinedOutcome, TaskExecutor
from dfe.manager.graphs.graph_work import GraphWork
from dfe.manager.work.interface import ChunkedWork, JobRequest, LeaseRequest
from dfe.manager.work.lease_work import LeaseWork
from dfe.schedule import Goal
from dfe.schedule.graphs.dispatch import TaskDispatcher

_LOG = logging.getLogger(__name__)

_Span = tuple[float, float]
"""A start and an end, on the clock."""


class _PlannedGraph(NamedTuple):
    """A graph's plan and arrays. Only coroutines hold it, since an idle board remembers its last job."""

    costs: TaskCosts
    plan: JoinPlan
    dispatch: TaskDispatcher
    executor: TaskExecutor


class GraphRunner:
    """Runs one task graph, by submitting ready tasks to cores or boards.

    Once it is stopped, its coroutines still run to their ends, at once, and give back what they hold.
    """

    def __init__(self, context: GraphContext, record: JobRecord) -> None:
        self.record = record
        self._context, self._loop, self._clock = context, context.loop, context.loop.clock
        self._work = cast(GraphWork, record.order.work)
        self._boards = context.suited(record.order)
        self._kind = context.kind_of(self._boards[0])
        self._is_stopped = False
        self._parts: dict[JobRecord, Then] = {}
        self._builds: dict[BuildRequest, Then] = {}
        self._held: dict[JobRecord, tuple[int, ...]] = {}
        self._ended: list[int] = []
        self._wake: Then | None = None

    def begin(self) -> None:
        spawn(self._run())

    def stop(self) -> None:
        self._is_stopped = True
        for part in list(self._parts):
            self._loop.cancel(part)
        for request in list(self._builds):
            self._loop.builds.withdraw(request)
            self._build_ended(request, None)

    def part_noted(self, part: JobRecord, entry: GrantChange | ReloadInterval) -> None:
        if isinstance(entry, GrantChange):
            if part.started_s is not None:
                self._start(part.started_s)
            self._hold(part, entry.boards, f"{part.order.name}: {entry.reason}")
        elif not self._is_stopped:
            self._loop.store.note(self.record, entry)

    def part_ended(self, part: JobRecord) -> None:
        self._context.soon(partial(self._parts.pop(part), part))

    def _run(self) -> Coroutine[None]:
        with self._loop.guard(self.record):
            run = yield self._offload(self._planner())
            error = run if isinstance(run, Exception) else (yield from self._dispatch(run))
            self._loop.end(self.record, "failed" if error else "done", error)

    def _planner(self) -> Callable[[], _PlannedGraph]:
        """Takes the state of the boards now, for a plan that is made outside any event."""
        context, work = self._context, self._work
        target, cores = context.target_of(self._boards[0]), context.cores.count
        costs = TaskCosts(work.tasks, target, context.measurements, cores, work.preference)
        platform = context.platform(self._boards, self.record.order.user, self.record.order.quota)
        executor = context.new_executor(costs, self.record)

        def planned() -> _PlannedGraph:
            plan = best_plan(costs, platform, joins=work.joins)
            devices, images = context.devices(platform)
            dispatch = TaskDispatcher(plan.tasks, devices, images, plan.times, work.policy)
            return _PlannedGraph(costs, plan, dispatch, executor)

        return planned

    def _dispatch(self, run: _PlannedGraph) -> Coroutine[Exception | None]:
        """Starts each unit when the policy says so. Returns why the graph has failed, if it has."""
        dispatch, left = run.dispatch, len(run.plan.units)
        while left and not self._is_stopped:
            ended, self._ended = self._ended, []
            starts = yield self._offload(
                partial(dispatch.step, self._clock.now_s, ended, run.costs.revisions)
            )
            if isinstance(starts, Exception):
                return starts
            for number, device in starts:
                tail_s = dispatch.ranks[number] - min(run.plan.times(number))
                spawn(self._unit(run, number, device.is_board, tail_s))
            left -= len(ended)
            if left and not self._ended:
                yield self._sleep
        return self._work.first_error

    def _sleep(self, then: Then) -> None:
        """Until a unit ends."""
        self._wake = then

    def _unit(self, run: _PlannedGraph, number: int, is_on_board: bool, tail_s: float) -> Coroutine[None]:
        unit = run.plan.units[number]
        with self._loop.guard(self.record):
            if isinstance(unit, TaskNode):
                yield from self._task(run, unit, is_on_board, tail_s)
            elif not (yield from self._joined(run, unit, run.plan.times(number)[1], tail_s)):
                # Alone, only the task at fault fails, and a board at fault is found out.
                for task in unit.tasks:
                    cpu_s, board_s = run.plan.apart_s(task)
                    yield from self._task(run, task, board_s < cpu_s, tail_s)
        self._ended.append(number)
        if wake := self._wake:
            self._wake = None
            self._context.soon(partial(wake, None))

    def _task(self, run: _PlannedGraph, task: TaskNode, is_on_board: bool, tail_s: float) -> Coroutine[None]:
        if self._is_stopped:
            return
        if cause := self._work.cause_before(task):
            self._fail(run, task, cause)
            return
        obstacle = yield self._offload(partial(run.executor.prepare, task))
        if obstacle and task.device == "cpu" and not isinstance(obstacle, Exception):
            obstacle = RunError(f"it is to run on the CPU, but {obstacle}")
        if isinstance(obstacle, Exception):
            self._fail(run, task, obstacle)
            return
        cpu_s = math.inf if obstacle else run.plan.apart_s(task)[0]
        if (is_on_board or cpu_s == math.inf) and not self._is_stopped:
            # After a wait as long as a core would have taken, a core takes it.
            image, patience_s = run.plan.shared_image(task), cpu_s + run.plan.ready_s(task)
            part = yield from self._part(task.name, run.executor.work(task, image), tail_s, patience_s)
            # Another of the image's kernels may be at fault, or all together be too large.
            if image and part.error and (part.started_s is None or isinstance(part.error, CrashError)):
                run.plan.give_up(image)
                if self._is_stopped:
                    return
                part = yield from self._part(task.name, run.executor.work(task, None), tail_s, patience_s)
            if part.state == "done":
                (board,), result, part.result = part.boards, part.result, None
                yield from self._keep(
                    run, task, result, (part.finished_s - part.board_s, self._clock.now_s), board
                )
                return
            # A run's own failure stands. An image that cannot be built or loaded says nothing of the twin.
            has_run = part.started_s is not None and not isinstance(part.error, BoardError)
            if part.error and (has_run or cpu_s == math.inf):
                self._fail(run, task, part.error)
                return
        yield from self._context.cores.take()
        try:
            outcome = None if self._is_stopped else (yield self._busy(run.executor.compute(task)))
        finally:
            self._context.cores.leave()
        if isinstance(outcome, Exception):
            self._fail(run, task, outcome)
        elif outcome:
            result, cpu_s = outcome
            yield from self._keep(
                run, task, result, (self._clock.now_s - cpu_s, self._clock.now_s), None, cpu_s
            )

    def _joined(
        self, run: _PlannedGraph, joined: JoinedTasks, time_s: float, tail_s: float
    ) -> Coroutine[bool]:
        """Returns whether it went well."""
        if any(map(self._work.cause_before, joined.tasks)):
            return False
        if (yield self._offload(partial(run.executor.can_join, joined))) is not True:
            return False
        image = run.plan.image(joined)
        if not (yield from self._built(run, image)) or self._is_stopped:
            return False
        # A lease gets no board that is booked for a promise. Tasks alone can use the time before a booking.
        gain_s = max(sum(min(run.plan.apart_s(task)) for task in joined.tasks) - time_s, time_s)
        name, work = " + ".join(task.name for task in joined.tasks), LeaseWork(image.boards, image.key)
        part = yield from self._part(name, work, tail_s, gain_s)
        if part.state != "done":
            return False
        boards: list[int] = part.result
        try:
            self._hold(part, tuple(boards), f"{name}: joined")
            passes = (
                (yield from self._passes(run, joined, boards))
                if (yield from self._loaded(run, image, boards))
                else []
            )
            self._hold(part, (), f"{name}: {'done' if passes else 'to run one by one'}")
        finally:
            run.executor.leave(joined)
            self._loop.give_back(boards, self._clock.now_s)
        for span_s, outcomes in passes:
            for task, result, board in outcomes:
                yield from self._keep(run, task, result, span_s, board, is_streamed=len(outcomes) > 1)
        return bool(passes)

    def _built(self, run: _PlannedGraph, image: SharedImage) -> Coroutine[bool]:
        builds = self._loop.builds
        is_untried = self._clock.name != "virtual" and builds.is_built(self._kind, image.key) is None
        if is_untried and not self._is_stopped:
            build = partial(instant, partial(run.executor.build, image, self._boards[0]))
            request = BuildRequest(self._kind, image.key, self.record.order.user, build, self._build_ended)
            builds.request(request)
            yield partial(self._builds.__setitem__, request)
        return builds.is_built(self._kind, image.key) is not False

    def _build_ended(self, request: BuildRequest, error: Exception | None) -> None:
        if then := self._builds.pop(request, None):
            self._context.soon(partial(then, error))

    def _loaded(self, run: _PlannedGraph, image: SharedImage, boards: Sequence[int]) -> Coroutine[bool]:
        began_s = self._clock.now_s
        loaded = None if self._is_stopped else (yield self._context.start(run.executor.load(image, boards)))
        if isinstance(loaded, InputError):
            self._loop.builds.record(self._kind, image.key, is_built=False)
        if not isinstance(loaded, list):
            return False
        self._loop.reloads += len(loaded)
        for board in loaded:
            self.part_noted(self.record, ReloadInterval(began_s, board, self._clock.now_s))
        return True

    def _passes(
        self, run: _PlannedGraph, joined: JoinedTasks, boards: Sequence[int]
    ) -> Coroutine[list[tuple[_Span, list[JoinedOutcome]]]]:
        """When each ran, and what it gave. Nothing if one fails, since its inputs may have been in memory."""
        image, passes = run.plan.image(joined), []
        for number in range(len(joined.passes)):
            began_s = self._clock.now_s
            outcomes = yield self._busy(
                run.executor.run_pass(joined, number, image, boards, self._check_wanted)
            )
            if isinstance(outcomes, Exception):
                _LOG.debug("joined tasks will run one by one", exc_info=outcomes)
                return []
            passes.append(((began_s, self._clock.now_s), outcomes))
        return passes

    def _part(self, name: str, work: ChunkedWork, tail_s: float, patience_s: float) -> Coroutine[Any]:
        """Its record, once it has ended. It is cancelled if it has no board in hand after `patience_s`."""
        order, goal, now_s = self.record.order, None, self._clock.now_s
        if order.goal and (left_s := self.record.arrival_s + order.goal.allowed_s(1) - now_s) > 0:
            goal = Goal(left_s - tail_s if left_s > 2 * tail_s else left_s / 2)
        kind, neighbours = (LeaseRequest, work.size) if isinstance(work, LeaseWork) else (JobRequest, None)
        changes: dict[str, Any] = {"name": name, "work": work, "goal": goal, "neighbours": neighbours}
        part = self._loop.submit_part(kind(**vars(order) | changes), self)
        timer = self._context.later(now_s + patience_s, partial(self._loop.cancel_if_waiting, part))
        yield partial(self._parts.__setitem__, part)
        self._context.forget(timer)
        return part

    def _keep(
        self,
        run: _PlannedGraph,
        task: TaskNode,
        result: Result | None,
        span_s: _Span,
        board: int | None,
        cpu_s: float | None = None,
        *,
        is_streamed: bool = False,
    ) -> Coroutine[None]:
        began_s, ended_s = span_s
        zero_s, time_s = self.record.arrival_s, ended_s - began_s
        kept = yield self._offload(partial(run.executor.take, task, result, cpu_s))
        if isinstance(kept, Exception):
            self._fail(run, task, kept)
        elif not self._is_stopped:
            if result and not kept:
                self._work.unkept_warnings += [f"{task.name}: {text}" for text in result.warnings]
            self._start(began_s)
            device = "cpu" if board is None else f"board{board}"
            self._work.schedule.append(
                TaskPlacement(task.name, began_s - zero_s, began_s - zero_s + time_s, device, is_streamed)
            )
            run.executor.release(task)
            self._loop.store.keep(self.record, task.number, kept, board, 0.0 if board is None else time_s)

    def _fail(self, run: _PlannedGraph, task: TaskNode, error: Exception) -> None:
        if not self._is_stopped:
            run.executor.release(task)
            self._loop.store.keep(self.record, task.number, error, None, 0.0)

    def _hold(self, holder: JobRecord, boards: tuple[int, ...], reason: str) -> None:
        before = {board for held in self._held.values() for board in held}
        self._held[holder] = boards
        after = {board for held in self._held.values() for board in held}
        if not boards:
            del self._held[holder]
        if after != before and not self._is_stopped:
            self._loop.store.note(self.record, GrantChange(self._clock.now_s, tuple(sorted(after)), reason))

    def _start(self, time_s: float) -> None:
        if self.record.state == "queued" and not self._is_stopped:
            self._loop.store.start(self.record, time_s)

    def _check_wanted(self) -> None:
        if self._is_stopped:
            raise RunError("the graph was cancelled")

    def _offload(self, work: Callable[[], object]) -> Callable[[Then], None]:
        return self._context.start(instant(work))

    def _busy(self, steps: Steps[Any]) -> Callable[[Then], None]:
        self._start(self._clock.now_s)
        return self._context.start(steps)
