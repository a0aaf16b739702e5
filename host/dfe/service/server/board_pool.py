"""A daemon's boards: who they are, their drains, and the changes that a new `lab.toml` brings."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dfe.errors import InputError, unknown_name
from dfe.manager.board_spec import NO_BOARD, BoardSpec, longest_chain
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.work.interface import JobRequest
from dfe.service.server.board_records import BoardRecords
from dfe.service.server.event_log import EventLog
from dfe.service.server.kernels import UploadedKernels
from dfe.service.server.shared_worker import SharedBoardWorker
from dfe.service.wire.errors import MissingError
from dfe.service.wire.messages import BoardChange
from dfe.transport import Transport, open_transport

_MAX_NAMED = 5


class BoardPool:
    """The workers of a daemon's boards, by number. One that has left keeps its number, and has no slot."""

    loop: Scheduler
    """Set by `join`."""

    def __init__(
        self, specs: Sequence[BoardSpec], kernels: UploadedKernels, records: BoardRecords, events: EventLog
    ) -> None:
        self._kernels, self._records, self._events = kernels, records, events
        self.specs = list(specs)
        """As the file has them, which a board that is changing may not be yet. Replaced, never changed."""
        self.workers = [
            self._new_worker(number, spec, open_transport(spec.address, spec.target))
            for number, spec in enumerate(specs)
        ]
        self.names = {number: spec.name for number, spec in enumerate(specs) if spec.name}
        self._next_transports: dict[int, Transport] = {}
        self._failed: set[int] = set()
        self._lock = threading.RLock()

    def join(self, loop: Scheduler) -> None:
        """Takes the scheduler that has its workers, and drains those that were drained."""
        self.loop = loop
        for number, record in enumerate(self._records.boards):
            if record.is_drained:
                loop.drain(number)

    def find(self, label: str) -> int:
        """The number of a board in the pool, from its name or number."""
        listed = {number: spec for number, spec in enumerate(self.specs) if spec != NO_BOARD}
        known = {str(n): n for n in listed} | {spec.name: n for n, spec in listed.items() if spec.name}
        if label not in known:
            raise MissingError(unknown_name("board", label, known))
        return known[label]

    def drain(self, label: str, by: str, *, is_drained: bool) -> None:
        with self._lock:
            self.loop.drain(number := self.find(label), is_drained)
            self._records.drain(number, is_drained)
        self._note("board drained" if is_drained else "board put back", number, by=by)

    def relist(self, listed: Sequence[BoardSpec], waiting: Mapping[str, JobRequest]) -> list[BoardChange]:
        """Makes these the pool's boards. Changes nothing if one of the `waiting` could then never run."""
        with self._lock:
            numbers = self._records.numbers_for(listed)
            specs = [NO_BOARD] * max(len(self.specs), max(numbers) + 1)
            for number, spec in zip(numbers, listed, strict=True):
                specs[number] = replace(spec, east=None if spec.east is None else numbers[spec.east])
            _check_served(specs, waiting)
            transports = {n: open_transport(specs[n].address, specs[n].target) for n in numbers}
            self._records.relist(listed)
            self.names = self.names | {number: specs[number].name for number in numbers}
            self.names = {number: name for number, name in self.names.items() if name}
            with self.loop.clock.paused():
                edits = [self._edit(number, specs, transports.get(number)) for number in range(len(specs))]
                self.specs = specs
                self.loop.editor.commit()
            changes = [
                BoardChange(board=number, name=self.names.get(number), change=edit)
                for number, edit in enumerate(edits)
                if edit
            ]
            for one in changes:
                self._note(f"board {'told to leave' if one.change == 'removed' else one.change}", one.board)
            self.tend()
            return changes

    def tend(self) -> None:
        """Ends the edits of boards that have ended their work, and logs failures and recoveries."""
        with self._lock:
            with self.loop.clock.paused():
                quiet = self.loop.editor.quiet()
                failed = {board.id: board.failure for board in self.loop.boards() if board.failure}
            # Letting go of a port or a model may take time, so the clock runs meanwhile.
            if released := [number for number in quiet if self.workers[number].release()]:
                with self.loop.clock.paused():
                    for number in released:
                        if transport := self._next_transports.pop(number, None):
                            self.workers[number].attach(self.specs[number], transport)
                        if self.loop.editor.finish(number) == "removed":
                            self._note("board removed", number)
                    self.loop.editor.commit()
            for number in sorted(failed.keys() ^ self._failed):
                event = "board failed" if number in failed else "board recovered"
                self._note(event, number, cause=failed.get(number))
            self._failed = set(failed)

    def _edit(self, number: int, specs: Sequence[BoardSpec], transport: Transport | None) -> str:
        """Begins to make one board as it is in `specs`. Returns what becomes of it, if anything."""
        editor, new = self.loop.editor, specs[number]
        if transport and number == len(self.workers):
            self.workers.append(self._new_worker(number, new, transport))
            editor.add(self.workers[number])
            self.loop.drain(number, self._records.boards[number].is_drained)
            return "added"
        worker, old = self.workers[number], self.specs[number]
        if not transport:
            if old == NO_BOARD:
                return ""
            self._next_transports.pop(number, None)
            worker.spec = replace(NO_BOARD, name=old.name, address=old.address, target=old.target)
            editor.take_out(number, "leaving")
            return "removed"
        target = self._next_transports.get(number, worker.transport).target
        is_same_link = _link_of(old) == _link_of(new) and target == transport.target and old != NO_BOARD
        if is_same_link and old == new:
            return ""
        # What it has measured of its loads stands.
        worker.spec = replace(new, reload_s=worker.spec.reload_s) if is_same_link else new
        worker.connection.name = new.name or str(number)
        if not is_same_link:
            self._next_transports[number] = transport
        if not (is_same_link and _keeps_plans(old, new, specs)):
            editor.take_out(number, "changing")
        return "added" if old == NO_BOARD else "changed"

    def _new_worker(self, number: int, spec: BoardSpec, transport: Transport) -> SharedBoardWorker:
        return SharedBoardWorker(
            number, spec, transport, self._kernels, self._records, lambda own: self.loop.owners(own)
        )

    def _note(self, event: str, number: int, **facts: object) -> None:
        self._events.note(event, board=number, name=self.names.get(number), **facts)


def _link_of(spec: BoardSpec) -> tuple[object, ...]:
    """What a worker cannot change while it is at work."""
    return spec.address, spec.target, spec.clock_hz, spec.reload_s


def _keeps_plans(old: BoardSpec, new: BoardSpec, specs: Sequence[BoardSpec]) -> bool:
    """Whether a board can still do all that a policy may have planned for it."""
    keeps_neighbour = old.east is None or old.east == new.east or specs[old.east] == NO_BOARD
    return (
        keeps_neighbour
        and new.suits(old.tags, old.resources)
        and (old.hub, old.switch) == (new.hub, new.switch)
    )


def _check_served(specs: Sequence[BoardSpec], waiting: Mapping[str, JobRequest]) -> None:
    wants = {(order.tags, order.needs) for order in waiting.values()}
    longest = {want: longest_chain(dict(enumerate(specs)), *want) for want in wants}
    if lost := [
        name for name, one in waiting.items() if longest[one.tags, one.needs] < max(one.min_boards, 1)
    ]:
        more = f" and {len(lost) - _MAX_NAMED:,} more" * (len(lost) > _MAX_NAMED)
        raise InputError(
            f"no boards would be left that suit {', '.join(lost[:_MAX_NAMED])}{more}. "
            "Wait for that work, or cancel it"
        )
