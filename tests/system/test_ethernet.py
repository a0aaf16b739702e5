"""The MAC, the stack and their links, on an emulated network in virtual time."""

import random
import struct
import zlib
from ipaddress import IPv4Address

import numpy as np
import pytest

import dfe
from dfe.protocol.datagram import ENVELOPE, DatagramPurpose
from dfe.protocol.identity import IDENTITY_REQUEST
from dfe.transport import datagrams
from dfe.transport.emulated_ethernet import EmulatedNetwork
from dfe_emu import phy, udp
from tests.support.networks import ETHERNET, LossyCable, cables
from tests.support.wires import payload_share

ADDRESS = f"emu:{ETHERNET}"
STRANGER = udp.UdpEndpoint(bytes.fromhex("020000000009"), IPv4Address("10.9.9.9").packed, 9)
EVERYONE = b"\xff" * 6


def status_of(board):
    transport = board._connection.transport
    return datagrams.ask(transport.cable, datagrams.DatagramFraming("it", 99), 0.01)


def arp(ip, to=EVERYONE, operation=1):
    about = struct.pack("!HHBBH6s4s6x4s", 1, 0x800, 6, 4, operation, STRANGER.mac, STRANGER.ip, ip)
    return to + STRANGER.mac + b"\x08\x06" + about


def ping(to, data, kind=8, source=None):
    echo = struct.pack("!BxH", kind, udp.checksum(bytes([kind, 0, 0, 0]) + data)) + data
    frame = udp.wrapped(source or STRANGER, to, bytes(len(echo) - 8))
    return resummed(changed(frame[:34], 23, b"\x01") + echo)


def changed(frame, at, new):
    return frame[:at] + new + frame[at + len(new) :]


def flipped(frame, at):
    return changed(frame, at, bytes([frame[at] ^ 1]))


def resummed(frame):
    """With a right IP checksum."""
    return changed(frame, 24, udp.checksum(changed(frame, 24, bytes(2))[14:34]).to_bytes(2))


def unsummed(frame):
    """With no UDP checksum, which is allowed."""
    return changed(frame, 40, bytes(2))


def sent(frame):
    return phy.to_phy(phy.with_fcs(frame))


# Each makes, from a forgery that would be believed, what must not be.
DAMAGED = [
    lambda frame: phy.to_phy(flipped(phy.with_fcs(frame), len(frame))),
    lambda frame: phy.to_phy(phy.with_fcs(frame), has_error=True),
    lambda frame: sent(frame.ljust(1515, b"\0")),
    lambda frame: sent(frame.ljust(2048 + len(frame), b"\0")),
    lambda frame: sent(flipped(frame, 24)),
    lambda frame: sent(changed(frame, 40, b"\x12\x34")),
    lambda frame: sent(unsummed(frame)[:-4]),
    lambda frame: sent(unsummed(changed(frame, 38, (len(frame) - 38).to_bytes(2)))),
    lambda frame: phy.to_phy(frame[:1]),
    lambda frame: phy.to_phy(frame[:59] + struct.pack("<I", zlib.crc32(frame[:59]))),
]
IGNORED = [
    lambda frame: sent(resummed(changed(frame, 20, b"\x20\x00"))),
    lambda frame: sent(resummed(changed(frame, 20, b"\x00\x01"))),
    lambda frame: sent(resummed(changed(frame, 14, b"\x46"))),
    lambda frame: sent(resummed(changed(frame, 23, b"\x06"))),
    lambda frame: sent(frame[:12] + b"\x81\x00\x00\x05" + frame[12:1510]),
    lambda frame: sent(changed(frame, 12, b"\x86\xdd")),
    lambda frame: sent(flipped(frame, 1)),
    lambda frame: sent(flipped(frame, 5)),
    lambda frame: sent(changed(frame, 0, EVERYONE)),
    lambda frame: sent(unsummed(resummed(flipped(frame, 33)))),
    lambda frame: sent(unsummed(flipped(frame, 37))),
    lambda frame: sent(unsummed(flipped(frame, 45))),
]
STRANGERS = [
    lambda frame: sent(unsummed(resummed(flipped(frame, 29)))),
    lambda frame: sent(unsummed(flipped(frame, 35))),
    lambda frame: sent(unsummed(flipped(frame, 42))),
    lambda frame: sent(unsummed(changed(frame, 44, bytes([frame[44] ^ 0x10])))),
]


