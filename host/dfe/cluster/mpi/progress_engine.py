"""The progress engine, which matches the ranks' calls and runs them on the boards.

In a round, each rank says which call it is in, and all work out the same from that: a collective, messages
whose ends match, a deadlock, or nothing yet. A message also needs the boards of ranks that are in no call,
so its ends wake the others for a round, which a thread joins for those ranks.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dfe.cluster.mpi.calls import (
    Call,
    CloseCall,
    CollectiveCall,
    MatchedMessage,
    MessageCall,
    matches,
    program_of,
    words_of,
)
from dfe.cluster.mpi.control import ControlChannel
from dfe.data.bits import Array
from dfe.errors import Error, InputError, RunError
from dfe.protocol.collective import ReduceNumber, ReduceOperator
from dfe.ring import step_tables
from dfe.ring.buffers import WORD
from dfe.ring.rank_driver import RankDriver, RankOutcome
from dfe.ring.stage import StageOutput
from dfe.ring.step_tables import Program
from dfe.runtime.options import TimingOptions
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result

_POLL_S = 2e-3


def _nothing() -> Array:
    return np.empty(0, WORD)


@dataclass
class PendingCall:
    """This rank's call while it is in progress, with its data and its outcome."""

    call: Call | None
    """What is left to do."""
    sent: Array | StageOutput = field(default_factory=_nothing)
    received: Array = field(default_factory=_nothing)
    message: MatchedMessage | None = None
    """The one that was received."""
    cycles: int = 0
    result: Result | None = None
    """Of the stage that gave what was sent."""
    error: Error | None = None


class ProgressEngine:
    """Runs the rounds in which calls are matched, in the caller's thread or else in its own."""

    def __init__(self, control: ControlChannel, rank_driver: RankDriver, options: TimingOptions) -> None:
        self._control, self._rank_driver, self._options = control, rank_driver, options
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._why_ended: Error = InputError("this communicator is closed")
        self._listener = threading.Thread(target=self._listen, name="dfe-mpi", daemon=True)
        self._listener.start()

    def complete(self, pending: PendingCall) -> None:
        """Runs rounds until the call is done, or raises its error."""
        call = pending.call
        wakes = isinstance(call, MessageCall) or (isinstance(call, CloseCall) and bool(call.failure))
        with self._lock:
            while pending.call:
                if self._ended.is_set():
                    raise self._why_ended
                self._round(pending, wakes)
                wakes = False
        if pending.error:
            raise pending.error

    def run_kernel(self, request: RunRequest) -> Result:
        """Messages that must pass this rank's board wait meanwhile."""
        with self._lock:
            if self._ended.is_set():
                raise self._why_ended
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

    def _listen(self) -> None:
        while not self._ended.wait(_POLL_S):
            with self._lock:
                if not self._ended.is_set() and self._control.has_wakeup():
                    self._round(PendingCall(None), wakes=False)

    def _round(self, pending: PendingCall, wakes: bool) -> None:
        control = self._control
        try:
            if wakes:
                control.wake_others()
            calls, wakers = zip(*control.allgather([(pending.call, wakes)]), strict=True)
            control.take_wakeups(rank for rank, has_woken in enumerate(wakers) if has_woken)
            failures = {
                rank: c.failure for rank, c in enumerate(calls) if isinstance(c, CloseCall) and c.failure
            }
            if failures:
                self._end(RunError(f"rank {min(failures)} has left, with {failures[min(failures)]}"))
            elif all(isinstance(call, CloseCall) for call in calls):
                self._end(self._why_ended)
            elif found := matches(calls):
                self._deliver(pending, found)
            elif all(calls):
                self._collect(pending, calls)
        except BaseException:
            self._why_ended = RunError("a call was interrupted, so the ranks are out of step")
            self._ended.set()
            raise

    def _end(self, why: Error) -> None:
        self._why_ended = why
        self._ended.set()
        self._control.close()

    def _collect(self, pending: PendingCall, calls: tuple[Call, ...]) -> None:
        """A rank that is closing goes on waiting, whatever the others have got wrong."""
        if isinstance(call := pending.call, CloseCall):
            return
        pending.call = None
        try:
            program = program_of(calls)
            assert isinstance(call, CollectiveCall)
            staged = [
                rank for rank, one in enumerate(calls) if isinstance(one, CollectiveCall) and one.is_staged
            ]
            pending.received, pending.cycles, pending.result = self._run(
                program, pending.sent, call.reduction, staged
            )
        except Error as error:
            pending.error = error

    def _deliver(self, pending: PendingCall, found: list[MatchedMessage]) -> None:
        rank, call = self._control.rank, pending.call
        sending = next((match for match in found if match.source == rank), None)
        receiving = next((match for match in found if match.dest == rank), None)
        moves = [(match.source, match.dest, words_of(match.size)) for match in found if not match.problem]
        sent = pending.sent if sending and not sending.problem else _nothing()
        failure, received, cycles = None, _nothing(), 0
        try:
            if moves:
                received, cycles, _ = self._run(step_tables.exchange(self._control.size, moves), sent, None)
        except Error as error:
            failure = error
        if not (isinstance(call, MessageCall) and (sending or receiving)):
            return
        for match in filter(None, (sending, receiving)):
            pending.error = InputError(match.problem) if match.problem else failure or pending.error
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
    ) -> RankOutcome:
        with self._control.together():
            return self._rank_driver.run(program, sent, reduction, self._options, staged_ranks)
