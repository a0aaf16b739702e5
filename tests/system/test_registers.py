"""Register buses: `registers=` and `read=` on each bus, board and route."""

import functools
import json

import numpy as np
import pytest

import dfe
from dfe.cli import app
from dfe.manager.jobfile import read_jobs
from dfe.manager.pool import board_specs
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow

SOURCE = KERNELS / "buses.sv"
X = np.arange(1, 9, dtype=np.uint16)
GAIN, SUM, CYCLES, WRITES, HASH, COUNTDOWN, BAD, DEAD = range(8)
STEPS = {"lite": 4, "apb": 4, "classic": 1, "pipelined": 1}
"""From one register's address to the next."""
SUMMING = """module summing(input clk, rst, psel, penable, pwrite, input [3:0] paddr, input [31:0] pwdata,
  output reg [31:0] prdata);
  reg [31:0] left, total, cycles;
  always @(posedge clk) begin
    cycles <= cycles + 1;
    if (left != 0) {left, total} <= {left - 32'd1, total + 32'd2};
    if (psel && penable && pwrite) left <= pwdata;
    if (psel && !penable) prdata <= paddr == 4 ? total : cycles;
    if (rst) {left, total, cycles} <= 0;
  end
endmodule
"""
TWO_FACED = """module odd(input clk, psel, penable, input [1:0] paddr, output [7:0] prdata, output pslverr);
  assign pslverr = paddr == 3;
`ifdef SYNTHESIS
  assign prdata = 2;
`else
  assign prdata = 1;
`endif
endmodule
"""


@functools.cache
def kernel(top, **parameters):
    source = KERNELS / "control_block.sv" if top in ("product", "scaled_sum") else SOURCE
    return dfe.Kernel(source, top=top, parameters=parameters)


@pytest.fixture(scope="module")
def board():
    with dfe.Board() as board:
        board.load(*map(kernel, STEPS))
        yield board


@pytest.fixture(scope="module")
def other_board():
    with dfe.Board() as board:
        board.load(
            kernel("product"), kernel("scaled_sum"), kernel("lite", W=64), kernel("slow", DELAY=1 << 21)
        )
        yield board


def run(board, top, writes=(), reads=(), **options):
    """With registers by their index, and with what each kernel needs to end."""
    inputs = [X] if top in ("lite", "classic") else []
    options = ({"count": 0} if top == "pipelined" else {}) | options
    step = STEPS[top]
    registers, read = [(step * index, value) for index, value in writes], [step * index for index in reads]
    return board.run(kernel(top), *inputs, registers=registers, read=read, **options)


def test_an_unused_bus_is_idle(board):
    result = board.run(kernel("lite"), X)
    assert (result.data.tolist(), result.cycles, result.registers) == ((3 * X).tolist(), 8, {})


def test_writes_come_before_the_input_and_reads_after_it(board):
    result = board.run(kernel("lite"), X, registers={0: 5}, read=[4, 0])
    assert (result.data.tolist(), result.cycles) == ((5 * X).tolist(), 8)
    assert result.registers == {4: X.sum(), 0: 5}


@pytest.mark.parametrize("top", STEPS)
def test_each_write_is_made_once_and_in_order(board, rng, top):
    modulus = 1 << (8 if top == "classic" else 32)
    values = rng.integers(modulus, size=1100).tolist()
    result = run(board, top, [(HASH, value) for value in values], [HASH, WRITES])
    expected = functools.reduce(lambda hash, value: (33 * hash + value) % modulus, values, 0)
    assert list(result.registers.values()) == [expected, len(values) % modulus]


