"""Parameters that are types or text."""

import numpy as np
import pytest

import dfe
from dfe.checking.lint import lint
from dfe.errors import KernelError
from dfe.kernel import unseal

PORTS = "(input clk, input s_valid, input {0} s_data, output m_valid, output {0} m_data)"
TYPES = """package words;
  typedef enum logic [3:0] {A, B} tag_t;
  typedef struct packed { tag_t tag; logic signed [11:0] value; } word_t;
  typedef logic signed [7:0] sample_t;
endpackage
"""


@pytest.fixture
def kernel(tmp_path):
    def make(header, body, data="[7:0]", **parameters):
        text = f"typedef bit [1:0] pair_t; module k #({header}) {PORTS.format(data)};\n"
        text += f"assign m_valid = s_valid;\n{body}\nendmodule"
        (tmp_path / "k.sv").write_text(text)
        (tmp_path / "types.sv").write_text(TYPES)
        return dfe.Kernel(tmp_path / "k.sv", parameters=parameters)

    return make


@pytest.mark.parametrize(
    ("text", "width", "signed"),
    [
        ("logic signed [11:0]", 12, True),
        ("int unsigned", 32, False),
        ("shortint", 16, True),
        (np.int8(5), 5, False),
        ("24", 24, False),
        ("words::sample_t", 8, True),
        ("words::tag_t [2:0]", 12, False),
        ("words::word_t [1:0]", 32, False),
        ("words::sample_t [1:0]", 16, False),
    ],
)
def test_a_type_gives_a_port_its_width_and_sign(kernel, text, width, signed):
    port = kernel("type T = logic", "assign m_data = s_data;", "T", T=text).interface.inputs[0].fields[0].port
    assert (port.width, port.signed) == (width, signed)


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_a_struct_keeps_its_members_and_their_signs(kernel, board):
    body = "assign m_data = {s_data.tag, 12'(s_data.value >>> 1)} ^ MASK;"
    made = kernel("type T, T MASK = '0", body, "T", T="words::word_t", MASK=0x8000)
    x = np.uint16([0x1004, 0x2FFC])
    assert dfe.run(unseal(made.sealed), x, board=board).data.tolist() == [0x9002, 0xAFFE]
    assert [message for message in lint(made) if message.code == "ERROR"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("logic), .N(2", "takes a type"),
        ("logic x; typedef bit", "takes a type"),
        ("logic t; endmodule module m; typedef bit", "takes a type"),
        ('`include "k.sv"', "takes a type"),
        ("int //", "takes a type"),
        ("", "takes a type"),
        (0, "takes a type"),
        ("absent::t", "unknown class or package 'absent'"),
        ("logic [N:0]", "undeclared identifier 'N'"),
        ("pair_t", "must come from a package"),
        ("struct packed { bit a; }", "takes a type"),
        ("logic" + "[0:0]" * 1000, "over 4096 characters"),
    ],
)
def test_text_that_is_not_one_type_is_refused(kernel, text, message):
    with pytest.raises(KernelError, match=message):
        kernel("N = 1, type T = logic", "", T=text)


@pytest.mark.parametrize(
    "body",
    [
        'assign m_data = MODE == "invert" ? ~s_data : s_data;',
        'case (MODE) "invert": assign m_data = ~s_data; default: assign m_data = s_data; endcase',
        "reg [7:0] rom [1]; initial $readmemh(MODE, rom);",
        'inner #(.M(MODE)) u(); endmodule module inner #(M = "plain") ();',
    ],
)
@pytest.mark.parametrize("text", ["invert", "true", '16"), .X("'])
def test_a_parameter_without_a_default_is_text_if_it_is_used_so(kernel, body, text):
    assert kernel("parameter MODE", body, MODE=text).spec.parameter_values["MODE"] == text


def test_text_chooses_the_logic_and_is_refused_for_a_number(kernel):
    body = 'assign m_data = MODE == "invert" ? ~s_data : s_data + N;'
    made = kernel("parameter MODE, N", body, MODE="invert", N="1")
    assert dfe.run(made, np.uint8([1, 2])).data.tolist() == [254, 253]
    with pytest.raises(KernelError, match="parameter N takes a number"):
        kernel("parameter MODE, N", body, MODE="invert", N="one")


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_a_variable_may_take_the_type_of_another_without_var(kernel, board):
    body = (
        "logic [7:0] y; assign m_data = y; always_comb begin automatic type(y) n = s_data + 8'd1; y = n; end"
    )
    assert dfe.run(kernel("N = 1", body), np.uint8([1, 255]), board=board).data.tolist() == [2, 0]
