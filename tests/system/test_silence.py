"""A silent kernel is waited for while it works, and for no longer."""

import io
import sys
from functools import cache, partial

import numpy as np
import pytest

import dfe
from dfe.protocol.registers import GRACE_CYCLES
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow

TILE = np.random.default_rng(0).integers(0, 1000, (32, 32), np.uint16)
LIMIT_CYCLES = 300_000


@cache
def kernel(top):
    return dfe.Kernel(KERNELS / "silent.sv", top=top)


@pytest.fixture
def board(board_with):
    return board_with(*map(kernel, ("heat", "slow_tail", "two_frames", "sum_regs")))


@pytest.fixture
def odd_board(board_with):
    return board_with(*map(kernel, ("restless_filter", "alarm", "slow_line", "converging")))


@pytest.fixture
def source_board(board_with):
    return board_with(*map(kernel, ("mc_regs", "tally", "rounds", "millennium")))


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr("dfe.runtime.session.MAX_SILENCE_CYCLES", LIMIT_CYCLES)


def heated(tile, steps):
    tile = tile.astype(int)
    for _ in range(steps):
        tile[1:-1, 1:-1] = (tile[:-2, 1:-1] + tile[2:, 1:-1] + tile[1:-1, :-2] + tile[1:-1, 2:]) // 4
    return tile.ravel().tolist()


@pytest.mark.parametrize("options", [{}, {"count": 1024}, {"stall": 0.9}])
def test_a_kernel_that_computes_in_silence_is_waited_for(board, options):
    result = board.run(kernel("heat"), TILE.ravel(), scalars={"steps": 30}, **options)
    assert (result.data.tolist(), result.scalars["steps_done"]) == (heated(TILE, 30), 30)


def test_an_array_that_feeds_itself_is_waited_for_and_then_seen_to_rest(short_limit):
    result = dfe.run(kernel("chained"), [1, 2, 3], scalars={"pause": 200_000})
    assert (result.data.tolist(), result.warnings) == ([1, 3], [])


def test_each_chunk_is_waited_for():
    steps = [2, 100, 2, 2]
    with dfe.Manager(2) as manager:
        job = manager.submit(kernel("heat"), np.tile(TILE.ravel(), 4), chunk=1024, scalars={"steps": steps})
        assert job.result().data.tolist() == [value for each in steps for value in heated(TILE, each)]


def test_a_slow_tail_comes_whole_through_a_run_a_stream_and_a_ring(board):
    slow, x = {"scalars": {"pause": 30_000}}, [1, 2, 3, 4, 5]
    assert board.run(kernel("slow_tail"), x, **slow).data.tolist() == x
    with board.stream(kernel("slow_tail"), **slow) as stream:
        stream.write(x)
        assert stream.read(3).tolist() == x[:3]
        assert stream.finish().data.tolist() == x[3:]
    with dfe.Ring("emu", size=2) as ring:
        last = ring.stage(1, kernel("sum_regs"), ring.stage(0, kernel("slow_tail"), x, **slow))
        assert ring.run(last)[last].scalars["total"] == 15


def test_a_stage_that_has_its_frames_still_waits_for_a_slow_writer():
    with dfe.Ring("emu", size=1) as ring:
        slow = ring.stage(0, kernel("slow_tail"), [1, 2, 3], scalars={"pause": GRACE_CYCLES + 100_000})
        result = ring.run(ring.stage(0, kernel("first_and_last"), slow))
    assert result.data.tolist() == [1, 3]


def test_the_writers_of_a_held_stage_finish():
    x = np.arange(200_000, dtype=np.int32)
    with dfe.Ring("emu", size=2) as ring:
        writer = ring.stage(0, "loopback", x)
        result = ring.run(ring.stage(1, "loopback", writer, count=3))
    assert (result.data.tolist(), result[writer].streams["m_axis"].beats) == ([0, 1, 2], len(x))