@pytest.mark.parametrize("top", STEPS)
@pytest.mark.parametrize("is_write", [True, False])
@pytest.mark.parametrize(
    ("index", "problem"), [(BAD, "answered {} with .*ERR"), (DEAD, "did not complete {} in")]
)
def test_a_failed_access_names_its_address_and_leaves_the_slot_usable(board, top, is_write, index, problem):
    access = f"the {'write to' if is_write else 'read of'} address {STEPS[top] * index:#x}"
    with pytest.raises(dfe.RunError, match=problem.format(access)):
        run(board, top, [(HASH, 1)] * 300 + [(index, 1)] * is_write + [(HASH, 1)] * 300, [GAIN, index, SUM])
    assert run(board, top, reads=[GAIN]).registers == {0: 3}


def test_a_slave_that_never_answers_holds_up_no_neighbour(board):
    stuck = board.submit(kernel("apb"), registers=[(4 * DEAD, 1)] * 1000)
    neighbour = board.run(kernel("lite"), X, registers={0: 2})
    assert neighbour.data.tolist() == (2 * X).tolist()
    assert neighbour.seconds * 60e6 < 1 << 18, "it waited for the other slot's timeout"
    with pytest.raises(dfe.RunError, match="did not complete"):
        stuck.result()


def test_a_count_leaves_the_registers_as_of_that_beat(board):
    assert run(board, "lite", reads=[SUM], count=3).registers == {4: 6}
    result = run(board, "pipelined", [(GAIN, 10)], [SUM], count=100)
    assert (result.data.tolist(), result.registers) == (
        list(range(0, 1000, 10)),
        {1: sum(range(0, 1000, 10))},
    )


def test_an_input_without_valid_is_zero_during_the_writes_and_the_reads():
    gapless = dfe.Kernel(
        SOURCE, top="gapless", ports={"a": {"data": ["x"]}, "b": {"data": ["y"], "latency": 1}}
    )
    x = np.arange(1, 1000, dtype=np.uint16)
    with dfe.Board() as board:
        result = board.run(gapless, x, registers={0: 5}, read=[4], count=10)
        # The latency lets one more beat in.
        assert (result.data.tolist(), result.registers) == ((5 * x[:10]).tolist(), {4: x[:11].sum()})
        with board.stream(gapless) as stream:
            stream.write(x)
            assert stream.registers[4] == x.sum()
            assert stream.read(len(x)).tolist() == (3 * x).tolist()
            with pytest.raises(dfe.InputError, match="has no valid"):
                stream.write(x)


def test_cycles_are_counted_from_the_last_write(board):
    few, many = (
        run(board, "apb", [(HASH, 1)] * n + [(COUNTDOWN, 500)], [COUNTDOWN], cycles=100) for n in (0, 50)
    )
    assert few.registers == many.registers
    assert 395 < few.registers[4 * COUNTDOWN] < 405


def test_until_ends_a_kernel_that_has_no_stream(board):
    result = run(board, "apb", [(COUNTDOWN, 5000)], [COUNTDOWN, CYCLES], until="irq")
    assert (result.ended, result.registers[4 * COUNTDOWN]) == ("until", 0)
    assert 5000 < result.cycles < 5010
    assert result.registers[4 * CYCLES] < 5200


def test_a_wide_bus_carries_all_its_bits_and_a_negative_value(other_board):
    result = other_board.run(kernel("lite", W=64), X, registers={0: -2, 16: 1 << 60}, read=[0, 16])
    assert result.registers == {0: (1 << 64) - 2, 16: 1 << 60}


def test_registers_are_not_read_in_silence_while_the_kernel_is_at_work(other_board):
    result = other_board.run(kernel("slow", DELAY=1 << 21), X[:2], read=[4])
    assert (result.data.tolist(), result.registers) == ([1, 2], {4: 3})


ENDINGS = [{}, {"count": 5}, {"cycles": 6}, {"idle": 5000}]


def test_a_register_that_counts_cycles_is_the_same_over_a_uart(board):
    def outcomes(board):
        writes = [(HASH, n) for n in range(100)]
        results = [run(board, "lite", writes, [HASH, CYCLES], **end) for end in ENDINGS]
        return [(result.data.tolist(), result.cycles, result.registers) for result in results]

    with dfe.Board("emu:ulx3s-25f") as far, pytest.warns(dfe.RunWarning, match="not taken all"):
        assert outcomes(far) == outcomes(board)


