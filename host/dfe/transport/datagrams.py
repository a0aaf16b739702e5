"""The link's frames in UDP datagrams, and the lock by which a host holds a board. A wire does the I/O."""

import struct
from collections.abc import Iterator

from dfe.errors import BoardError
from dfe.image import Target
from dfe.protocol import packet
from dfe.protocol.datagram import (
    DATAGRAM_FRAME_WORDS,
    ENVELOPE,
    ENVELOPE_MAGIC,
    DatagramPurpose,
    HostLockStatus,
    envelope,
)
from dfe.protocol.identity import ForeignImageError
from dfe.transport.interface import LinkTiming
from dfe.transport.link import LinkMedium
from dfe.transport.link_session import LinkWire

KEEPALIVE_S = 0.25
"""How often a holder shows that it lives."""
LOCK_TIMEOUT_S = 1.5
"""A holder that has not done so for this long loses the board to the next that wants it."""

_FRONT = struct.Struct("<III")
_SERIAL_MASK = 0xFFFF_FFFF
_FRAMING_BYTES = 66
"""Preamble, headers, FCS and gap."""


def gigabit(slice_s: float) -> LinkMedium:
    """The medium of gigabit Ethernet. Loss has nothing to do with length, so frames stay long."""
    words = DATAGRAM_FRAME_WORDS
    return LinkMedium(
        8e-9, _FRAMING_BYTES, words, words, probe_s=200e-6 + 2 * slice_s, ahead_s=30e-6, slice_s=slice_s
    )


def link_timing(target: Target, silence_s: float) -> LinkTiming:
    """The timing of an Ethernet link on which a busy slot may be silent for `silence_s`."""
    silence_cycles = round(silence_s * target.clock_hz)
    return LinkTiming(word_cycles=2, silence_cycles=silence_cycles, poll_cycles=20 * silence_cycles)


class DatagramFraming:
    """Wraps one session's frames in datagrams, and drops those that arrive late or twice."""

    def __init__(self, board: str, session: int) -> None:
        self.damaged = 0
        self._board, self._session = board, session
        self._of_frames, self._of_status = (
            envelope(DatagramPurpose.HOST, session),
            envelope(DatagramPurpose.STATUS, session),
        )
        self._sent = self._latest = 0

    def plain(self, purpose: DatagramPurpose, serial: int = 0) -> bytes:
        """A datagram with no frame in it."""
        return struct.pack("<II", envelope(purpose, self._session), serial)

    def encode(self, header: int, payload: bytes | bytearray = b"") -> bytes:
        self._sent = self._sent + 1 & _SERIAL_MASK
        return _FRONT.pack(self._of_frames, self._sent, header) + payload

    def frames(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Raises `BoardError` if the board no longer knows this host."""
        if len(data) < _FRONT.size or len(data) % 4:
            self.damaged += 1
            return
        front, serial, header = _FRONT.unpack_from(data)
        if front == self._of_frames:
            if 0 < serial - self._latest & _SERIAL_MASK <= _SERIAL_MASK >> 1:
                self._latest = serial
                yield header, data[_FRONT.size :]
        elif (status := self.status(data)) and status.asked == DatagramPurpose.HOST and not status.is_yours:
            if status.holder:
                raise BoardError(
                    f"{self._board} has been taken by {status.holder}, after it restarted or did not hear "
                    f"this program for {LOCK_TIMEOUT_S:g} s. {_sharing_cure(status.holder)}"
                )
            if status.was_held:
                raise BoardError(
                    f"{self._board} has been used by another program, after it restarted or did not hear "
                    f"this one for {LOCK_TIMEOUT_S:g} s. It is free now, so run again"
                )
            raise BoardError(
                f"{self._board} has restarted: it lost power, or was loaded by somebody else. "
                "Check its supply with `ping`, and run again"
            )

    def status(self, data: bytes) -> HostLockStatus | None:
        """The STATUS in a datagram, if it is one of this session. Raises for another protocol."""
        front = int.from_bytes(data[:4], "little")
        version = ENVELOPE.get(front, "version")
        if ENVELOPE.get(front, "magic") == ENVELOPE_MAGIC and version != packet.VERSION:
            raise ForeignImageError(self._board, f"speaks protocol {version}, not {packet.VERSION}")
        return HostLockStatus.of(data) if front == self._of_status else None


def ask(
    wire: LinkWire, framing: DatagramFraming, timeout_s: float, claimed_heartbeats: int | None = None
) -> HostLockStatus | None:
    """Asks for the status of a board's host lock. With `claimed_heartbeats`, also claims the board."""
    purpose = DatagramPurpose.ASK if claimed_heartbeats is None else DatagramPurpose.CLAIM
    question = framing.plain(purpose, claimed_heartbeats or 0)
    ask_at_s, wait_s, end_s = wire.now_s, wire.medium.probe_s, wire.now_s + timeout_s
    while (now_s := wire.now_s) < end_s:
        wire.write([question] * (now_s >= ask_at_s))
        if now_s >= ask_at_s:
            ask_at_s, wait_s = now_s + wait_s, min(2 * wait_s, KEEPALIVE_S)
        for data in wire.read():
            if (status := framing.status(data)) and status.asked == purpose and data[4:8] == question[4:]:
                return status
    return None


def claim(wire: LinkWire, framing: DatagramFraming, timeout_s: float) -> HostLockStatus | None:
    """Takes a board's host lock. Gives None if it is silent. Raises `BoardError` if another host has it."""
    status = ask(wire, framing, timeout_s)
    end_s = wire.now_s + LOCK_TIMEOUT_S
    first = status
    while status and first and status.holder and wire.now_s < end_s:
        if status.heartbeats != first.heartbeats:
            raise _in_use(wire, status.holder)
        pause_end_s = wire.now_s + KEEPALIVE_S / 4
        while wire.now_s < pause_end_s:
            wire.write([])
            wire.read()
        status = ask(wire, framing, timeout_s)
    status = (
        status and first and ask(wire, framing, timeout_s, (first if status.holder else status).heartbeats)
    )
    if status and not status.is_yours:
        raise _in_use(wire, status.holder or "another host")
    return status


def _in_use(wire: LinkWire, holder: str) -> BoardError:
    return BoardError(f"{wire.name} is in use by {holder}. {_sharing_cure(holder)}")


def _sharing_cure(holder: str) -> str:
    return f"Close that program; `ss -uap sport = :{holder.rpartition(':')[2]}` on its host names it"
