"""A kernel cannot tell where it runs: it is stopped whenever its link is late."""

import numpy as np
import pytest

import dfe
from dfe.protocol.registers import GRACE_CYCLES
from tests.support.random_kernels import BOARDS, library_case, outcome, outcomes, random_case
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow

FREE_PORTS = {"a": {"data": ["x"]}, "b": {"data": ["y"], "latency": 1}}
FREE_SUM = dfe.Kernel(KERNELS / "gapless.sv", top="free_sum", ports=FREE_PORTS)
PAIR_SUM = dfe.Kernel(KERNELS / "gapless.sv", top="pair_sum", ports={"a": {"data": ["x"]}})
BURST_SUM, STAMP, RESET_NO_CLOCK = (
    dfe.Kernel(KERNELS / "gapless.sv", top=top) for top in ("burst_sum", "stamp", "reset_no_clock")
)


@pytest.fixture(scope="module", params=["emu", "emu:ulx3s-25f"])
def board(request):
    with dfe.Board(request.param) as board:
        board.load(FREE_SUM, BURST_SUM, STAMP, RESET_NO_CLOCK)
        yield board


@pytest.mark.parametrize("seeds", [(0, 1, 2, 3), (4, 5, 8)])
def test_random_kernels_give_the_same_on_every_board_and_beside_any_neighbour(seeds, tmp_path):
    """`make bench ONLY=exactness` does the same for fifty, and the whole library."""
    cases = [*(random_case(seed, tmp_path) for seed in seeds), library_case("fir")][:4]
    with dfe.Board() as board:
        board.load(*(case.kernel for case in cases))
        alone = [outcome(board.run(case.kernel, *case.inputs, **case.options)) for case in cases]
    assert all(len(*outputs.values()) >= 200 for outputs, *_ in alone)
    for address in BOARDS:
        assert outcomes(cases, address) == alone, address


@pytest.mark.parametrize("stall", [0, 0.5])
def test_an_input_without_a_handshake_has_no_gap_and_no_repeat(board, stall):
    x = np.arange(1, 3000, dtype=np.uint32)
    result = board.run(FREE_SUM, x, stall=stall)
    assert (result.data.tolist(), result.cycles) == (x.cumsum().tolist(), len(x) + 1)


def test_an_input_without_ready_has_no_gap(board):
    result = board.run(BURST_SUM, np.ones(6400, np.uint32))
    assert (result.data.tolist(), result.cycles) == ([64] * 100, 6401)


def test_a_kernel_without_a_reset_has_only_the_cycles_of_its_run(board):
    for _ in range(2):
        assert board.run(STAMP, [0, 0, 0]).data.tolist() == [16, 17, 18]


def test_an_asynchronous_reset_needs_no_clock(board):
    x = np.arange(8, dtype=np.uint8)
    for _ in range(2):
        assert board.run(RESET_NO_CLOCK, x).data.tolist() == (100 + x.cumsum()).tolist()


def test_a_stream_drains_only_as_far_as_each_read_asks(board):
    with board.stream(STAMP) as stream:
        stream.write([0] * 6)
        assert stream.read(2).tolist() == [16, 17]
        board.run(FREE_SUM, [1] * 100)
        stream.write([0, 0])
        assert stream.read(5).tolist() == [18, 19, 20, 21, 22]
        stream.write([0])
        result = stream.finish()
    # The second read needed three cycles with no input.
    assert (result.data.tolist(), result.cycles) == ([23, 27], 16)


def test_a_failed_read_takes_exactly_the_idle_cycles(board):
    with board.stream(STAMP, idle=5000) as stream:
        stream.write([0])
        with pytest.raises(dfe.RunError, match="Write more first"):
            stream.read(2)
        board.run(FREE_SUM, [1] * 100)
        stream.write([0])
        assert stream.read(2).tolist() == [16, 16 + 4 + 5000 + 1]
    with pytest.raises(dfe.InputError, match="Leave one out"):
        board.run(STAMP, [0], idle=5000, cycles=10)


def test_writes_follow_each_other_without_a_gap(board):
    with board.stream(BURST_SUM) as stream:
        stream.write([1] * 100)
        assert stream.read(1).tolist() == [64]
        stream.write([1] * 28)
        assert stream.read(1).tolist() == [64]
    with board.stream(FREE_SUM) as stream:
        stream.write([1, 1])
        assert stream.read(1).tolist() == [1]
        stream.write([1])
        result = stream.finish()
    assert (result.data.tolist(), result.cycles, result.warnings) == ([2, 3], 4, [])