class HostileCable(EmulatedNetwork):
    """Ahead of each long frame go forgeries of it, and ARP requests and pings, all at the shortest gap."""

    defects = ()

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.forged = 0
        self.random = random.Random(1)

    def deliver(self, frame):
        if len(frame) > 1000:
            forgery = udp.wrapped(
                udp.UdpEndpoint(frame[6:12], frame[26:30], 50_000), self.own, flipped(frame, 200)[42:]
            )
            for _ in range(2):
                self.arrivals.append(self.defects[self.forged % len(self.defects)](forgery))
                self.forged += 1
                chatter = [
                    arp(self.own.ip),
                    arp(STRANGER.ip),
                    ping(self.own, bytes(self.random.randrange(4, 300))),
                ]
                self.arrivals += map(sent, self.random.choices(chatter, k=self.random.randrange(4)))
        super().deliver(frame)


class TappedCable(EmulatedNetwork):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.heard = []

    def route(self, frame):
        self.heard.append(frame)
        super().route(frame)

    def answers(self, words, slices=30):
        self.heard, self.arrivals = [], list(words)
        for _ in range(slices):
            self.write([])
            self.read()
        return [frame for frame in self.heard if frame.startswith(STRANGER.mac)]


@pytest.fixture
def tapped():
    with cables(TappedCable), dfe.Board(ADDRESS) as board:
        board.load("loopback")
        yield board, board._connection.transport.cable


def test_a_long_stream_fills_a_gigabit_both_ways_and_more_than_half_of_it_despite_loss():
    clean = payload_share(ETHERNET, 300_000)
    with cables(LossyCable):
        lossy = payload_share(ETHERNET, 300_000)
    assert 0.85 <= clean < 0.95
    assert clean / 2 <= lossy < 0.9 * clean


