"""Shares one link among a board's slots. A state machine without I/O."""

import math
from collections.abc import Callable
from typing import TypeVar

from dfe.errors import BoardError, Error
from dfe.protocol.bulk import PacketParser
from dfe.protocol.collective import COLLECTIVE_UNIT, CollectiveSide
from dfe.protocol.identity import BoardIdentity
from dfe.protocol.memory import TRANSFER_UNIT
from dfe.protocol.packet import DATA_HEADER, EPOCHS, IDENTITY_UNIT, ROUTE
from dfe.protocol.registers import MAX_COUNT
from dfe.protocol.sideband_pairs import SidebandPairs
from dfe.runtime.memory.board_memory import BoardMemory
from dfe.runtime.memory.transfers import TransferQueue
from dfe.runtime.request import RunRequest
from dfe.runtime.session import SlotSession
from dfe.runtime.slot_registers import SlotLocation
from dfe.transport import Buffer, ExchangeResult, LinkTiming

_TURN_WORDS = 1024
"""What a channel sends before the next gets its turn."""

S = TypeVar("S", bound=SlotSession)


class BoardDriver:
    """Shares one board's link among the sessions of its slots. It does no I/O.

    A session that has the board to itself is timed as on a new board, whatever came before it.
    """

    def __init__(
        self,
        board: str,
        identity: BoardIdentity,
        clock_hz: int,
        pace: LinkTiming,
        link_bytes_per_s: float = math.inf,
        memory: BoardMemory | None = None,
    ) -> None:
        units = [
            *range(identity.slots),
            *(COLLECTIVE_UNIT + side for side in CollectiveSide if identity.has_collective),
        ]
        shape = (identity.packet_words, identity.window_words, identity.has_stalls, clock_hz, pace)
        self._places = {
            unit: SlotLocation(board, unit, 0, *shape, link_bytes_per_s, memory=memory) for unit in units
        }
        """Each slot, in the epoch that it was last told of."""
        self._board = board
        self.transfers = TransferQueue(board, identity.packet_words)
        self.place_word: int | None = None
        """The latest answer to a READ of PLACE."""
        self._posted: list[Buffer] = []
        self._waiting: dict[int, SlotSession] = {}
        self._started: dict[int, SlotSession] = {}
        self.longest_cycles = identity.window_words * 3 // 4
        self._parser = PacketParser()
        self._backlog_words = 0
        self._has_leftovers = False
        """Whether packets of a session that was cut short may still be on the link."""
        self._is_reset_due = False
        self._turn = 0

    @property
    def sessions(self) -> list[SlotSession]:
        """Those that are not over. Their slots are taken."""
        return [s for s in (*self._started.values(), *self._waiting.values()) if not s.is_over]

    @property
    def is_settled(self) -> bool:
        """Whether the board has been told of every session that has opened or ended."""
        has_ended = self._is_reset_due or any(session.is_over for session in self._started.values())
        return not (self._posted or self._waiting or self.transfers or self._backlog_words or has_ended)

    def post(self, packets: Buffer) -> None:
        """They go ahead of all else in the next exchange."""
        self._posted.append(packets)

    def open(
        self, kind: Callable[[RunRequest, SlotLocation], S], request: RunRequest, unit: int, position: int = 0
    ) -> S:
        """A session uses up its epoch only when it starts, so epochs cannot wrap within a packet's flight."""
        place, self.transfers.position = self._places[unit], position
        session = kind(request, place._replace(epoch=(place.epoch + 1) % EPOCHS, position=position))
        self._waiting[unit] = session
        return session

    def transmit(self, max_cycles: int = MAX_COUNT) -> tuple[list[Buffer], int]:
        """What to send now, and for how many cycles the board may then be left alone.

        That is at most three quarters of a window, so that no FIFO runs dry, or out of credit, in between:
        up to an eighth is credit that an input has yet to return.
        """
        buffers, self._posted = [*self._posted, *self._hand_over()], []
        for session in self._started.values():
            buffers += session.control_packets()
        words = self._backlog_words + sum(map(len, buffers)) // 4
        words += self._feed(buffers, min(self.longest_cycles, max_cycles) - words)
        for session in self._started.values():
            settings = session.settings()
            buffers += settings
            words += sum(map(len, settings)) // 4
        patience = max((session.exchange_cycles for session in self._started.values()), default=0)
        if self.transfers:
            # Last, since a slot that has been reset above may have had their region.
            moved = self.transfers.packets(min(self.longest_cycles, max_cycles) - words)
            buffers += moved
            words += sum(map(len, moved)) // 4
            patience = self.transfers.exchange_cycles
        return buffers, min(max(words, patience), self.longest_cycles)

    def receive(self, exchange: ExchangeResult) -> None:
        self._backlog_words = exchange.backlog_words
        self._has_leftovers &= exchange.backlog_words > 0
        for session in self._started.values():
            session.age_cycles += exchange.cycles
        for session in self._waiting.values():
            if session.buffers:
                session.buffers.wait(exchange.cycles)
        for header, rows in self._parser.parse(exchange.data):
            route = DATA_HEADER.get(header, "route")
            if (
                ROUTE.get(route, "unit") == IDENTITY_UNIT
                and not isinstance(rows, SidebandPairs)
                and rows.size
            ):
                self.place_word = rows.item(-1)
            if ROUTE.get(route, "unit") == TRANSFER_UNIT and not isinstance(rows, SidebandPairs):
                self.transfers.accept(header, rows)
                self._release_settled()
            owner = self._started.get(ROUTE.get(route, "unit"))
            if owner and not owner.is_over and owner.place.epoch == ROUTE.get(route, "epoch"):
                if not owner.expects(header, rows):
                    raise BoardError(
                        f"board {self._board} sent a packet that its image cannot have made "
                        f"(header {header:#010x}). Load it again"
                    )
                try:
                    owner.accept(header, rows)
                except Error as error:
                    owner.fail(error)
                if owner.is_over and not owner.error:
                    self._release(owner)

    def _release_settled(self) -> None:
        for session in list(self._started.values()):
            try:
                session.check_settled()
            except Error as error:
                session.fail(error)
            if session.is_over and not session.error:
                self._release(session)

    def _release(self, session: SlotSession) -> None:
        del self._started[session.place.unit]
        self._is_reset_due = True

    def _hand_over(self) -> list[Buffer]:
        """Takes slots from the sessions that were cut short, and starts those that wait."""
        for session in [session for session in self._started.values() if session.is_over]:
            self._release(session)
            self._has_leftovers = True
        setups: list[Buffer] = []
        if self._waiting and (self._started or not self._has_leftovers):
            setups = self._start_waiting()
        if not setups and not self._is_reset_due:
            return []
        # Every free slot, used or not, so that as many words go ahead of an opening each time.
        self._is_reset_due = False
        return [
            *(place.reset() for unit, place in self._places.items() if unit not in self._started),
            *setups,
        ]

    def _start_waiting(self) -> list[Buffer]:
        buffers: list[Buffer] = []
        waiting, self._waiting, self._turn = self._waiting, {}, 0
        for unit, session in waiting.items():
            if session.buffers and not (session.is_over or session.buffers.are_loaded):
                self._waiting[unit] = session
            elif not session.is_over:
                try:
                    buffers += session.setup_packets()
                except Error as error:
                    session.fail(error)
                else:
                    self._started[unit], self._places[unit] = session, session.place
        return buffers

    def _feed(self, buffers: list[Buffer], budget_words: int) -> int:
        """Adds data from each input in turn, until the budget is met or none can send. Returns the words."""
        turns = [(session, channel) for session in self._started.values() for channel in session.in_channels]
        words = 0
        while turns and words < budget_words:
            self._turn %= len(turns)
            session, channel = turns[self._turn]
            try:
                packets = (
                    None
                    if session.is_over
                    else channel.emit(_TURN_WORDS if turns[1:] else budget_words - words)
                )
            except Error as error:
                session.fail(error)
                packets = None
            if packets is None:
                del turns[self._turn]
                continue
            session.mark_activity()
            buffers.append(packets)
            words += len(packets) // 4
            self._turn += 1
        return words
