"""Wishbone slaves with no `stall`: each access is made once, or the run is refused."""

import pytest

import dfe
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow


def taker(style, delay=1, mode=None):
    return dfe.Kernel(
        KERNELS / "wishbone_modes.sv",
        parameters={"STYLE": style, "DELAY": delay},
        ports={"wishbone": mode} if mode else None,
    )


@pytest.mark.parametrize(
    ("style", "delay", "mode"),
    [
        ("delayed", 1, "pipelined"),
        ("delayed", 7, "pipelined"),
        ("with_ack", 1, "classic"),
        ("before_ack", 1, "classic"),
        ("restarting", 3, None),
        ("four_phase", 3, None),
    ],
)
def test_the_logic_tells_the_mode_only_where_it_is_plain(style, delay, mode):
    assert taker(style, delay).interface.bus.wishbone_mode == mode


@pytest.mark.parametrize(
    ("logic", "condition"),
    [
        ("always @(posedge clk) seen <= !go;", "go && !seen"),
        ("always @(posedge clk) begin if (go) seen <= 1; if (ack) seen <= 0; end", "go && seen"),
        ("always @(posedge clk) seen <= go && !seen;", "go && seen"),
        ("always @(posedge clk) seen <= {seen[0], go};", "go && seen[0]"),
        ("always @(posedge clk) if (go) seen <= seen + 1; else seen <= 0;", "seen == 2"),
        ("always @(posedge clk) if (go && seen < 2) seen <= seen + 1;", "seen == 2"),
        ("always @(posedge clk) case (1'b1) ack: seen <= go; endcase", "seen"),
        ("always @(posedge clk) begin early = go; seen <= early && ack; end", "seen"),
        ("function answered(input x); answered = x && ack; endfunction", "answered(go)"),
        ("task see; seen <= 1; endtask always @(posedge clk) if (go && ack) see;", "seen"),
        ("always @(posedge clk) if (go && !ack) seen <= 1;", "ack"),
    ],
)
def test_no_mode_is_assumed_for_a_slave_that_may_compare_stb_with_its_past(tmp_path, logic, condition):
    (source := tmp_path / "slave.sv").write_text(
        f"""module slave(input clk, cyc, stb, we, input [7:0] dat_i, output reg ack, output reg [7:0] sum);
          reg [1:0] seen; reg early; wire go = cyc && stb;
          {logic}
          always @(posedge clk) begin ack <= go; if ({condition}) sum <= sum + dat_i; end
        endmodule"""
    )
    assert dfe.Kernel(source).interface.bus.wishbone_mode is None


def test_each_access_is_made_once():
    kernels = [taker("delayed"), taker("delayed", 7), taker("restarting", 9, "pipelined"), taker("tied")]
    kernels += [
        taker("with_ack"),
        taker("before_ack"),
        taker("four_phase", 1),
        taker("four_phase", 0, "classic"),
    ]
    with dfe.Board() as board:
        for some in (kernels[:4], kernels[4:]):
            board.load(*some)
            for kernel in some:
                with board.stream(kernel, registers=[(0, 10), (0, 100)]) as stream:
                    assert [stream.registers[0] for _ in range(3)] == [110, 111, 112], kernel.spec.parameters


def test_a_second_answer_is_refused_however_late():
    kernels = [taker("restarting", 1), taker("restarting", 40), taker("four_phase", 0)]
    with dfe.Board() as board:
        board.load(*kernels)
        for kernel in kernels:
            with pytest.raises(dfe.RunError, match=r"(?s)the write to address 0x0 twice.*pipelined"):
                board.run(kernel, registers={0: 1}, cycles=1000)
            with pytest.raises(dfe.RunError, match="the read of address 0x0 twice"):
                board.run(kernel, read=[0], cycles=1)


def test_a_mode_must_be_one_of_a_wishbone_slave():
    with pytest.raises(dfe.KernelError, match='must be "classic" or "pipelined"'):
        taker("tied", mode="fast")
    with pytest.raises(dfe.KernelError, match="has no Wishbone slave"):
        dfe.Kernel(KERNELS / "buses.sv", top="apb", ports={"wishbone": "classic"})