@pytest.mark.parametrize("defects", [DAMAGED, IGNORED, STRANGERS], ids=["damaged", "ignored", "strangers"])
def test_no_forgery_is_believed_and_each_is_counted_for_what_it_is(rng, defects):
    x = rng.integers(0, 1 << 32, 10_000, np.uint32)
    with cables(HostileCable, defects=defects), dfe.Board(ADDRESS) as board:
        assert np.array_equal(board.run("loopback", x).data, x)
        status, forged = status_of(board), board._connection.transport.cable.forged
    assert forged > 2 * len(defects)
    assert status.damaged == forged * (defects is DAMAGED)
    assert status.refused == (forged - forged // 4 if defects is STRANGERS else 0)


def test_a_forgery_with_no_defect_would_be_believed(rng):
    x = rng.integers(0, 1 << 32, 2000, np.uint32)
    with cables(HostileCable, defects=[lambda frame: sent(unsummed(frame))]), dfe.Board(ADDRESS) as board:
        assert not np.array_equal(board.run("loopback", x).data, x)


def test_noise_at_any_gap_leaves_the_board_whole(tapped, rng):
    board, cable = tapped
    sizes, gaps = rng.choice([1, 2, 3, 5, 9, 63, 64, 70], 1500), rng.integers(1, 13, 1500)
    noise = [phy.to_phy(rng.bytes(size), gap) for size, gap in zip(sizes, gaps, strict=True)]
    assert len(cable.answers([*noise, sent(arp(cable.own.ip))], slices=80)) == 1
    assert board.run("loopback", [1, 2]).data.tolist() == [1, 2]


def test_arp_is_answered_for_this_address_alone_even_at_the_shortest_gap(tapped):
    _, cable = tapped
    own = cable.own
    reply = STRANGER.mac + own.mac + bytes.fromhex("0806 0001 0800 0604 0002") + own.mac + own.ip
    reply = (reply + STRANGER.mac + STRANGER.ip).ljust(60, b"\0")
    assert cable.answers([sent(arp(own.ip))] * 100) == [reply] * 100
    assert cable.answers([phy.to_phy(phy.with_fcs(arp(own.ip, own.mac)), gap=8)] * 2) == [reply] * 2
    others = [arp(flipped(own.ip, 3)), arp(own.ip, operation=2), arp(own.ip, STRANGER.mac)]
    assert cable.answers(map(sent, others)) == []


def test_pings_of_every_shape_come_back(tapped, rng):
    _, cable = tapped
    for size in (*range(4, 30), 1473, 1474, 1475, 1476):
        data = rng.bytes(size)
        request = ping(cable.own, data).ljust(60, b"\xee")
        assert cable.answers([sent(request)], 5) == [ping(STRANGER, data, 0, cable.own).ljust(60, b"\0")]
    assert (
        cable.answers([sent(ping(cable.own, bytes(8), kind=0)), sent(flipped(ping(cable.own, bytes(8)), 40))])
        == []
    )


def test_a_frame_that_finds_no_room_is_dropped_whole_and_counted(tapped, rng):
    board, cable = tapped
    asked = [rng.bytes(size) for size in [1400, 1400, 40, 50, 60, 70, 80] * 5]
    answered = [frame[38:] for frame in cable.answers([sent(ping(cable.own, data)) for data in asked])]
    assert answered == [data for data in asked if data in answered]
    assert 0 < len(asked) - len(answered) == status_of(board).overflowed


def test_what_the_board_sends_has_the_checksums_that_a_host_would_give_it(tapped, rng):
    board, cable = tapped
    board.run("loopback", rng.integers(0, 1 << 32, 20_000, np.uint32))
    assert max(map(len, cable.heard)) == 1514
    for frame in cable.heard:
        assert frame == udp.wrapped(cable.own, *udp.unwrapped(frame)).ljust(60, b"\0")


def test_a_late_copy_of_a_claim_takes_nothing(tapped):
    board, cable = tapped
    stranger = datagrams.DatagramFraming("it", 7)

    def says(purpose, serial=0):
        question = sent(udp.wrapped(STRANGER, cable.own, stranger.plain(purpose, serial)))
        return [stranger.status(udp.unwrapped(frame)[1]) for frame in cable.answers([question])]

    (before,) = says(DatagramPurpose.ASK)
    assert board.run("loopback", [1]).data.tolist() == [1]
    assert says(DatagramPurpose.LEAVE) == says(DatagramPurpose.KEEP) == says(DatagramPurpose.STATUS) == []
    (late,) = says(DatagramPurpose.CLAIM, before.heartbeats)
    assert (late.is_yours, late.holder) == (False, "10.0.0.1:50000")
    assert says(DatagramPurpose.CLAIM, late.heartbeats)[0].is_yours
    with pytest.raises(dfe.BoardError, match=r"has been taken by 10\.9\.9\.9:9.*`ss -uap sport = :9`"):
        board.run("loopback", [1])


def test_another_version_is_told_the_boards_own(tapped, monkeypatch):
    _, cable = tapped
    monkeypatch.setattr("dfe.protocol.packet.VERSION", 3)
    with pytest.raises(dfe.BoardError, match="speaks protocol 2, not 3"):
        datagrams.ask(cable, datagrams.DatagramFraming("it", 7), 0.01)


def test_a_host_that_has_gone_is_soon_left_in_peace(tapped):
    board, cable = tapped
    board._connection.driver.post(IDENTITY_REQUEST)
    board._connection.exchange()
    cable.answers([], slices=3500)
    assert len(cable.heard) == 256
    assert {ENVELOPE.get(int.from_bytes(frame[42:46], "little"), "purpose") for frame in cable.heard} == {
        DatagramPurpose.HOST
    }


@pytest.mark.parametrize("chance", [0, 0.03])
def test_boards_talk_to_each_other_through_the_switch(rng, chance):
    x = rng.integers(-99, 99, (3, 5000), np.int32)
    with cables(LossyCable, chance=chance), dfe.Ring(ADDRESS, size=3, collective="int") as ring:
        assert np.array_equal(ring.allreduce(x).data, [x.sum(axis=0)] * 3)
        assert np.array_equal(
            ring.alltoall(x[:, :900]).data, x[:, :900].reshape(3, 3, -1).swapaxes(0, 1).reshape(3, -1)
        )
        assert np.array_equal(ring.split([1, 2])[1].scan(x[:2]).data, x[:2].cumsum(axis=0))


def test_a_manager_makes_a_chain_of_any_free_boards(rng):
    x = rng.integers(-99, 99, (2, 100), np.int32)
    with dfe.Manager([ADDRESS] * 3) as manager, manager.lease() as first, manager.lease() as middle:
        first.close()
        with manager.lease(boards=2, timeout=5) as ring:
            assert (repr(middle), repr(ring)) == ("<Ring of boards 1>", "<Ring of boards 0, 2>")
            assert np.array_equal(ring.pipeline(["loopback"] * 2, x[0]).data, x[0])
