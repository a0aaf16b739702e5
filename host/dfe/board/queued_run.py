"""A run that a `Board` has been given, and what its failure means for its buffers."""

from collections.abc import Iterable
from dataclasses import dataclass

from dfe.board.future import RunFuture
from dfe.data.buffer_contents import unwritten_error
from dfe.errors import MismatchError
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result


@dataclass(eq=False)
class QueuedRun:
    """A run from its submission to its outcome."""

    number: int
    request: RunRequest
    future: RunFuture
    is_wanted: bool = True
    alone: bool = False
    """Set once a kernel has taken down an image that this run shared, to find out whose fault it was."""
    is_started: bool = False
    refusal: Exception | None = None
    """Set if it waited for a buffer that an earlier run has failed to write."""

    def start(self) -> bool:
        """Marks its future as running, once. Returns False if that was cancelled, or has its outcome."""
        if not self.is_started:
            # A cancelled future's waiters learn of it only by this.
            _, self.is_started = self.future.set_running_or_notify_cancel(), True
        return not self.future.is_settled()

    def succeed(self, result: Result) -> None:
        """Its future fails all the same if that is not the expected result. Its buffers are sound."""
        result = result._with_wave(self.request.wave)
        try:
            self.request.verify(result)
        except MismatchError as error:
            self.future.set_exception(error)
        else:
            self.future.set_result(result)

    def fail(self, error: Exception, others: Iterable["QueuedRun"]) -> None:
        """Nobody need ask for its result, so its buffers report the error too, as do runs that wait for them.

        An AXI master may write any of its buffers, so that holds for them all.
        """
        spoiled = [one for one in self.request.written_buffers if one.handle and self.is_wanted]
        self.future.spoiled = spoiled
        for contents in spoiled:
            contents.note_failure(str(error))
        for other in others if spoiled else ():
            if other.number > self.number and not set(spoiled).isdisjoint(other.request.used_buffers):
                other.refusal = other.refusal or self.refusal or unwritten_error(str(error))
        self.future.set_exception(error)
