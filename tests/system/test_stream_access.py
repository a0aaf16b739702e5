"""An open stream's inputs by name, its scalars and registers, and streams on leased boards."""

import numpy as np
import pytest

import dfe
from tests.support.daemons import Served
from tests.system.conftest import KERNELS
from tests.system.test_registers import BAD, COUNTDOWN, CYCLES, GAIN, HASH, SUM, X, kernel

WEIGHTED, RAMP, WORKER, LATE_WRITER = (
    dfe.Kernel(KERNELS / "live.sv", top=top) for top in ("weighted", "ramp", "worker", "late_writer")
)


@pytest.fixture(scope="module")
def board():
    with dfe.Board() as board:
        board.load(WEIGHTED, kernel("lite"), kernel("apb"), kernel("pipelined"))
        yield board


@pytest.fixture(scope="module")
def other_board():
    with dfe.Board() as board:
        board.load(RAMP, kernel("product"), kernel("scaled_sum"), kernel("slow", DELAY=10_000))
        yield board


def test_inputs_go_by_name_in_the_order_of_the_writes(board):
    x = X.astype(np.int16)
    with board.stream(WEIGHTED, scalars={"shift": 0}) as stream:
        stream.write(w=np.array([1, 2, 3], np.uint16))
        stream.write(x=x)
        stream.write(w=np.array([4], np.uint16))
        stream.write(x=x)
        data = stream.read(16)
        assert (data.tolist(), data.dtype) == ([*(6 * x), *(10 * x)], np.int16)
        with pytest.raises(dfe.InputError, match="unknown input stream"):
            stream.write(y=x)
        with pytest.raises(dfe.InputError, match="not both"):
            stream.write(x, w=x)


def test_a_scalar_acts_between_two_writes_and_a_result_covers_all_before_it(board):
    with board.stream(WEIGHTED, scalars={"shift": 0}) as stream:
        stream.write(w=[16])
        stream.write(x=X)
        stream.scalars["shift"] = 4
        assert (stream.scalars["shift"], stream.scalars["total"]) == (4, 16 * X.sum())
        stream.write(x=X)
        assert stream.scalars["total"] == 17 * X.sum()
        result = stream.finish()
    assert (result.data.tolist(), result.scalars["total"]) == ([*(16 * X), *X], 17 * X.sum())


def test_a_bad_scalar_is_refused_and_leaves_the_stream_open(board):
    with board.stream(WEIGHTED, scalars={"shift": 1}) as stream:
        for name, value, problem in [
            ("total", 1, "only be read"),
            ("shift", 99, "does not fit"),
            ("shove", 1, "unknown scalar"),
        ]:
            with pytest.raises(dfe.InputError, match=problem):
                stream.scalars[name] = value
        with pytest.raises(dfe.InputError, match="has none"):
            stream.registers[0]
        assert stream.scalars.get("shove") is None
        assert dict(stream.scalars) == {"shift": 1, "total": 0}


def test_registers_are_used_between_writes(board):
    with board.stream(kernel("lite"), registers={4 * GAIN: 2}, read=[4 * SUM]) as stream:
        stream.write(X)
        stream.registers[4 * GAIN] = 7
        stream.write(X)
        assert stream.read(12).tolist() == [*(2 * X), *(7 * X[:4])]
        assert stream.registers[4 * SUM] == 2 * X.sum()
        result = stream.finish()
    assert (result.data.tolist(), result.registers[4 * SUM]) == ((7 * X[4:]).tolist(), 2 * X.sum())


def test_each_access_is_in_the_same_cycle_over_a_uart(board):
    def outcome(board):
        with board.stream(kernel("lite"), idle=5000, read=[4 * CYCLES]) as stream:
            stream.write(X)
            first = stream.registers[4 * CYCLES]
            stream.write(X)
            data = stream.read(12).tolist()
            second = stream.registers.wait(4 * CYCLES, mask=1 << 15)
            result = stream.finish()
        return first, data, second, result.registers, result.cycles

    with dfe.Board("emu:ulx3s-25f") as far:
        assert outcome(far) == outcome(board)


def test_a_wait_ends_when_the_bits_are_set_or_clear(board):
    with board.stream(kernel("apb")) as stream:
        stream.registers[4 * COUNTDOWN] = 100_000
        assert stream.scalars["irq"] == 0
        assert stream.registers.wait(4 * COUNTDOWN, clear=True) == 0
        assert stream.scalars["irq"] == 1
        assert stream.registers.wait(4 * CYCLES, mask=1 << 18) - (1 << 18) in range(8)


def test_a_wait_that_is_never_met_names_its_address(board):
    with (
        board.stream(kernel("apb"), timeout=0.01) as stream,
        pytest.raises(dfe.RunError, match="0x2 at address 0x10"),
    ):
        stream.registers.wait(4 * HASH, mask=2)


def test_a_bus_error_ends_the_stream(board):
    with board.stream(kernel("lite")) as stream:
        for _ in range(2):
            with pytest.raises(dfe.RunError, match="address 0x18 with SLVERR"):
                stream.registers[4 * BAD] = 1


def test_a_source_goes_no_further_than_it_is_read_but_for_its_accesses(board):
    with board.stream(kernel("pipelined"), registers={GAIN: 1}) as stream:
        assert stream.read(1000).tolist() == list(range(1000))
        stream.registers[GAIN] = 1000
        steps = np.diff(stream.read(20)).tolist()
        assert steps == sorted(steps)
        assert (set(steps), steps[5]) == ({1, 1000}, 1000)


def test_a_source_takes_a_scalar_at_the_beat_that_was_last_read(other_board):
    with other_board.stream(RAMP, scalars={"step": 1}, count=110) as stream:
        assert stream.read(100).tolist() == list(range(100))
        assert stream.scalars["given"] == 100
        stream.scalars["step"] = 10
        assert stream.finish().data.tolist() == list(range(100, 200, 10))


