"""A UDP datagram is an `envelope`, a serial number, and then a `frame_header` and up to 365 words.

Serial numbers rise from 1 in each session and direction. A frame that is not newer than the last is dropped.
A heartbeat is any datagram except ASK from the host that holds the board. A network address is three words:
the IP address, the MAC's last two bytes above the UDP port, and the MAC's first four bytes.

A STATUS repeats the session and serial number that it answers. Then come `lock_state`, the holder's IP
address, the count of heartbeats, the board's network address, and its counts of damaged, overflowed and
refused frames.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum
from ipaddress import IPv4Address

from dfe.protocol import packet
from dfe.protocol.bit_fields import BitField, WordLayout

UDP_PORT = 0xDFE
DATAGRAM_FRAME_WORDS = 365
FULL_BYTES = 4 * (3 + DATAGRAM_FRAME_WORDS)
ENVELOPE_MAGIC = 0xDF
NEIGHBOURS_ADDRESS = 16
"""In the identity unit: a network address and a session for the west, and then for the east."""


class DatagramPurpose(IntEnum):
    """What a datagram carries, or asks of a board."""

    HOST = 0
    EASTWARD = 1
    WESTWARD = 2
    ASK = 3
    CLAIM = 4
    KEEP = 5
    LEAVE = 6
    STATUS = 7


ENVELOPE = WordLayout(
    "envelope",
    BitField("session", 16, "Chosen by the host, for its own link and for each opening of an edge"),
    BitField(
        "purpose",
        3,
        "0 HOST, 1 EASTWARD and 2 WESTWARD carry a frame. 3 ASK requests a STATUS. 4 CLAIM takes the board; "
        "its serial number must be the count of heartbeats. 5 KEEP is a heartbeat. 6 LEAVE frees the board. "
        "7 STATUS is the board's answer",
    ),
    BitField("version", 5, "The protocol's version. The board answers any other version with a STATUS"),
    BitField("magic", 8, "0xDF"),
)
LOCK_STATE = WordLayout(
    "lock_state",
    BitField("port", 16, "The UDP port of the host that holds the board"),
    BitField("asked", 3, "The purpose of the datagram that this answers"),
    BitField("is_held", 1, "A host has claimed the board, and has not left"),
    BitField("is_yours", 1, "The host and session that asked hold the board"),
    BitField("was_held", 1, "Some host has claimed the board since it started"),
)

_STATUS = struct.Struct("<8x3I12s3I")


@dataclass(frozen=True)
class NetworkAddress:
    """Where a board is on its network."""

    mac: int
    ip: IPv4Address
    port: int

    @classmethod
    def at(cls, ip: IPv4Address, port: int = UDP_PORT, mac: int | None = None) -> "NetworkAddress":
        """By default with a locally administered MAC address that holds the IP address."""
        return cls(mac or 0x02DF << 32 | int(ip), ip, port)

    @classmethod
    def of(cls, bits: int) -> "NetworkAddress":
        """The address with these `bits`."""
        return cls(bits >> 48, IPv4Address(bits & 0xFFFF_FFFF), bits >> 32 & 0xFFFF)

    @property
    def bits(self) -> int:
        """The address as one number of 96 bits."""
        return self.mac << 48 | self.port << 32 | int(self.ip)

    @property
    def words(self) -> list[int]:
        """The address as its three words on the wire."""
        return [self.bits >> 32 * index & 0xFFFF_FFFF for index in range(3)]

    def __str__(self) -> str:
        return f"{self.ip}:{self.port} ({self.mac.to_bytes(6).hex(':')})"


DEFAULT_ADDRESS = NetworkAddress.at(IPv4Address("192.168.223.2"))


@dataclass(frozen=True)
class HostLockStatus:
    """An Ethernet board's answer about which host holds it, with its counts of errors."""

    asked: DatagramPurpose
    holder: str | None
    is_yours: bool
    was_held: bool
    heartbeats: int
    net_address: NetworkAddress
    damaged: int
    overflowed: int
    refused: int

    @classmethod
    def of(cls, datagram: bytes) -> "HostLockStatus | None":
        """Parses a STATUS. None if it has another length."""
        if len(datagram) != _STATUS.size:
            return None
        lock_state, ip, heartbeats, address, *counts = _STATUS.unpack(datagram)
        port, asked, is_held, is_yours, was_held = (
            LOCK_STATE.get(lock_state, f.name) for f in LOCK_STATE.fields
        )
        holder = f"{IPv4Address(ip)}:{port}" if is_held else None
        own = NetworkAddress.of(int.from_bytes(address, "little"))
        return cls(DatagramPurpose(asked), holder, bool(is_yours), bool(was_held), heartbeats, own, *counts)


def envelope(purpose: DatagramPurpose, session: int) -> int:
    """The first word of a datagram."""
    return ENVELOPE.pack(session=session, purpose=purpose, version=packet.VERSION, magic=ENVELOPE_MAGIC)


def neighbour_packet(west: NetworkAddress | None, east: NetworkAddress | None, session: int) -> bytes:
    """Tells a board who its neighbours are."""
    words = [word for side in (west, east) for word in ([*side.words, session] if side else [0] * 4)]
    return packet.write(packet.ROUTE.pack(unit=packet.IDENTITY_UNIT), NEIGHBOURS_ADDRESS, words)


def peer_packet(is_east: bool, peer: NetworkAddress, session: int) -> bytes:
    """Names one neighbour of a board, and leaves the other as it is."""
    words = [*peer.words, session]
    address = NEIGHBOURS_ADDRESS + len(words) * is_east
    return packet.write(packet.ROUTE.pack(unit=packet.IDENTITY_UNIT), address, words)
