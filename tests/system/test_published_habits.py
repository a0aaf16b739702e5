"""Ports as published cores write them."""

import numpy as np
import pytest

import dfe

pytestmark = pytest.mark.slow


@pytest.fixture
def core(tmp_path):
    def written(ports, body):
        (tmp_path / "k.sv").write_text(f"module k(input clk, rst, {ports});\n{body}\nendmodule\n")
        return tmp_path / "k.sv"

    return written


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_a_scalar_that_is_not_set_has_its_ports_default(core, board):
    path = core(
        "input s_valid, input [7:0] s_data, output m_valid, output [7:0] m_data, "
        "input signed [7:0] bias = -3, input en = 0",
        "assign m_valid = s_valid, m_data = en ? 0 : s_data + bias;",
    )
    assert dfe.run(path, [5], board=board).data.tolist() == [2]
    assert dfe.run(path, [5], scalars={"bias": 1}, board=board).data.tolist() == [6]


def test_a_field_that_scalars_sets_is_a_scalar(core):
    path = core(
        "input valid_i, input [7:0] value_i, input [1:0] shift_i, output valid_o, output [7:0] value_o",
        "assign valid_o = valid_i, value_o = value_i << shift_i;",
    )
    assert dfe.run(path, [(1, 1), (2, 3)]).data.tolist() == [2, 16]
    assert dfe.run(path, [1, 2], scalars={"shift_i": 2}).data.tolist() == [4, 8]


def test_an_empty_beside_an_almost_empty_is_no_data(core):
    path = core(
        "input s_valid, input [7:0] s_data, output m_valid, m_empty, m_almost_empty, output [7:0] m_data",
        "assign m_valid = s_valid, m_data = s_data, m_empty = !s_valid, m_almost_empty = 1;",
    )
    assert dfe.run(path, [1, 2]).data.tolist() == [1, 2]


def test_vl_is_a_valid_beside_en(core):
    path = core(
        "input DI_EN, input [7:0] DI_RE, output logic DO_VL, output logic [7:0] DO_RE",
        "always_ff @(posedge clk) {DO_VL, DO_RE} <= {DI_EN, ~DI_RE};",
    )
    assert dfe.run(path, np.uint8([1, 2]), stall=0.5).data.tolist() == [254, 253]


@pytest.mark.parametrize(
    ("logic", "result"),
    [
        ("next = y; if (ce) next = x;", [1, 2]),
        ("next = ce ? x : y;", [1, 2]),
        ("next = y; if (ce) next = x + y;", [1, 3]),
        ("next = x; if (ce) next = y;", None),
        ("next = y; if (ce) next = x; if (x == 3) next = y;", None),
    ],
)
def test_a_register_whose_next_value_is_apart_is_followed(core, logic, result):
    path = core(
        "input ce, input [7:0] x, output logic [7:0] y",
        f"logic [7:0] next; always_comb begin {logic} end always_ff @(posedge clk) y <= next;",
    )
    if result:
        assert dfe.run(path, [1, 2], stall=0.5).data.tolist() == result
    else:
        with pytest.raises(dfe.KernelError, match="no stream found"):
            dfe.run(path, [1, 2])


WISHBONE = (
    "input wb_cyc, wb_we, wb_addr, input [31:0] wb_wdata, output logic [31:0] wb_rdata, output logic wb_ack"
)
ADDER = """logic [31:0] sums [2] = '{0, 0};
  always_ff @(posedge clk) begin
    wb_ack <= wb_cyc && !wb_ack;
    wb_rdata <= sums[wb_addr];
    if (wb_cyc && wb_we && !wb_ack) sums[wb_addr] <= sums[wb_addr] + wb_wdata;
  end"""


def test_a_wishbone_slave_may_have_cyc_for_its_strobe(core):
    result = dfe.run(core(WISHBONE, ADDER), registers=[(0, 2), (1, 7), (0, 3)], read=[0, 1])
    assert result.registers == {0: 5, 1: 7}
    with pytest.raises(dfe.KernelError, match="wb_wmsk may or may not be the byte strobes"):
        dfe.Kernel(core(f"{WISHBONE}, input [3:0] wb_wmsk", ADDER))


def test_a_count_of_drops_gives_no_warning_and_an_error_that_stays_does(core):
    path = core(
        "input s_valid, input [7:0] s_data, output reg [7:0] dropped, error",
        "always @(posedge clk) {dropped, error} <= rst ? 0 : s_valid ? {2{s_data}} : {dropped, error};",
    )
    with pytest.warns(dfe.RunWarning):
        assert [text.split()[0] for text in dfe.run(path, [0, 3]).warnings] == ["error"]


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_a_pulse_on_an_inverted_or_wide_error_gives_a_warning(core, board):
    path = core(
        "input s_valid, input [7:0] s_data, output m_valid, output [7:0] m_data, "
        "output err_n, nfault, output [1:0] error, bad_n, output [39:0] n_drop",
        "assign m_valid = s_valid, m_data = s_data; wire hit = s_valid && s_data == 2;\n"
        "assign err_n = !hit, nfault = !hit, error = {hit, 1'b0}, "
        "bad_n = {1'b1, !hit}, n_drop = {hit, 39'd0};",
    )
    assert dfe.run(path, [1, 3], board=board).warnings == []
    with pytest.warns(dfe.RunWarning):
        result = dfe.run(path, [1, 2, 2, 3], board=board)
    assert result.scalars == {"err_n": 1, "nfault": 1, "error": 0, "bad_n": 3, "n_drop": 0}
    assert result.pulses == dict.fromkeys(result.scalars, 2)
    levels = ["low", "low", "not 0", "not all ones", "not 0"]
    assert result.warnings == [
        f"{name} was {level} in 2 cycles" for name, level in zip(result.scalars, levels, strict=True)
    ]
