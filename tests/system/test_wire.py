"""The reliable link between the host and the RTL, and between two boards, in virtual time."""

import numpy as np
import pytest

import dfe
from dfe.protocol import frame
from dfe.transport import identify
from dfe.transport.linked import Conversation
from dfe_emu import pins
from tests.system.wires import QUICK, NoisyBridge, image_of, virtual


def payload_share(target, words):
    """Of the wire's bytes in each direction, over the whole run."""
    x = np.random.default_rng(1).integers(0, 1 << 32, words, np.uint32)
    with dfe.Board(f"emu:{target}") as board:
        assert np.array_equal(board.run("loopback", x).data, x)
        found = board._engine.transport.target
        return x.nbytes / (board._engine.cycles / found.clock_hz * found.hardware.baud / 10)


def test_a_long_stream_fills_the_uart_both_ways_despite_usb_delay():
    assert 0.9 <= payload_share("icebreaker", 50_000) < 1


def test_cycles_repeat_and_are_the_kernels_own_while_the_fifo_holds_the_input():
    short, long = np.arange(500), np.arange(3000)
    with dfe.Board(f"emu:{QUICK}") as board:
        assert board.run("loopback", short).cycles == dfe.run("loopback", short).cycles
        assert board.run("loopback", long).cycles > 100 * len(long)
    assert len({dfe.run("loopback", long, target=QUICK).cycles for _ in range(2)}) == 1


@pytest.mark.parametrize(("every", "words"), [(1000, 30_000), (150, 1500)])
def test_damaged_bytes_leave_results_exact(monkeypatch, rng, every, words):
    monkeypatch.setattr("dfe.transport.pins.Bridge", NoisyBridge)
    monkeypatch.setattr(NoisyBridge, "every", every)
    x = rng.integers(0, 1 << 32, words, np.uint32)
    with dfe.Board(f"emu:{QUICK}") as board:
        assert np.array_equal(board.run("loopback", x).data, x)
        assert board._engine.transport._conversation.link.laps > 50


def test_a_wire_that_passes_nothing_is_given_up(monkeypatch):
    monkeypatch.setattr("dfe.transport.pins.Bridge", NoisyBridge)
    monkeypatch.setattr("dfe.transport.linked.DEAF_S", 0.2)
    with dfe.Board(f"emu:{QUICK}") as board:
        board.load("loopback")
        monkeypatch.setattr(NoisyBridge, "every", 2)
        with pytest.raises(dfe.BoardError, match=r"has taken nothing for 0\.2 s"):
            board.run("loopback", [1])


@pytest.mark.parametrize("last_bytes", [b"", b"\x7e\x01\x02", b"\x7e\x01\x7d", bytes(3000)])
def test_a_host_that_died_in_mid_frame_leaves_a_usable_board(last_bytes):
    """It dies inside a packet too, and while the board still has output for it."""
    with dfe.Board(f"emu:{QUICK}") as board:
        board.submit("loopback", np.arange(100_000))
        engine = board._engine
        board._wait(lambda: engine.cycles > 200_000)
        transport = engine.transport
        wire = transport._conversation._wire
        wire.write(last_bytes)
        wire.read()
        transport._conversation = Conversation(wire, transport.target.clock_hz, nonce=2)
        assert transport._conversation.greet(1.0)
        assert identify("it", transport).image_hash == engine.image.hash


def test_frames_survive_any_cut_and_no_damage_passes(rng):
    sent = [(int(rng.integers(1 << 32)), rng.bytes(4 * words)) for words in (0, 1, 64, 9)]
    sent.append((0x7D7C7F7E, bytes(place ^ frame.FLAG for place in range(4, 104))))
    data, deframer = b"".join(frame.encode(*one) for one in sent), frame.Deframer()
    assert [one for at in range(0, len(data), 7) for one in deframer.frames(data[at : at + 7])] == sent
    for at in range(len(data)):
        for harm in (b"", bytes([data[at] ^ 4]), bytes([data[at], frame.ESCAPE])):
            found = list(frame.Deframer().frames(data[:at] + harm + data[at + 1 :]))
            assert len(found) >= len(sent) - 1
            assert found == [one for one in sent if one in found]


@pytest.mark.parametrize("slow_rank", [0, 1])
def test_neighbours_with_other_clocks_and_noisy_wires_give_exact_results(monkeypatch, rng, slow_rank):
    x, cycles = rng.integers(-99, 99, (2, 3000), np.int32), []
    with dfe.Ring(f"emu:{QUICK}", size=2, collective="int") as ring:
        for chance in (None, 3e-4):
            for run, expected in (
                (lambda: ring.pipeline(["loopback"] * 2, x[0]), x[0]),
                (lambda: ring.allreduce(x), [x.sum(axis=0)] * 2),
            ):
                with monkeypatch.context() as patch:
                    patch.setattr("dfe.ring.flow.Flow._open", disturbed(slow_rank, chance))
                    result = run()
                assert np.array_equal(result.data, expected)
                cycles.append(result.cycles)
    assert cycles[2] > cycles[0]
    assert cycles[3] > cycles[1]


def disturbed(slow_rank, chance):
    opening = dfe.ring.flow.Flow._open

    def open_with_settings(flow, units):
        for rank, engine in flow._engines.items():
            noise = pins.wire_noise(chance) if chance else b""
            engine.transport._conversation._wire.settings += noise + pins.slower_clock(0.01) * (
                rank == slow_rank
            )
        opening(flow, units)

    return open_with_settings


def test_a_ring_works_over_ptys_and_names_a_missing_cable(rng):
    x = rng.integers(-99, 99, (2, 500), np.int32)
    with virtual(image_of(QUICK, edges=True, collective="int"), count=2) as boards:
        addresses = [board.address for board in boards]
        with dfe.Ring(addresses, collective="int") as ring:
            for _ in range(2):
                assert np.array_equal(ring.scan(x).data, x.cumsum(axis=0))
        with dfe.Ring(addresses[::-1], collective="int") as ring:
            with pytest.raises(dfe.BoardError, match="board 0 does not hear board 1"):
                ring.barrier()


def test_boards_that_cannot_be_linked_are_refused():
    with pytest.raises(dfe.InputError, match="cannot be linked"):
        dfe.Ring(["emu", "emu:icebreaker"])
    with pytest.raises(dfe.InputError, match="links of their own"):
        dfe.Ring("emu:icebreaker", 2, link_bits=8)
