"""Shares one link among a board's slots. A state machine without I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from dfe.board.request import Request
from dfe.board.session import Place, Session
from dfe.errors import BoardError, Error
from dfe.protocol import packet
from dfe.protocol.bulk import Parser
from dfe.protocol.packet import DATA_HEADER, EPOCHS, IDENTITY_UNIT, ROUTE
from dfe.protocol.registers import BLOCK_WORDS, MAGIC, SHAPE, VERSION_WORD, IdentityRegister
from dfe.transport import Buffer, Exchange

IDENTITY_REQUEST = packet.read(ROUTE.pack(unit=IDENTITY_UNIT), 0, BLOCK_WORDS)

_TURN_WORDS = 1024
"""What a channel sends before the next gets its turn."""

S = TypeVar("S", bound=Session)


@dataclass(frozen=True)
class Identity:
    image_hash: str
    slots: int
    packet_words: int
    window_words: int
    has_stalls: bool

    @classmethod
    def of(cls, board: str, registers: Sequence[int]) -> "Identity":
        version, shape = registers[IdentityRegister.VERSION], registers[IdentityRegister.SHAPE]
        if VERSION_WORD.get(version, "magic") != MAGIC:
            raise BoardError(f"board {board} does not hold an OpenDFE image. Load one")
        if (protocol := VERSION_WORD.get(version, "protocol")) != packet.VERSION:
            raise BoardError(f"board {board} speaks protocol {protocol}, not {packet.VERSION}. Load it again")
        return cls(
            image_hash="".join(f"{word:08x}" for word in reversed(registers[IdentityRegister.HASH :])),
            slots=SHAPE.get(shape, "slots"),
            packet_words=1 << SHAPE.get(shape, "packet_log2"),
            window_words=1 << SHAPE.get(shape, "window_log2"),
            has_stalls=bool(SHAPE.get(shape, "stalls")),
        )


class Driver:
    def __init__(self, board: str, identity: Identity, clock_hz: int) -> None:
        self.sessions: dict[int, Session] = {}
        """By slot. One that is over stays until the next `release`."""
        self._board = board
        self._identity = identity
        self._clock_hz = clock_hz
        self._epochs = [0] * identity.slots
        self._parser = Parser()
        self._outbox: list[Buffer] = []
        self._backlog_words = 0
        self._turn = 0

    def open(self, kind: type[S], request: Request, unit: int) -> S:
        identity = self._identity
        self._epochs[unit] = (self._epochs[unit] + 1) % EPOCHS
        place = Place(
            self._board,
            unit,
            self._epochs[unit],
            identity.packet_words,
            identity.window_words,
            identity.has_stalls,
            self._clock_hz,
        )
        session = kind(request, place)
        self.sessions[unit] = session
        try:
            self._outbox += session.opening()
        except Error as error:
            session.fail(error)
        return session

    def release(self) -> None:
        """Frees the slots of sessions that are over."""
        for unit, session in list(self.sessions.items()):
            if session.is_over:
                self._outbox.append(self.sessions.pop(unit).closing())

    def transmit(self) -> tuple[list[Buffer], int]:
        """What to send now, and for how many cycles the board may then be left alone.

        That is at most three quarters of a window, so that no FIFO runs dry, or out of credit, in between:
        up to an eighth is credit that an input has yet to return.
        """
        self.release()
        buffers, self._outbox = self._outbox, []
        for session in self.sessions.values():
            buffers += session.housekeeping()
        longest = self._identity.window_words * 3 // 4
        words = self._backlog_words + sum(map(len, buffers)) // 4
        words += self._feed(buffers, longest - words)
        patience = max((session.patience_cycles for session in self.sessions.values()), default=0)
        return buffers, min(max(words, patience), longest)

    def receive(self, exchange: Exchange) -> None:
        self._backlog_words = exchange.backlog_words
        for session in self.sessions.values():
            session.age_cycles += exchange.cycles
        for header, rows in self._parser.parse(exchange.data):
            route = DATA_HEADER.get(header, "route")
            owner = self.sessions.get(ROUTE.get(route, "unit"))
            if owner and not owner.is_over and owner.place.epoch == ROUTE.get(route, "epoch"):
                try:
                    owner.accept(header, rows)
                except Error as error:
                    owner.fail(error)

    def _feed(self, buffers: list[Buffer], budget_words: int) -> int:
        """Adds data from each input in turn, until the budget is met or none can send. Returns the words."""
        turns = [(session, feed) for session in self.sessions.values() for feed in session.feeds]
        words = 0
        while turns and words < budget_words:
            self._turn %= len(turns)
            session, feed = turns[self._turn]
            try:
                packets = (
                    None if session.is_over else feed.emit(_TURN_WORDS if turns[1:] else budget_words - words)
                )
            except Error as error:
                session.fail(error)
                packets = None
            if packets is None:
                del turns[self._turn]
                continue
            session.stir()
            buffers.append(packets)
            words += len(packets) // 4
            self._turn += 1
        return words