@pytest.mark.parametrize("address", ["emu:ulx3s-25f", "emu:colorlight-5a-75b", "emu:acorn"])
def test_a_late_answer_comes_over_every_link(address):
    result = dfe.run(kernel("slow_answer"), [7], board=address)
    assert (result.data.tolist(), result.cycles) == ([7], 30_001)


@pytest.mark.parametrize("is_crowded", [False, True])
@pytest.mark.parametrize(("pause", "frames"), [(5000, 2), (GRACE_CYCLES - 2, 2), (GRACE_CYCLES + 2, 1)])
@pytest.mark.filterwarnings("ignore:two_frames was still active")
def test_the_grace_after_the_frames_does_not_depend_on_when_the_host_looks(board, pause, frames, is_crowded):
    if is_crowded:
        board.submit(kernel("sum_regs"), [2 * GRACE_CYCLES], idle=GRACE_CYCLES + 50_000)
    result = board.run(kernel("two_frames"), [7], scalars={"pause": pause})
    assert (len(result.frames()), len(result.warnings)) == (frames, 2 - frames)


def test_a_job_warns_of_a_chunk_that_was_stopped():
    with dfe.Manager(1) as manager, pytest.warns(dfe.RunWarning, match="still active"):
        manager.submit(
            kernel("two_frames"), [1, 2], chunk=1, scalars={"pause": [5, 2 * GRACE_CYCLES]}
        ).result()


def test_a_stream_and_a_task_that_is_not_kept_warn_too(board):
    late = {"scalars": {"pause": 2 * GRACE_CYCLES}}
    with board.stream(kernel("two_frames"), **late) as stream:
        stream.write([7])
        with pytest.warns(dfe.RunWarning, match="still active"):
            stream.finish()
    graph = dfe.Graph()
    graph.task("loopback", graph.task(kernel("two_frames"), [7], keep=False, name="late", **late))
    with dfe.Manager(1) as manager, pytest.warns(dfe.RunWarning, match="late: two_frames was still active"):
        manager.submit(graph, policy="rank").result()


def test_idle_takes_the_place_of_the_grace(board):
    result = board.run(kernel("two_frames"), [7], scalars={"pause": GRACE_CYCLES + 9000}, idle=1 << 30)
    assert result.data.tolist() == [1000, 7]


@pytest.mark.parametrize(
    ("requests", "options", "total", "cycles", "ended"),
    [
        ([100_000], {}, 100_000, 100_001, "idle"),
        ([5, 100_000], {"until": "done"}, 100_005, 100_007, "until"),
        ([0], {"until": "done"}, 0, 1, "until"),
        ([100_000], {"cycles": 500}, 499, 500, "cycles"),
        ([100], {"cycles": 50_000, "until": "done"}, 100, 101, "until"),
        ([], {"cycles": 7}, 0, 7, "cycles"),
    ],
)
def test_a_kernel_without_outputs_is_timed_by_its_results(board, requests, options, total, cycles, ended):
    result = board.run(kernel("sum_regs"), np.array(requests, np.uint32), **options)
    assert (result.scalars["total"], result.cycles, result.ended) == (total, cycles, ended)


def test_cycles_that_end_before_the_input_say_so(board):
    with pytest.warns(Warning, match="had not taken all of its input"):
        result = board.run(kernel("heat"), TILE.ravel(), scalars={"steps": 1}, cycles=100)
    assert result.streams["in"].beats == 100


def test_a_kernel_needs_no_stream(source_board):
    sums = kernel("mc_regs")
    result = source_board.run(sums, scalars={"n": 50_000}, until="done")
    assert (result.scalars, result.cycles) == ({"total": sum(range(50_000)), "done": 1}, 50_000)
    assert source_board.run(sums, scalars={"n": 50_000}, cycles=10).scalars["total"] == sum(range(10))
    with pytest.raises(dfe.InputError, match="until or cycles"):
        source_board.run(sums)
    with dfe.Manager(1) as manager:
        assert manager.submit(sums, scalars={"n": 5}, until="done").result().scalars["total"] == 10