def test_an_input_without_valid_takes_no_write_after_a_read_that_emptied_its_pipeline(board):
    with board.stream(FREE_SUM) as stream:
        stream.write([1, 2])
        with pytest.raises(dfe.RunError, match="Write more first"):
            stream.read(3)
        stream.write([3])
        assert stream.read(3).tolist() == [1, 3, 6]
        with pytest.raises(dfe.InputError, match="has no valid, and got zeros"):
            stream.write([4])
        assert stream.finish().cycles == 4


def test_that_holds_too_if_the_output_has_a_valid():
    with dfe.Board() as board, board.stream(PAIR_SUM) as stream:
        stream.write([1, 2, 3])
        assert stream.read(1).tolist() == [3]
        stream.write([4, 5])
        assert stream.read(2).tolist() == [7, 5]
        with pytest.raises(dfe.InputError, match="has no valid, and got zeros"):
            stream.write([6])


def test_a_failed_read_takes_exactly_the_grace(board):
    with board.stream(STAMP) as stream:
        stream.write([0])
        with pytest.raises(dfe.RunError, match="Write more first"):
            stream.read(2)
        board.run(FREE_SUM, [1] * 100)
        stream.write([0])
        assert stream.read(2).tolist() == [16, 16 + 4 + GRACE_CYCLES + 1]
        assert stream.finish().cycles == GRACE_CYCLES + 10


def test_a_read_that_times_out_is_followed_by_no_write():
    with dfe.Board() as board, board.stream(STAMP, timeout=0.005) as stream:
        stream.write([0])
        with pytest.raises(dfe.RunError, match="timed out"):
            stream.read(2)
        with pytest.raises(dfe.InputError, match="depends on the board"):
            stream.write([0])
        assert stream.read(1).tolist() == [16]


@pytest.mark.parametrize("address", ["emu", "netlist"])
@pytest.mark.parametrize("stall", [0, (0, 0.5)])
def test_with_idle_a_result_that_counts_on_is_that_of_the_last_idle_cycle(address, stall):
    kernel = dfe.Kernel(KERNELS / "gapless.sv", top="ticker")
    ticks = [dfe.run(kernel, [1], board=address, idle=n, stall=stall).scalars["ticks"] for n in (5000, 9000)]
    assert ticks[1] - ticks[0] == 4000
    assert 5000 < ticks[0] < 5200


def test_a_wide_kernel_has_a_beat_a_cycle_and_its_seconds_have_the_link():
    x = np.arange(1 << 20, dtype=np.uint32)
    result = dfe.run("loopback", x, parameters={"WIDTH": 256}, lanes=8)
    np.testing.assert_array_equal(result.data, x)
    assert result.cycles == len(x) // 8 + 1
    assert len(x) < result.seconds * 60e6 < 1.1 * len(x)
    assert result.link_is_limit
    assert not dfe.run("loopback", x[:1000]).link_is_limit


def test_joined_stages_without_handshakes_have_no_gaps():
    x = np.ones(64 * 50, np.uint32)
    with dfe.Ring("emu", size=3) as ring:
        slow = ring.stage(0, "loopback", x, stall=0.7)
        result = ring.run(ring.stage(2, FREE_SUM, ring.stage(1, BURST_SUM, slow)))
    assert result.data.tolist() == list(range(64, len(x) + 1, 64))
    assert not result.warnings


@pytest.mark.parametrize("options", [{}, {"count": 200_000}], ids=["whole", "held"])
def test_joined_stages_that_all_wait_for_each_other_are_refused(options, tmp_path):
    fork, join = (dfe.Kernel(KERNELS / "gapless.sv", top=top) for top in ("sparse_fork", "plain_join"))
    with dfe.Ring("emu", size=2) as ring:
        both = ring.stage(0, fork, np.arange(300_000, dtype=np.uint32))
        last = ring.stage(1, join, both["all"], both["few"], output=tmp_path / "y.npy", **options)
        with pytest.raises(dfe.RunError, match="plain_join would get a gap in input b"):
            ring.run(last)
    assert not list(tmp_path.iterdir())


def test_a_joined_input_that_has_ended_is_let_go_before_one_that_has_not():
    fork, join = (dfe.Kernel(KERNELS / "gapless.sv", top=top) for top in ("even_fork", "plain_join"))
    x = np.arange(64 * 4000, dtype=np.uint32)
    with dfe.Ring("emu", size=2) as ring:
        both = ring.stage(0, fork, x)
        sums = ring.stage(0, BURST_SUM, both["p"])
        short = ring.stage(0, "loopback", ring.stage(0, "loopback", x[:5]))
        joined = ring.stage(1, join, both["q"], short)
        result = ring.run(sums, joined)
    assert result[sums].data.tolist() == x.reshape(-1, 64).sum(axis=1).tolist()
    assert result[joined].data.tolist() == [0, 2, 4, 6, 8, *x[5:].tolist()]
