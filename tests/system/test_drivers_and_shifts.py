"""Verilog that the emulator's compiler would get wrong in silence."""

import pytest

import dfe

pytestmark = pytest.mark.slow

HEADER = "module k(input s_valid, input [7:0] s_data, output m_valid, output [7:0] m_data);\n"
PARTS = """module invert(input [7:0] a, output [7:0] y); assign y = ~a; endmodule
module unfinished(output [7:0] y, output z); assign z = 0; endmodule
module stub #(N = 1) (input [7:0] a, output [7:0] y); endmodule
module shift #(W = 8, N = 1) (input [7:0] a, output [7:0] y);
  wire signed [W-1:0] x = $signed(a); wire signed [W-1:0] z = x >>> N; assign y = z; endmodule"""


@pytest.fixture
def run(tmp_path):
    def with_body(body):
        (tmp_path / "k.v").write_text(f"{HEADER}assign m_valid = s_valid;\n{body}\nendmodule\n{PARTS}")
        return dfe.run(tmp_path / "k.v", [3, 200], top="k").data.tolist()

    return with_body


@pytest.mark.parametrize(
    "body",
    [
        "assign m_data = s_data;\nassign m_data = ~s_data;",
        "assign m_data = s_data;\ninvert u(s_data, m_data);",
        "assign m_data[7:3] = s_data[7:3];\nassign m_data[0+:4] = 0;",
        "wire [7:0] x = s_data; assign m_data = x;\nassign x[2] = 1;",
    ],
)
def test_a_wire_with_two_drivers_is_refused(run, body):
    with pytest.raises(dfe.KernelError, match=r"k\.v:4: \w+ is driven here and at .*k\.v:3"):
        run(body)


@pytest.mark.parametrize(
    "body",
    [
        "assign m_data = s_data; assign m_data = s_data;",
        "assign m_data[7-:4] = s_data[7:4]; assign {m_data[3:1], m_data[0]} = s_data[3:0];",
        "assign m_data = s_data; unfinished u(m_data, );",
        "assign m_data = s_data; wire [7:0] spare; stub u(s_data, spare), v(s_data, );",
        "assign m_data = s_data[0] ? 3 : 8'bz; assign m_data = s_data[0] ? 8'bz : 200;",
    ],
)
def test_drivers_that_cannot_clash_are_taken(run, body):
    assert run(body) == [3, 200]


@pytest.mark.parametrize(
    "body", ["stub u(s_data, m_data);", "wire [7:0] x; stub u(s_data, x); assign m_data = x;"]
)
def test_an_empty_module_whose_output_is_used_is_refused(run, body):
    with pytest.raises(dfe.KernelError, match=r"k\.v:7: module stub is an empty stub"):
        run(body)


def test_a_shift_beyond_the_word_keeps_the_sign(run):
    sizes = ((8, 32), (40, 64), (100, 300), (8, 7))
    instances = "".join(f"shift #({w}, {n}) u{i}(s_data, y[{i}]);" for i, (w, n) in enumerate(sizes))
    assert run(f"wire [7:0] y [4]; {instances} assign m_data = y[0] & y[1] & y[2] & y[3];") == [0, 255]
