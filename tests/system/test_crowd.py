"""Many channels on one link, and kernels that never fall silent."""

import numpy as np
import pytest

import dfe
from tests.system.conftest import KERNELS

QUAD, BABBLER = (dfe.Kernel(KERNELS / "crowd.sv", top=top) for top in ("quad", "babbler"))
BEAT_BYTES = (1, 4, 8, 64)
TOO_SOON_S = 1e-5


@pytest.fixture
def board(board_with):
    return board_with(QUAD, BABBLER)


@pytest.fixture
def short_floods(monkeypatch):
    monkeypatch.setattr("dfe.runtime.output_limit.FLOOD_WORDS", 1 << 14)


def zeros(*beats):
    return [bytes(count * size) for count, size in zip(beats, BEAT_BYTES, strict=True)]


@pytest.mark.parametrize("stall", [0, 0.3])
def test_four_streams_of_mixed_widths_pass_more_than_their_windows(board, rng, stall):
    inputs = [rng.bytes(300_032) for _ in BEAT_BYTES]
    result = board.run(QUAD, *inputs, stall=stall)
    assert [output.tobytes() for output in result.outputs.values()] == inputs


def fail_a_run(board):
    with pytest.raises(dfe.RunError, match="timed out"):
        board.run(QUAD, *zeros(9, 70_000, 40_000, 9000), timeout=TOO_SOON_S)


def drop_a_stream(board):
    with board.stream(BABBLER, scalars={"kept": 15}) as stream:
        stream.read(1)


HISTORIES = {
    "a run": lambda board: board.run(QUAD, *zeros(900, 1, 1, 1)),
    "another slot's run": lambda board: board.run(BABBLER, [1], scalars={"kept": 15, "takes": 1}, count=5),
    "a failed run": fail_a_run,
    "a dropped stream": drop_a_stream,
}


@pytest.mark.parametrize("history", HISTORIES)
def test_a_run_that_the_link_limits_does_not_depend_on_what_came_before(board, history):
    inputs = zeros(5000, 5000, 5000, 9000)
    fresh = board.run(QUAD, *inputs)
    HISTORIES[history](board)
    again = board.run(QUAD, *inputs)
    assert fresh.link_is_limit
    assert (fresh.cycles, fresh.streams["z"].blocked) == (9000, 0)
    assert (again.cycles, again.streams, again.seconds) == (fresh.cycles, fresh.streams, fresh.seconds)


@pytest.mark.parametrize("ends", [0, 1])
def test_endless_empty_beats_end_every_wait(board, short_floods, ends):
    options = {"scalars": {"takes": 1, "ends": ends}, "timeout": 0.05}
    with pytest.raises(dfe.RunError, match="output without end"):
        board.run(BABBLER, [1], **options)
    with board.stream(BABBLER, **options) as stream:
        for wait in (lambda: stream.read(1), stream.finish):
            with pytest.raises(dfe.RunError, match="output without end"):
                wait()


def test_output_that_is_awaited_is_no_flood(board, short_floods):
    with board.stream(BABBLER, scalars={"kept": 15}) as stream:
        np.testing.assert_array_equal(stream.read(200_000), np.full(200_000, 7))
