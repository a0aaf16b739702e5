"""A board that stops is named, and leaves the ring usable."""

import os
import signal

import numpy as np
import pytest

import dfe
from dfe.ring.lockstep import LockstepRun

HANG, FLOOD, FINISH, DISPLAY = 1, 2, 3, 8
X = np.arange(20, 9020, dtype=np.int32)
UNLUCKY = np.where(X == 4000, 13, X)


@pytest.fixture
def ring():
    with dfe.Ring("emu", size=4) as ring:
        yield ring
        assert (np.array(ring.allreduce([X] * 4).data) == 4 * X).all()


def after_exchanges(monkeypatch, count, act):
    exchange, counts = LockstepRun._exchange, iter(range(1, 1 << 30))

    def counted(flow, cycles, *most):
        if cycles and next(counts) == count:
            act()
        return exchange(flow, cycles, *most)

    monkeypatch.setattr(LockstepRun, "_exchange", counted)


@pytest.mark.parametrize(
    ("data", "fault", "message"),
    [
        (UNLUCKY, HANG, r"unruly hangs: input is left.* \(board 2, slot 0\)\.\n.*3,981 of 9,000 beats taken"),
        (
            X[:100],
            0,
            r"unruly is short of its count of 9,000 .* \(board 2, slot 0\)(.|\n)*100 beats given",
        ),
        (UNLUCKY, FINISH, r"board 2 stopped: unruly called \$finish"),
    ],
)
def test_a_kernel_that_stops_feeding_a_collective_is_named(ring, unruly, data, fault, message):
    stage = ring.stage(2, unruly, data, count=len(X), scalars={"fault": fault})
    with pytest.raises(dfe.RunError, match=message):
        ring.allreduce([X, X, stage, X])


def test_a_kernel_that_stops_reading_a_collective_is_named(ring, unruly):
    with pytest.raises(dfe.RunError, match=r"unruly hangs.*board 1"):
        ring.bcast(
            UNLUCKY, then=lambda rank, got: ring.stage(rank, unruly, got, scalars={"fault": int(rank == 1)})
        )


def test_the_kernel_that_holds_up_a_pipeline_is_named(ring, unruly):
    x = np.tile(UNLUCKY, 40)
    with pytest.raises(dfe.RunError, match=r"unruly hangs.*board 2"):
        ring.pipeline(["loopback", "loopback", unruly, "loopback"], x, scalars={"fault": HANG})


def test_a_flood_between_boards_ends(ring, unruly, monkeypatch):
    monkeypatch.setattr("dfe.runtime.output_limit.FLOOD_WORDS", 1000)
    with pytest.raises(dfe.RunError, match=r"unruly gives output without end.*board 0"):
        ring.pipeline([unruly, "loopback"], [13], scalars={"fault": FLOOD})


def test_a_timeout_counts_cycles(ring):
    with pytest.raises(dfe.RunError, match=r"timed out after 600 cycles(.|\n)*: (1,)?\d{3} of"):
        ring.allreduce([np.tile(X, 30)] * 4, timeout=1e-5)


def test_a_talkative_kernel_does_not_hold_up_its_neighbours(ring, unruly, capsys):
    x = np.full(100_000, 13)
    assert (ring.pipeline(["loopback", unruly], x, scalars={"fault": DISPLAY}).data == 13).all()
    assert capsys.readouterr().err.count("met 13") == len(x)


@pytest.mark.parametrize(("how", "message"), [(signal.SIGKILL, "Killed"), (signal.SIGSTOP, "timed out")])
def test_a_board_that_stops_in_mid_collective_is_named(ring, monkeypatch, how, message):
    monkeypatch.setattr("dfe_emu.process._SUSPENDED_S", 0.05)
    connections = [member.connection for member in ring._chain.members]
    after_exchanges(monkeypatch, 2, lambda: os.kill(connections[2].transport.pid, how))
    with pytest.raises(dfe.BoardError, match=f"board 2 stopped: .*{message}"):
        ring.allreduce([np.tile(X, 20)] * 4)
    assert [connection.image is None for connection in connections] == [False, False, True, False]
    with dfe.Ring("emu", size=2) as fresh:
        assert ring.split([2, 2])[0].scan([X, X]).cycles == fresh.scan([X, X]).cycles


def test_ctrl_c_leaves_the_ring_usable(ring, monkeypatch):
    after_exchanges(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        ring.allreduce([np.tile(X, 20)] * 4)
