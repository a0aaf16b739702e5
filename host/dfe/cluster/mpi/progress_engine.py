"""The progress engine, which matches the ranks' calls and runs them on the boards.

In a round, each rank says which collectives it has started and which call it waits for, and all work out the
same from that: collectives, messages whose ends match, a deadlock, or nothing yet. A transfer also needs the
boards of ranks that are in no call, so a rank with news wakes the others for a round, which a thread joins
for those ranks. The same thread announces nonblocking calls.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace

from dfe.cluster.mpi.calls import (
    CloseCall,
    CollectiveCall,
    Group,
    MatchedMessage,
    MessageCall,
    RankState,
    words_of,
)
from dfe.cluster.mpi.control import ControlChannel
from dfe.cluster.mpi.matching import match
from dfe.cluster.mpi.pending import PendingCall, no_words
from dfe.cluster.mpi.plans import check_alike, plan_for
from dfe.data.bits import Array
from dfe.errors import Error, InputError, RunError
from dfe.protocol.collective import ReduceNumber, ReduceOperator
from dfe.ring import step_tables
from dfe.ring.block_schedule import Piece
from dfe.ring.rank_driver import RankDriver, RankOutcome
from dfe.ring.stage import StageOutput
from dfe.ring.step_tables import Program
from dfe.runtime.options import TimingOptions
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result

_POLL_S = 2e-3


class ProgressEngine:
    """Runs the rounds in which calls are matched, in the caller's thread or else in its own."""

    def __init__(self, control: ControlChannel, rank_driver: RankDriver, options: TimingOptions) -> None:
        self._control, self._rank_driver, self._options = control, rank_driver, options
        self._lock = threading.Lock()
        """Held for a round."""
        self._started_lock = threading.Lock()
        self._started: dict[PendingCall, CollectiveCall] = {}
        """This rank's unfinished collectives, oldest first."""
        self._has_news = False
        """Whether the others have yet to hear of a nonblocking one."""
        self._has_unfinished = False
        """Whether the latest round may have left a call of any rank."""
        self._serial = 0
        self._ended = threading.Event()
        self._why_ended: Error = InputError("this communicator is closed")
        self._listener = threading.Thread(target=self._listen, name="dfe-mpi", daemon=True)
        self._listener.start()

    def check_open(self) -> None:
        """Raises the reason if no more calls can be made."""
        if self._ended.is_set():
            raise self._why_ended

    def start(self, pending: PendingCall) -> None:
        """Starts a collective, and waits for nothing."""
        self._enqueue(pending, is_news=True)

    def complete(self, pending: PendingCall) -> None:
        """Makes a blocking call, or raises its error."""
        with self._lock:
            self.check_open()
            if isinstance(pending.call, CollectiveCall):
                self._enqueue(pending, is_news=False)
            self._await(pending)
        if pending.error:
            raise pending.error

    def wait(self, pending: PendingCall) -> None:
        """Runs rounds until a started collective has ended, well or not."""
        if pending.call:
            with self._lock:
                self._await(pending)

    def run_kernel(self, request: RunRequest) -> Result:
        """Transfers between other ranks wait meanwhile."""
        with self._lock:
            self.check_open()
            return self._rank_driver.run_kernel(request)

    def close(self, failure: str | None) -> None:
        """Waits for all ranks to close, unless this one has failed."""
        try:
            self.complete(PendingCall(CloseCall(failure)))
        except Error:
            pass
        finally:
            self._ended.set()
            self._listener.join()
            self._rank_driver.close()

    def _enqueue(self, pending: PendingCall, is_news: bool) -> None:
        assert isinstance(pending.call, CollectiveCall)
        with self._started_lock:
            self._started[pending] = pending.call
            self._has_news |= is_news
        if self._ended.is_set():
            self._finish(pending, self._why_ended)

    def _finish(self, pending: PendingCall, error: Error | None) -> None:
        with self._started_lock:
            if not self._started.pop(pending, None):
                return
        pending.error, pending.sent, pending.store = error, no_words(), None
        pending.call = None
        if pending.on_done:
            pending.on_done()

    def _await(self, pending: PendingCall) -> None:
        """A call that needs every rank wakes none, since each will come to a round for its own call."""
        call = pending.call
        needs_all = isinstance(call, CollectiveCall) and len(call.group.members) == self._control.size
        wakes = self._has_unfinished or not (needs_all or call == CloseCall())
        while pending.call:
            self.check_open()
            wakes = self._round(pending, wakes)

    def _listen(self) -> None:
        while not self._ended.wait(_POLL_S):
            with self._lock:
                if not self._ended.is_set() and (self._has_news or self._control.has_wakeup()):
                    self._round(PendingCall(None), wakes=False)

    def _round(self, awaited: PendingCall, wakes: bool) -> bool:
        """Returns whether this rank was served. If so, the round could not tell whether it is stuck."""
        control = self._control
        with self._started_lock:
            started, wakes, self._has_news = dict(self._started), wakes or self._has_news, False
        try:
            if wakes:
                control.wake_others()
            states = control.allgather([RankState(list(started.values()), awaited.call, wakes)])
            control.take_wakeups(rank for rank, state in enumerate(states) if state.has_woken)
            closing = {
                r: state.awaited for r, state in enumerate(states) if isinstance(state.awaited, CloseCall)
            }
            if left := next(((rank, call.failure) for rank, call in closing.items() if call.failure), None):
                self._end(RunError(f"rank {left[0]} has left, with {left[1]}"))
                control.close()
                return False
            was_served = self._serve(states, started, awaited)
            if len(closing) == len(states):
                self._end(self._why_ended)
                control.close()
        except BaseException:
            self._end(RunError("a call was interrupted, so the ranks are out of step"))
            raise
        return was_served

    def _end(self, why: Error) -> None:
        self._why_ended = why
        self._ended.set()
        for pending in list(self._started):
            self._finish(pending, why)

    def _serve(
        self, states: Sequence[RankState], started: dict[PendingCall, CollectiveCall], awaited: PendingCall
    ) -> bool:
        rank, matching = self._control.rank, match(states)
        self._has_unfinished = matching.has_unfinished
        newest_first: dict[Group, list[PendingCall]] = {}
        for pending, call in reversed(started.items()):
            newest_first.setdefault(call.group, []).append(pending)
        was_served = any(rank in (message.source, message.dest) for message in matching.messages)
        for calls in matching.collectives:
            is_member = rank in calls[0].group.members
            was_served |= is_member
            self._collect(newest_first[calls[0].group].pop() if is_member else PendingCall(None), calls)
        if matching.messages:
            self._deliver(awaited, matching.messages)
        for group, reason in matching.failed_groups.items():
            for pending in newest_first.get(group, ()):
                self._finish(pending, InputError(reason))
        if rank in matching.failed_messages:
            awaited.call, awaited.error = None, InputError(matching.failed_messages[rank])
        return was_served

    def _collect(self, pending: PendingCall, calls: Sequence[CollectiveCall]) -> None:
        self._serial += 1
        pending.peers, pending.serial = calls, self._serial
        try:
            check_alike(calls)
            if calls[0].pattern:
                self._transfer(pending, calls)
        except Error as error:
            self._finish(pending, error)
        else:
            self._finish(pending, None)

    def _transfer(self, pending: PendingCall, calls: Sequence[CollectiveCall]) -> None:
        """Every board takes part."""
        place, members = self._control.rank, calls[0].group.members
        plan = plan_for(calls, self._control.size, self._control.agree, self._rank_driver.switch)
        staged = [member for member, call in zip(members, calls, strict=True) if call.is_staged]
        if place not in members:
            self._run(plan.program, no_words(), None, staged, plan.switched)
            return
        rank, sent = members.index(place), pending.sent
        words, pending.cycles, pending.result = self._run(
            plan.program,
            sent if isinstance(sent, StageOutput) else plan.in_chain_order(rank, sent),
            calls[0].reduction,
            staged,
            plan.switched,
        )
        words = plan.in_rank_order(rank, words, None if isinstance(sent, StageOutput) else sent)
        if pending.store:
            pending.store(words)
        else:
            pending.received, pending.arrivals = words, plan.arrivals[rank]

    def _deliver(self, pending: PendingCall, found: list[MatchedMessage]) -> None:
        rank, call = self._control.rank, pending.call
        sending = next((message for message in found if message.source == rank), None)
        receiving = next((message for message in found if message.dest == rank), None)
        moves = [
            (message.source, message.dest, words_of(message.size)) for message in found if not message.problem
        ]
        sent = pending.sent if sending and not sending.problem else no_words()
        failure, received, cycles = None, no_words(), 0
        try:
            if moves:
                received, cycles, _ = self._run(step_tables.exchange(self._control.size, moves), sent, None)
        except Error as error:
            failure = error
        if not (isinstance(call, MessageCall) and (sending or receiving)):
            return
        for message in filter(None, (sending, receiving)):
            pending.error = InputError(message.problem) if message.problem else failure or pending.error
        if sending:
            call = replace(call, send=None)
        if receiving:
            call, pending.received, pending.message = replace(call, recv=None), received, receiving
        pending.call = call if call.send or call.recv else None
        pending.cycles += cycles

    def _run(
        self,
        program: Program,
        sent: Array | StageOutput,
        reduction: tuple[ReduceOperator, ReduceNumber] | None,
        staged_ranks: Sequence[int] = (),
        switched: Sequence[Piece] = (),
    ) -> RankOutcome:
        with self._control.together():
            return self._rank_driver.run(program, sent, reduction, self._options, staged_ranks, switched)