@pytest.mark.parametrize("stall", [0, 0.5])
def test_results_cover_exactly_the_count(source_board, stall):
    assert source_board.run(kernel("tally"), count=1000, stall=stall).scalars == {"total": 1000}


def test_until_catches_a_pulse_and_the_results_of_its_cycle(source_board):
    result = source_board.run(kernel("rounds"), until="done")
    assert (result.scalars["round"], result.cycles) == (1, 4999)
    assert source_board.run(kernel("rounds"), until="late").cycles == 1 << 17


@pytest.mark.parametrize(
    ("options", "message"),
    [({"until": "total"}, "has 64 bits"), ({"until": "dne"}, "mean 'done'"), ({"cycles": 0}, "from 1")],
)
def test_an_end_that_cannot_be_is_refused(options, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.run(kernel("mc_regs"), **options)


def test_a_result_that_never_rises_is_an_error(odd_board, short_limit):
    with pytest.raises(dfe.RunError, match="its state is still changing"):
        odd_board.run(kernel("restless_filter"), [1], until="lamp")
    with pytest.raises(dfe.RunError, match="never raised lamp: nothing has moved for 9,000"):
        odd_board.run(kernel("restless_filter"), [1], until="lamp", idle=9000)


@pytest.mark.parametrize("stall", [0, 0.3])
def test_state_that_cannot_move_an_output_holds_no_run_up(odd_board, short_limit, stall):
    odd = list(range(1, 100, 2))
    result = odd_board.run(kernel("restless_filter"), odd, stall=stall)
    assert (result.data.tolist(), result.ended) == (odd, "idle")


def test_a_counter_is_read_as_of_the_runs_last_cycle(odd_board):
    alone = odd_board.run(kernel("restless_filter"), [1, 3, 5])
    odd_board.submit(kernel("alarm"), [1], scalars={"at": 400_000})
    assert odd_board.run(kernel("restless_filter"), [1, 3, 5]).scalars == alone.scalars
    assert alone.scalars["ticks"] == 16 + alone.cycles


@pytest.mark.parametrize("options", [{}, {"stall": (0, 0.5)}])
def test_results_that_never_rest_do_not_lengthen_a_run(short_limit, options):
    result = dfe.run(kernel("stopwatch"), [6050], **options)
    assert result.cycles == 6051
    assert result.scalars == {"total": 6050, "hundreds": 60, "wide": 6068, "first": 6068}


def test_with_idle_they_are_read_as_on_a_board_that_cannot_see_the_kernel_settle():
    """The kernel has 16 cycles before its beat, and then the silence."""
    result = dfe.run(kernel("stopwatch"), [6050], idle=100_000)
    assert result.scalars == {"total": 6050, "hundreds": 1000, "wide": 100_015, "first": 100_015}
    assert result.cycles == 100 * 1000 - 16


def test_until_warns_if_its_result_rises_again():
    with dfe.Board() as board:
        assert board.run(kernel("queued_sum"), [100, 200]).scalars["total"] == 300
        assert not board.run(kernel("queued_sum"), [100], until="done").warnings
        with pytest.warns(dfe.RunWarning, match="done rose again"):
            board.run(kernel("queued_sum"), [100, 200], until="done")


def test_a_timer_is_waited_for_only_while_something_listens_to_it(odd_board, short_limit):
    assert odd_board.run(kernel("alarm"), [9], scalars={"at": 200_000}).data.tolist() == [9]


def test_state_that_repeats_is_told_from_state_that_creeps(odd_board, short_limit):
    assert odd_board.run(kernel("slow_line"), [9]).data.tolist() == [9]


@pytest.mark.parametrize("start", [60_000 << 16, 1 << 20])
def test_results_that_converge_are_waited_for(odd_board, short_limit, start):
    decayed, steps = start, 0
    while decayed >> 12:
        decayed, steps = decayed - (decayed >> 12), steps + 1
    result = odd_board.run(kernel("converging"), np.array([start], np.uint32))
    assert (result.scalars["climbed"], result.scalars["decayed"]) == (start >> 16, decayed)
    assert result.cycles == 1 + max(steps, start >> 16)


def test_an_end_that_cannot_be_told_is_an_error_that_names_the_cures(source_board, short_limit):
    with pytest.raises(dfe.RunError, match=r"300,000 cycles(.|\n)*count, until, cycles or idle"):
        source_board.run(kernel("millennium"), [1, 2])
    assert source_board.run(kernel("millennium"), [1, 2], idle=100).data.tolist() == [1, 2]


def test_a_terminal_shows_a_long_wait(board, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr("dfe.runtime.progress._AFTER_CYCLES", 50_000)
    board.run(kernel("sum_regs"), [200_000])
    assert "Waiting for sum_regs" in terminal.getvalue()
    assert terminal.getvalue().endswith("\r\033[K")


def test_a_board_that_shows_no_state_counts_pulses_unless_they_never_end(unobserved, tmp_path):
    (path := tmp_path / "ticking.v").write_text("""
        module ticking (input clk, rst, s_valid, s_last, input [7:0] s_data,
                        output m_valid, m_last, output [7:0] m_data, output reg tick, error);
          reg [9:0] age;
          reg [39:0] was_odd;
          assign {m_valid, m_last, m_data} = {s_valid, s_last, s_data};
          always @(posedge clk) begin
            {age, was_odd} <= rst ? 50'd0 : {age + 10'd1, was_odd[38:0], s_valid && s_data[0]};
            {tick, error} <= {age == 999, was_odd[39]};
          end
        endmodule""")
    with pytest.warns(dfe.RunWarning):
        result = dfe.run(path, [1, 2, 3, 5])
    assert result.pulses == {"error": 3}
    assert [text.split()[:3] for text in result.warnings] == [
        ["tick", "went", "on"],
        ["error", "was", "high"],
    ]


def test_a_board_that_shows_no_state_refuses_results_that_count_on_after_the_frames(unobserved):
    timer = dfe.Kernel(KERNELS / "gapless.sv", top="slow_timer")
    x = [1] * 250

    def in_a_stream(**options):
        with board.stream(timer, **options) as stream:
            stream.write(x)
            return stream.finish()

    with dfe.Board() as board, dfe.Ring("emu", size=1, collective=None) as ring:
        in_a_ring = partial(ring.pipeline, [timer], x)
        for run in (partial(board.run, timer, x), in_a_stream, in_a_ring, partial(in_a_ring, idle=5000)):
            assert run(scalars={"most": 40}).data.tolist() == x
            with pytest.raises(dfe.RunError, match="still changing a result"):
                run(scalars={"most": 1 << 30})
        assert board.run(timer, x, scalars={"most": 40}).scalars == {"hundreds": 40}
        assert board.run(timer, x, scalars={"most": 1 << 30}, count=250).scalars == {"hundreds": 2}


def test_a_board_that_shows_no_state_waits_through_the_whole_limit(unobserved, short_limit):
    with dfe.Board() as board:
        board.load(kernel("slow_answer"), kernel("sum_regs"), kernel("two_frames"))
        assert board.run(kernel("slow_answer"), [7]).data.tolist() == [7]
        assert board._connection.cycles > LIMIT_CYCLES
        assert board.run(kernel("sum_regs"), [100_000]).scalars["total"] == 100_000
        assert board.run(kernel("sum_regs"), [1000], until="done").cycles == 1001
        assert len(board.run(kernel("two_frames"), [7], scalars={"pause": 50_000}).frames()) == 2
        with pytest.raises(dfe.RunError, match="short of its count"):
            board.run(kernel("slow_answer"), [7], count=2)
        with pytest.raises(dfe.RunError, match="still changing"):
            board.run(kernel("sum_regs"), [10 * LIMIT_CYCLES])