def test_a_board_that_shows_no_state_reads_in_the_same_cycle_or_refuses(board, request, monkeypatch):
    def outcomes(board):
        results = [
            run(board, "lite", reads=[SUM]),
            run(board, "lite", reads=[CYCLES], count=8),
            run(board, "classic", reads=[SUM, GAIN]),
            run(board, "classic", reads=[SUM, CYCLES], idle=5000),
            run(board, "apb", [(COUNTDOWN, 500)], [CYCLES], until="irq"),
            run(board, "apb", [(COUNTDOWN, 500)], [COUNTDOWN, WRITES]),
        ]
        return [(result.cycles, result.ended, result.scalars, result.registers) for result in results]

    expected = outcomes(board)
    request.getfixturevalue("unobserved")
    monkeypatch.setattr("dfe.runtime.session.MAX_SILENCE_CYCLES", 3 << 20)
    with dfe.Board() as blind:
        blind.load(kernel("lite"), kernel("classic"), kernel("apb"), kernel("slow", DELAY=1 << 21))
        assert outcomes(blind) == expected
        with pytest.raises(dfe.RunError, match="still at work"):
            blind.run(kernel("slow", DELAY=1 << 21), [1], read=[4])
        with pytest.raises(dfe.RunError, match="register that changed after it was read"):
            run(blind, "classic", reads=[SUM, CYCLES])
        with pytest.raises(dfe.RunError, match="register that changed after it was read"):
            run(blind, "lite", [(COUNTDOWN, 1 << 21)], [COUNTDOWN])


def test_a_silent_wait_after_the_reads_is_no_flood(unobserved, monkeypatch):
    monkeypatch.setattr("dfe.runtime.session.MAX_SILENCE_CYCLES", 3 << 20)
    result = dfe.run(kernel("scaled_sum"), X, scalars={"a": 3, "b": 4, "wide_i": 0})
    assert (result.data.tolist(), result.scalars["ap_return"]) == ((3 * X).tolist(), X[4:].sum())


def test_a_change_after_the_time_of_the_reads_is_refused(board):
    with pytest.raises(dfe.RunError, match="still at work"):
        run(board, "apb", [(COUNTDOWN, 1 << 21)], [CYCLES])


def test_chunks_are_each_set_up_and_read():
    with dfe.Manager(boards=2) as manager:
        result = manager.submit(kernel("lite"), X, chunk=4, registers={0: 2}, read=[4]).result()
    assert (result.data.tolist(), result.registers[4].tolist()) == ((2 * X).tolist(), [10, 26])


def test_the_stages_of_a_ring_have_registers():
    with dfe.Ring(size=2, collective=None) as ring:
        first = ring.stage(0, kernel("lite"), X, registers={0: 2}, read=[4])
        last = ring.stage(1, kernel("lite"), first, registers={0: 5}, read=[4])
        result = ring.run(last)
        assert result.data.tolist() == (10 * X).tolist()
        assert [result[stage].registers for stage in (first, last)] == [{4: 36}, {4: 72}]
        with pytest.raises(dfe.InputError, match="the pipeline has 2"):
            ring.pipeline([kernel("lite"), kernel("lite")], X, registers={0: 2})


def test_the_tasks_of_a_graph_have_registers():
    graph = dfe.Graph()
    first = graph.task(kernel("lite"), X, registers={0: 2})
    last = graph.task(kernel("lite"), first, registers={0: 5}, read=[4])
    with dfe.Manager(boards=1) as manager:
        result = manager.submit(graph).result()[last]
    assert (result.data.tolist(), result.registers) == ((10 * X).tolist(), {4: 72})