def test_a_register_waits_for_a_slow_kernel_to_take_its_input(other_board):
    with other_board.stream(kernel("slow", DELAY=10_000)) as stream:
        stream.write(X)
        assert stream.registers[4 * SUM] == X.sum()


@pytest.fixture(scope="module")
def slow_board():
    with dfe.Board() as board:
        board.load(WORKER, LATE_WRITER)
        yield board


READS = {"scalar": lambda stream: stream.scalars["total"], "register": lambda stream: stream.registers[0]}


@pytest.mark.parametrize("how", READS)
@pytest.mark.parametrize("stall", [0, 0.5])
def test_a_value_is_read_after_the_work_on_earlier_input_or_refused(slow_board, how, stall):
    read, long = READS[how], 1_500_000
    to_register = {"scalars": {"to_register": how == "register"}, "stall": stall}
    with slow_board.stream(WORKER, **to_register) as stream:
        stream.write([600_000])
        assert read(stream) == 600_000
        stream.write([long])
        with pytest.raises(dfe.RunError, match=r"(?s)still be at work.*idle=N"):
            read(stream)
    with slow_board.stream(WORKER, idle=long + 1, **to_register) as stream:
        stream.write([long])
        assert read(stream) == long


@pytest.mark.parametrize("work", [100, 9000, 100_000])
def test_a_kernel_with_a_bus_and_no_output_keeps_its_late_writes(slow_board, work):
    options = {"scalars": {"work": work}, "buffers": {"a": np.zeros(4, np.uint32)}}
    with slow_board.stream(LATE_WRITER, **options) as stream:
        stream.write([1, 2])
        streamed = stream.finish()
    for result in (streamed, slow_board.run(LATE_WRITER, [1, 2], **options)):
        assert result.buffers["a"].tolist() == [0, work, work, 0]


def test_its_registers_and_buffers_are_not_used_while_it_works(slow_board):
    buffer = slow_board.buffer(np.zeros(4, np.uint32))
    for use in (lambda stream: stream.registers[0], lambda _: buffer.read(), lambda stream: stream.close()):
        with (
            pytest.raises(dfe.RunError, match="still be at work"),
            slow_board.stream(LATE_WRITER, scalars={"work": 1_200_000}, buffers={"a": buffer}) as stream,
        ):
            stream.write([1]), use(stream)


def test_a_scalar_waits_for_input_that_is_left_though_idle_is_too_short(slow_board):
    options = {"scalars": {"work": 6000}, "buffers": {"a": np.zeros(4, np.uint32)}, "idle": 5000}
    with slow_board.stream(LATE_WRITER, **options) as stream:
        stream.write([0, 1, 2])
        stream.scalars["work"] = 9
        stream.write([3])
        assert stream.finish().buffers["a"].tolist() == [6000, 6000, 6000, 9]


def test_a_board_that_shows_no_state_needs_idle_before_a_kernels_state_is_used(unobserved):
    options = {"scalars": {"work": 1_200_000}, "buffers": {"a": np.zeros(4, np.uint32)}}
    with dfe.Board() as board:
        with board.stream(LATE_WRITER, **options) as stream:
            stream.write([0])
            with pytest.raises(dfe.RunError, match=r"(?s)still be at work.*idle=N"):
                stream.registers[0]
        with board.stream(LATE_WRITER, idle=1_300_000, **options) as stream:
            stream.write([0])
            assert stream.registers[0] == 1


def test_a_wait_for_a_register_outlasts_the_grace(slow_board):
    with slow_board.stream(WORKER, scalars={"to_register": 1}) as stream:
        stream.write([3_000_000])
        assert stream.registers.wait(0) == 3_000_000


def test_the_scalars_of_a_control_block_are_used_by_name(other_board):
    with other_board.stream(kernel("scaled_sum"), scalars={"a": 1, "b": 8, "wide_i": 0}) as stream:
        with pytest.raises(dfe.RunError, match="has not finished a call"):
            stream.scalars["ap_return"]
        stream.write(X)
        stream.scalars["a"] = 5
        stream.write(2 * X)
        assert stream.scalars["ap_return"] == 2 * X.sum()
        assert stream.read(16).tolist() == [*X, *(10 * X)]


def test_a_kernel_that_runs_ahead_refuses_a_scalar():
    with (
        dfe.Board() as board,
        board.stream("montecarlo", scalars={"seed": 2}) as stream,
        pytest.raises(dfe.InputError, match="before that is read"),
    ):
        stream.scalars["seed"] = 1


def use_a_leased_stream(manager):
    with manager.stream(kernel("lite"), registers={0: 2}) as stream:
        stream.write(X)
        assert (stream.read(8).tolist(), stream.registers[4 * SUM]) == ((2 * X).tolist(), X.sum())
        with pytest.raises(TimeoutError):
            manager.stream(kernel("lite"), wait=0.1)
    return manager.submit(kernel("lite"), X, chunk=4, registers=[(0, 9), (0, 4)], read=[4 * SUM])


def test_a_managers_stream_holds_a_board_until_it_is_closed():
    with dfe.Manager(boards=1) as manager:
        assert use_a_leased_stream(manager).result().data.tolist() == (4 * X).tolist()


def test_a_daemon_lends_a_stream_and_stores_the_registers_of_a_job(tmp_path):
    with Served(tmp_path, "--boards", 1) as served:
        with served.connect() as client:
            job = use_a_leased_stream(client)
            job.result()
        served.restart()
        result = served.connect().job(job.id).result()
    assert (result.data.tolist(), result.registers[4 * SUM].tolist()) == ((4 * X).tolist(), [10, 26])
