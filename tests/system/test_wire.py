"""The reliable link between the host and the RTL, and between two boards, in virtual time."""

import numpy as np
import pytest

import dfe
from dfe.protocol import frame
from dfe.ring import reply_timer
from dfe.ring.lockstep import LockstepRun
from dfe.transport import identify
from dfe.transport.link_session import LinkSession
from dfe_emu import pins
from tests.support.wires import QUICK, NoisyBridge, image_of, payload_share, virtual

pytestmark = pytest.mark.slow


def test_a_long_stream_fills_the_uart_both_ways_despite_usb_delay():
    assert 0.9 <= payload_share("icebreaker", 50_000) < 1


def test_cycles_are_the_kernels_own_and_seconds_have_the_link():
    x = np.arange(3000)
    first, second = (dfe.run("loopback", x, target=QUICK) for _ in range(2))
    assert first.cycles == dfe.run("loopback", x).cycles
    assert first.seconds == second.seconds > 100 * len(x) / image_of(QUICK, "loopback").target.clock_hz


@pytest.mark.parametrize(("every", "words"), [(1000, 30_000), (300, 1500)])
def test_damaged_bytes_leave_results_exact(monkeypatch, rng, every, words):
    monkeypatch.setattr("dfe.transport.emulated_uart.UsbBridgeModel", NoisyBridge)
    monkeypatch.setattr(NoisyBridge, "every", every)
    x = rng.integers(0, 1 << 32, words, np.uint32)
    with dfe.Board(f"emu:{QUICK}") as board:
        assert np.array_equal(board.run("loopback", x).data, x)
        assert board._connection.transport._session.link.retransmissions > 20


def test_a_wire_that_passes_nothing_is_given_up(monkeypatch):
    monkeypatch.setattr("dfe.transport.emulated_uart.UsbBridgeModel", NoisyBridge)
    monkeypatch.setattr("dfe.transport.link_session.STALL_TIMEOUT_S", 0.2)
    with dfe.Board(f"emu:{QUICK}") as board:
        board.load("loopback")
        monkeypatch.setattr(NoisyBridge, "every", 2)
        with pytest.raises(dfe.BoardError, match=r"has accepted no data for 0\.2 s"):
            board.run("loopback", [1])


@pytest.mark.parametrize("last_bytes", [b"", b"\x7e\x01\x02", b"\x7e\x01\x7d", bytes(3000)])
def test_a_host_that_died_in_mid_frame_leaves_a_usable_board(last_bytes):
    """It dies inside a packet too, and while the board still has output for it."""
    with dfe.Board(f"emu:{QUICK}") as board:
        board.submit("loopback", np.arange(100_000))
        connection = board._connection
        board._wait(lambda: connection.cycles > 200_000)
        transport = connection.transport
        wire = transport._session._wire
        wire.write([last_bytes])
        wire.read()
        transport._session = LinkSession(wire, transport.target.clock_hz, nonce=2)
        assert transport._session.handshake(1.0)
        assert identify("it", transport).image_hash == connection.image.hash


def test_frames_survive_any_cut_and_no_damage_passes(rng):
    sent = [(int(rng.integers(1 << 32)), rng.bytes(4 * words)) for words in (0, 1, frame.FRAME_WORDS, 9)]
    sent.append((0x7D7C7F7E, bytes(place ^ frame.FLAG for place in range(4, 104))))
    data, deframer = b"".join(frame.encode(*one) for one in sent), frame.ByteFraming()
    assert [one for at in range(0, len(data), 7) for one in deframer.frames(data[at : at + 7])] == sent
    for at in range(len(data)):
        for harm in (b"", bytes([data[at] ^ 4]), bytes([data[at], frame.ESCAPE])):
            found = list(frame.ByteFraming().frames(data[:at] + harm + data[at + 1 :]))
            assert len(found) >= len(sent) - 1
            assert found == [one for one in sent if one in found]


@pytest.mark.parametrize("slow_rank", [0, 1])
def test_neighbours_with_other_clocks_and_noisy_wires_give_exact_results(monkeypatch, rng, slow_rank):
    """Each wire has a bit error every 3,000 cycles, and a packet takes 6,000 to cross."""
    x, noise = rng.integers(-99, 99, (2, 3000), np.int32), [pins.wire_noise(1 / 3000)]
    opening = LockstepRun._open

    def open_with_settings(flow, units):
        for rank, connection in flow._connections.items():
            bridge = connection.transport._session._wire
            bridge.settings += noise[0] + pins.slower_clock(0.01) * (rank == slow_rank)
        opening(flow, units)

    monkeypatch.setattr(LockstepRun, "_open", open_with_settings)
    with dfe.Ring(f"emu:{QUICK}", size=2, collective="int") as ring:
        assert np.array_equal(ring.allreduce(x).data, [x.sum(axis=0)] * 2)
        noisy = ring.pipeline(["loopback"] * 2, x[0])
        noise[0] = pins.wire_noise(1e-9)
        clean = ring.pipeline(["loopback"] * 2, x[0])
    assert noisy.data.tolist() == clean.data.tolist() == x[0].tolist()
    assert noisy.cycles > clean.cycles


@pytest.mark.parametrize(("name", "board"), [("bcast", 1), ("scatter", 0)])
def test_a_cable_that_fails_within_a_packet_is_an_error_and_leaves_the_ring_usable(monkeypatch, name, board):
    x, exchange, noise = np.arange(2000, dtype=np.int32), LockstepRun._exchange, [0.3]

    def exchange_and_cut(flow, *cycles):
        exchange(flow, *cycles)
        is_cut = flow._runs and flow._runs[-1].age_cycles > 50_000
        for connection in (each for each in flow._connections.values() if each.driver):
            connection.transport._session._wire.settings += pins.wire_noise(noise[0] if is_cut else 1e-9)

    monkeypatch.setattr(LockstepRun, "_exchange", exchange_and_cut)
    monkeypatch.setattr(reply_timer, "MAX_WAIT_S", 0.005)
    with dfe.Ring(f"emu:{QUICK}", size=2, collective="int") as ring:
        with pytest.raises(dfe.BoardError, match=f"board {board} stopped: a packet to or from a neighbour"):
            getattr(ring, name)(x)
        noise[0] = 1e-9
        assert np.array_equal(getattr(ring, name)(x).data[1][-1000:], x[-1000:])


def test_a_ring_works_over_ptys_and_names_a_missing_cable(rng):
    x = rng.integers(-99, 99, (2, 500), np.int32)
    with virtual(image_of(QUICK, edges=True, collective="int"), count=2) as boards:
        addresses = [board.address for board in boards]
        with dfe.Ring(addresses, collective="int") as ring:
            for _ in range(2):
                assert np.array_equal(ring.scan(x).data, x.cumsum(axis=0))
        backwards = dfe.Ring(addresses[::-1], collective="int")
        with backwards, pytest.raises(dfe.BoardError, match="board 0 does not hear board 1"):
            backwards.barrier()


def test_boards_that_cannot_be_linked_are_refused():
    with pytest.raises(dfe.InputError, match="cannot be linked"):
        dfe.Ring(["emu", "emu:icebreaker"])
    with pytest.raises(dfe.InputError, match="links of their own"):
        dfe.Ring("emu:icebreaker", 2, link_bits=8)