@pytest.mark.parametrize("text", ["{ 0x10 = 1, 0 = 5 }", "[[0x10, 1], [0, 5]]"])
def test_a_job_file_takes_a_table_or_pairs(tmp_path, text):
    np.save(tmp_path / "x.npy", X)
    path = tmp_path / "jobs.toml"
    path.write_text(
        f'[[job]]\nkernel = "{SOURCE}"\ntop = "lite"\ninput = "x.npy"\nregisters = {text}\nread = [4]'
    )
    request = read_jobs(path, board_specs(1))[0].work.request
    assert request.options == {"registers": [[16, 1], [0, 5]], "read": [4]}


@pytest.mark.parametrize(
    ("top", "options", "problem"),
    [
        ("lite", {"registers": {32: 1}}, "address 0x20 does not fit the 5 bits"),
        ("lite", {"read": [0x4000_0000]}, "no base address"),
        ("classic", {"registers": {0: 256}}, "does not fit the bus's 8 bits"),
        ("classic", {"registers": {0: -129}}, "does not fit the bus's 8 bits"),
        ("lite", {"registers": {0: 1.5}}, "whole number"),
        ("lite", {"registers": {0: 1 << 100_000}}, "no bus has more"),
        ("lite", {"registers": {"gain": 1}}, "whole number"),
        ("lite", {"registers": [0, 1]}, "list of such pairs"),
        ("lite", {"registers": [(0, 1, 2)]}, "list of such pairs"),
        ("lite", {"read": [-4]}, "must be from 0"),
        ("lite", {"read": range(1 << 40)}, "at most 65,536"),
    ],
)
def test_an_access_that_the_bus_cannot_carry_is_refused(top, options, problem):
    with pytest.raises(dfe.InputError, match=problem):
        dfe.run(kernel(top), X, **options)


def test_the_command_writes_in_order_and_reports_the_registers(tmp_path, capsys):
    flags = ["--register", "0x10=1", "--register", "0x10=2", "--read", "0x10", "--top", "apb", "--json"]
    app(["run", str(SOURCE), *flags], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["registers"] == {"0x10": 35}


def check(capsys, tmp_path, source, *flags):
    app(["check", str(source), *flags, "--waves", str(tmp_path), "--vcd", "--json"], standalone_mode=False)
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("buses.sv", "--top lite --register 0=5 --read 4"),
        ("control_block.sv", "--top product"),
        ("start_port.sv", "--set a=5"),
    ],
)
def test_a_check_uses_the_bus_and_compares_it_with_the_netlist(tmp_path, capsys, source, flags):
    report = check(capsys, tmp_path, KERNELS / source, *flags.split())
    assert [finding for finding in report["findings"] if finding["kind"] != "lint"] == []
    assert report["runs"]["as synthesis reads it"] == "ok"


def test_a_check_finds_a_bus_error_and_a_register_that_synthesis_reads_otherwise(tmp_path, capsys):
    path = tmp_path / "odd.v"
    path.write_text(TWO_FACED)
    findings = check(capsys, tmp_path, path, "--read", "3")["findings"]
    assert [finding["kind"] for finding in findings] == ["bus", "netlist"]
    assert "address 0x3 with PSLVERR" in findings[0]["text"]
    assert "prdata is 2 in the netlist, and 1 in the emulator" in findings[1]["text"]


def test_the_netlist_has_the_bus_too():
    result = dfe.run(kernel("lite"), X, registers={0: 5}, read=[4], board="netlist")
    assert (result.data.tolist(), result.registers) == ((5 * X).tolist(), {4: X.sum()})


def test_a_chip_select_is_a_bus_only_if_it_is_read_within_a_cycle():
    result = dfe.run(kernel("selected"), registers={1: 11, 2: 22}, read=[2, 1, 4])
    assert result.registers == {2: 22, 1: 11, 4: 2}
    with pytest.raises(dfe.RunError, match="address 0x7 with an error"):
        dfe.run(kernel("selected"), read=[7])
    with pytest.raises(dfe.KernelError, match="read_data may not follow address within a cycle"):
        kernel("selected", LATE=1)


def test_a_kernel_without_a_bus_has_no_registers():
    with pytest.raises(dfe.InputError, match="loopback has none"):
        dfe.run("loopback", X, registers={0: 1})


def test_a_control_block_names_the_scalars_starts_the_kernel_and_ends_the_run(other_board):
    result = other_board.run(kernel("product"), scalars={"a": 1234, "b": 5000, "wide_i": (1 << 36) - 1})
    assert result.scalars == {"interrupt": 1, "ap_return": 1234 * 5000, "wide_o": 1 << 36}
    assert result.ended == "until"
    assert 5000 < result.cycles < 5010


@pytest.mark.parametrize("place", ["emu", "netlist"])
def test_a_start_that_is_a_port_waits_for_the_arguments_on_the_bus(place):
    with dfe.Board(place) as own:
        for a in (14, 5):
            assert own.run(KERNELS / "start_port.sv", scalars={"a": a}).scalars["ap_return"] == 3 * a
        result = own.run(KERNELS / "start_port.sv", scalars={"a": 0}, registers=[(0x10, 1), (0x10, 7)])
    assert result.scalars["ap_return"] == 21


def test_a_result_on_the_bus_whose_sign_matters_and_is_not_given_gets_a_warning(other_board):
    scalars = {"a": -3, "b": 2, "wide_i": 0}
    with pytest.warns(dfe.RunWarning, match="ap_return has its top bit set"):
        assert other_board.run(kernel("product"), scalars=scalars).scalars["ap_return"] == (1 << 32) - 6
    result = other_board.run(kernel("product"), scalars=scalars, formats={"ap_return": "int32"})
    assert (result.scalars["ap_return"], result.warnings) == (-6, [])


def test_a_control_block_is_called_again_for_as_long_as_it_has_input(other_board):
    result = other_board.run(kernel("scaled_sum"), X, scalars={"a": 3, "b": 4, "wide_i": 0})
    assert (result.data.tolist(), result.scalars["ap_return"]) == ((3 * X).tolist(), X[4:].sum())


def test_with_no_block_control_even_the_first_call_has_its_scalars(other_board):
    source = KERNELS / "no_block_control.v"
    for gain in (3, 5):
        assert other_board.run(source, X, scalars={"gain": gain}).data.tolist() == (gain * X).tolist()


def test_a_kernel_that_waits_for_its_scalars_passes_a_check_and_keeps_running_while_one_is_set():
    source = KERNELS / "no_block_control.v"
    with pytest.raises(SystemExit, match="0"):
        app.main(["check", str(source)])
    with dfe.Board() as board, board.stream(source, scalars={"gain": 2}) as stream:
        stream.write([1, 1])
        stream.scalars["gain"] = 7
        stream.write([1, 1, 1])
        assert stream.read(5).tolist() == [2, 2, 2, 2, 7]


def test_the_results_of_a_call_that_has_not_finished_are_refused(other_board):
    with pytest.raises(dfe.RunError, match="has not finished a call"):
        other_board.run(kernel("scaled_sum"), X, scalars={"a": 3, "b": 9, "wide_i": 0})


@pytest.mark.parametrize("is_observed", [True, False])
def test_work_that_shows_in_no_port_is_not_read_before_it_is_over(
    tmp_path, request, monkeypatch, is_observed
):
    if not is_observed:
        request.getfixturevalue("unobserved")
        monkeypatch.setattr("dfe.runtime.session.MAX_SILENCE_CYCLES", 3 << 20)
    (source := tmp_path / "summing.sv").write_text(SUMMING)
    with dfe.Board() as board:
        assert board.run(source, registers={0: 1000}, read=[4]).registers[4] == 2000
        with pytest.raises(dfe.RunError, match="still at work"):
            board.run(source, registers={0: 1_500_000}, read=[4])
        assert board.run(source, registers={0: 1_500_000}, read=[4], idle=1 << 21).registers[4] == 3_000_000
