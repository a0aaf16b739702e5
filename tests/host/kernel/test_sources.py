import gc
import subprocess
import sys

import numpy as np
import pytest

from dfe.errors import KernelError
from dfe.kernel import Kernel
from dfe.kernel.verilog.design import read_design
from dfe.kernel.verilog.sources import gather
from dfe_emu.build import CppDriver, VerilogDesign, build

PORTS = "(input clk, input in_valid, input [7:0] in_data)"


def module(name="top", body="", parameters=""):
    return f"module {name} {f'#({parameters})' if parameters else ''} {PORTS};\n{body}\nendmodule\n"


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def names(kernel):
    return [path.name for path in kernel.spec.files]


def test_library_kernel_is_found_by_name():
    kernel = Kernel("loopback", parameters={"WIDTH": 24})
    assert (kernel.name, kernel.top, kernel.spec.library_name) == ("loopback", "dfe_loopback", "loopback")
    assert kernel.interface.inputs[0].width == 24
    with pytest.raises(KernelError, match="Did you mean 'loopback'"):
        Kernel("lopback")


def test_folder_is_ordered_and_its_test_benches_ignored(write):
    top = write("a.sv", module(body="import b_pkg::*; wire [`W-1:0] x = B;"))
    write("b.sv", "package b_pkg; localparam B = c_pkg::C; endpackage")
    write("c.sv", "package c_pkg; localparam C = `W; endpackage")
    write("z.v", "`define W 8\n")
    write("bench.sv", 'module bench;\n`include "uvm_macros.svh"\ntop dut(); endmodule')
    write("top_tb.sv", "module top_tb(input clk); top dut(); endmodule")
    kernel = Kernel(top.parent)
    assert (kernel.top, names(kernel)) == ("top", ["z.v", "c.sv", "b.sv", "a.sv"])


def test_kernel_with_test_in_its_name_is_no_test_bench(write):
    write("inner.v", module("inner"))
    source = write("test_pattern.v", "module test_pattern(output valid, output data); inner u(); endmodule")
    assert Kernel(source.parent).top == "test_pattern"


def test_bound_checker_is_not_the_top(write):
    assert Kernel(write("a.sv", module("checks") + module() + "bind top checks c(.*);")).top == "top"


def test_directives_for_old_simulators_do_nothing(write):
    source = write("top.v", "`suppress_faults\n`enable_portfaults\n" + module() + "`nosuppress_faults\n")
    assert Kernel(source).spec.code.verilog().split()[-1] == "endmodule"


def test_data_in_place_of_the_kernel_is_named(write):
    with pytest.raises(KernelError, match="Name the kernel first"):
        Kernel(write("x.csv", "1\n"))


def test_header_without_a_guard_is_declared_once(write):
    write("sizes.vh", "localparam A = 1; localparam B = 2;\n")
    files = [write(f"{name}.sv", '`include "sizes.vh"\n' + module(name)) for name in "ab"]
    assert Kernel(files, top="a").spec.code.verilog().count("localparam") == 2


def test_folder_with_a_chosen_top_ignores_broken_neighbours(write):
    write("broken.v", "module broken(input x); oops")
    assert names(Kernel(write("good.v", module()).parent, top="top")) == ["good.v"]


def test_file_list_is_read_as_simulators_write_it(write, tmp_path, monkeypatch):
    write(
        "my rtl/top.v", '`include "w.vh"\n' + module(body="wire [`W+`A+`B:0] x; one a(); two b(); three c();")
    )
    write("inc/w.vh", "`define W 8\n")
    write("cells/two.v", "module two; endmodule")
    write("lib.v", "module one; endmodule module unused(input x); endmodule")
    write("more/three.v", "module three; endmodule")
    write("more/more.f", "three.v\n-f ../all.f")
    monkeypatch.setenv("ROOT", str(tmp_path))
    lines = [
        "\ufeff// sources", "# more", "/* a", "b */ -Wall -timescale 1ns/1ps +libext+.v",
        "+incdir+$(ROOT)/inc", "+define+A=1+B=2 -DC", '"my rtl/top.v" // the top', "-v lib.v",
        "-y ${ROOT}/cells", "-F more\\more.f", "sim.cpp",
    ]  # fmt: skip
    kernel = Kernel(write("all.f", "\r\n".join(lines)), defines={"B": 3})
    assert names(kernel) == ["top.v", "three.v", "lib.v", "two.v"]
    assert kernel.spec.defines == {"A": "1", "B": "3", "C": "1"}


def test_missing_modules_and_packages_are_found_beside_the_source(write):
    write("inner.v", "module inner; leaf u(); endmodule")
    write("leaf.sv", "module leaf; wire x = sizes::N; endmodule")
    write("sizes.sv", "package sizes; localparam N = 1; endpackage")
    kernel = Kernel(write("top.v", module(body="inner u();")))
    assert names(kernel) == ["sizes.sv", "top.v", "inner.v", "leaf.sv"]


def test_top_is_the_outermost_module_or_the_one_named_like_the_file(write):
    bench = "module bench; outer u(); missing v(); initial x = undeclared; endmodule\n"
    kernel = Kernel(write("k.v", module("inner") + module("outer", "inner u();") + bench))
    assert kernel.top == "outer"
    assert kernel.spec.global_names == {"inner", "outer"}
    assert "bench" not in kernel.spec.code.verilog()
    assert Kernel(write("b.v", module("a") + module("b"))).top == "b"


def test_old_style_ports_and_packed_structs_have_their_widths(write):
    old = "module k(valid, data); parameter W = 5; input valid; input signed [W-1:0] data; endmodule"
    port = Kernel(write("old.v", old)).interface.inputs[0].fields[0].port
    assert (port.width, port.signed) == (5, True)
    new = "typedef struct packed {logic [3:0] a, b;} t; module k(input valid, input t data); endmodule"
    assert Kernel(write("new.sv", new)).interface.inputs[0].width == 8


def test_ports_are_read_from_toml(write):
    source = write("k.v", "module k(input [7:0] x, output [7:0] y); endmodule")
    ports = write("p.toml", '\ufeff[a]\r\ndata = "x"\r\n[b]\r\ndata = ["y"]\r\nlatency = 2\r\n')
    assert Kernel(source, ports=ports).interface.outputs[0].latency == 2
    with pytest.raises(KernelError, match=r"not valid TOML.*line 2"):
        Kernel(source, ports=write("p.toml", "[a]\ndata = x\n"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("k.v", module(body="  wire x = ;"), r"k\.v:2:12: expected expression\n    wire x = ;\n {13}\^"),
        ("k.v", module(body="logic x;\nalways_ff @(posedge clk) x <= ;"), r"^\S*k\.v:3:"),
        ("k.v", module(body="wire bit;\nwire x = ;"), r"^\S*k\.v:3:"),
        ("k.v", module(body="absent u();"), r"k\.v:2:1: unknown module 'absent'"),
        ("k.v", '`include "gone.vh"\n' + module(), r"k\.v:1:10: .*gone\.vh.*includes="),
        ("k.sv", module(body="import gone::*;"), "unknown package 'gone'"),
        ("k.v", module(body="wire x = y + 1;"), "undeclared identifier 'y'"),
        ("k.sv", module(body='if (1) $error("W is %0d", 3);'), r"k\.sv:2:.*W is 3"),
        ("k.sv", module(parameters="parameter int N"), "parameter N has no default"),
        ("k.sv", "module k(input valid, input [valid:0] data); endmodule", r"k\.sv:1:30"),
        ("k.v", module("a") + module("b"), "could be a, b"),
        ("k.v", module() + module(body="wire x;"), "declared twice"),
        ("k.v", "module bench; endmodule", "no ports"),
        ("k.v", "", "no module"),
        ("k.v", b"\x93NUMPY\x01\x00", "binary"),
        ("k.py", "import amaranth", "is Python"),
        ("k.f", "\ngone.v", r"k\.f:2: cannot find 'gone\.v'"),
        ("k.f", "$DFE_UNSET/k.v", "DFE_UNSET is not set"),
        ("k.f", "// nothing", "names no Verilog"),
        ("k.v", "module k(input clk, inout sda); endmodule", r"(?s)sda is an inout.*module k_wrapper"),
        ("k.sv", "module k(input real x [4]); endmodule", "x is not a vector of bits"),
        ("k.sv", "module k(interface s); endmodule", "s is an interface of any type"),
    ],
)
def test_bad_source_is_explained(write, name, content, message):
    with pytest.raises(KernelError, match=message):
        Kernel(write(name, content))


def test_oversized_source_is_refused(write):
    with pytest.raises(KernelError, match="16 MiB"):
        Kernel(write("k.v", b" " * (17 << 20)))


@pytest.mark.parametrize("defines", [{"A B": 1}, {"A": "1\nmodule"}, ["A"]])
def test_bad_defines_are_refused(write, defines):
    with pytest.raises(KernelError, match="define"):
        Kernel(write("k.v", module()), defines=defines)


PARAMETERS = """
    parameter N = 2, parameter [N*8-1:0] TAPS = 0, parameter signed [7:0] S = 0, parameter int I = 0,
    parameter real R = 0.5, parameter FILE = "", parameter [15:0] TAG = "ab", parameter string TEXT = "",
    parameter int UP [2] = '{0, 0}, parameter int DOWN [1:0] = '{0, 0}, parameter [1:0][3:0] PAIR = 0,
    parameter mode_t MODE = SLOW, parameter type T = logic, localparam L = 1
"""


@pytest.fixture
def with_parameters(write):
    source = write("k.sv", "typedef enum {SLOW, FAST} mode_t;\n" + module(parameters=PARAMETERS))
    return lambda **values: Kernel(source, parameters=values)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("N", np.uint8(3), 3),
        ("N", True, 1),
        ("N", "0x10", 16),
        ("N", "8'hFF", 255),
        ("N", "010", 10),
        ("S", -128, -128),
        ("S", "8'hFF", -1),
        ("I", 0xFFFFFFFF, -1),
        ("I", 4.0, 4),
        ("R", 2, 2.0),
        ("R", "-1e-9", -1e-9),
        ("FILE", "16", "16"),
        ("FILE", -(2**100), -(2**100)),
        ("TEXT", 'é"), .N(9) `x \\\n', 'é"), .N(9) `x \\\n'),
        ("TAPS", np.array([1, -2]), 0xFE01),
        ("TAPS", "1,-2", 0xFE01),
        ("PAIR", [np.int8(1), 2], 0x21),
        ("UP", range(1, 3), "[1,2]"),
        ("DOWN", [1, 2], "[2,1]"),
        ("MODE", "FAST", 1),
    ],
)
def test_parameter_takes_its_value(with_parameters, name, value, expected):
    assert with_parameters(**{name: value}).spec.parameter_values[name] == expected


def test_width_of_a_packed_parameter_follows_other_overrides(with_parameters):
    assert with_parameters(TAPS=[1, 2, 3], N=3).spec.parameters == {"N": "3", "TAPS": "24'h30201"}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("taps", 1, "Did you mean 'TAPS'"),
        ("L", 1, "localparam"),
        ("T", 1.5, "takes a type"),
        ("N", "1), .I(2", "takes a number"),
        ("N", None, "takes a number"),
        ("N", [1, 2], "not a sequence"),
        ("N", "4'hFF", "its own 4 bits"),
        ("S", 128, "-128 to 127"),
        ("I", 1 << 32, "32 bits"),
        ("I", 1.5, "whole number"),
        ("R", float("nan"), "finite"),
        ("TAG", "abc", "holds 2 characters"),
        ("TEXT", 1, "of type string"),
        ("TAPS", [1, 256], r"TAPS\[1\] cannot be 256"),
        ("TAPS", [1, 2, 3], "do not split"),
        ("PAIR", [1, 2, 3, 0], "array of 2 values"),
        ("UP", [1], "array of 2 values"),
        ("MODE", "FATS", "Did you mean 'FAST'"),
    ],
)
def test_bad_parameter_is_explained(with_parameters, name, value, message):
    with pytest.raises(KernelError, match=message):
        with_parameters(**{name: value})


@pytest.mark.parametrize("changed", ["k.v", "w.vh", "rom.hex"])
def test_digest_follows_every_file_but_a_kernel_keeps_what_it_read(write, changed):
    write("w.vh", "wire w;\n")
    write("rom.hex", "1\n")
    source = write("k.v", module(body='`include "w.vh"\nreg m [0:0]; initial $readmemh("rom.hex", m);'))
    before = Kernel(source)
    assert len({before, Kernel(source)}) == 1
    write(changed, (source.parent / changed).read_text() + "wire later;")
    assert Kernel(source) != before
    assert "later" not in before.spec.code.verilog()


def test_digest_follows_parameters_and_defines(write):
    source = write("k.v", module(parameters="parameter N = 1"))
    assert len({Kernel(source), Kernel(source, parameters={"N": 2}), Kernel(source, defines={"A": 1})}) == 3


AWKWARD = b"""\
`timescale 1ns/1ps // caf\xe9
`default_nettype none
`define TWICE(x) ((x) + \\
   (x))
`define BYTE 8
module top (input wire clk, input wire in_valid, input wire [7:0] in_data);
  `include "latin.vh"
  wire [7:0] byte = `TWICE(`BYTE'h1f) + early, \\a+b = 8'd1;
  wire [7:0] early = \\a+b ;
  rom #("one.hex") a(); rom #("deep/two.hex") b(); rom c();
  if (0) begin : never vendor_cell u(); end
`ifdef VERILATOR
`verilator_config
lint_off -rule WIDTH
`verilog
`default_nettype wire
  always @(posedge clk) begin
    $display("%0d %0d %0d %h %0d", top.byte, a.m[0], b.m[0], WORD, c.fixed[0]);
    $finish;
  end
`endif
endmodule
module rom #(parameter FILE = "") ();
  reg [7:0] m [0:0], fixed [0:0];
  initial if (FILE != "") $readmemh(FILE, m);
  initial $readmemb({"three", ".bin"}, fixed);
endmodule
""".replace(b"\n", b"\r\n")

CLASHING = """
module top import p::*; (input clk, input in_valid, input [7:0] in_data);
  link l();
  \\rom r(.*);
  initial $display("%0d %0d %0d", N, p::ON, OUTER);
endmodule
module rom(link l); endmodule
interface link; endinterface
package p; localparam N = NUMBER; typedef enum {ON = NUMBER + 1} state_t; endpackage
"""

MAIN = """
#include <cstdarg>
int harness_printf(const char* format, ...) { va_list a; va_start(a, format); return vprintf(format, a); }
void vl_finish(const char* file, int line, const char*) { printf("%s:%d:\\n", file, line); }
void vl_stop(const char*, int, const char*) { abort(); }
void vl_fatal(const char*, int, const char*, const char*) { abort(); }
void vl_warn(const char*, int, const char*, const char*) { abort(); }
int main() { Vmodel m; m.clk = 0; m.eval(); m.clk = 1; m.eval(); }
"""


def test_awkward_and_clashing_kernels_run_side_by_side_under_verilator(write):
    folder = f'it\'s 100% "é"/{"long " * 40}/{"path" * 40}'
    write(f"{folder}/latin.vh", b'localparam WORD = "caf\xe9"; /* \xe9*/')
    for name, content in {"one.hex": "0a", "deep/two.hex": "0b", "three.bin": "1100"}.items():
        write(f"{folder}/{name}", content + "\n")
    kernels = [Kernel(write(f"{folder}/awkward.v", AWKWARD))]
    for number in (10, 20):
        text = f"localparam OUTER = {number + 2};" + CLASHING.replace("NUMBER", str(number))
        kernels.append(Kernel(write(f"k{number}.sv", text)))
    text = "".join(
        kernel.spec.code.verilog({name: f"k{n}_{name}" for name in kernel.spec.global_names})
        for n, kernel in enumerate(kernels)
    )
    text += (
        "module all(input clk); k0_top a(clk, 0, 0); k1_top b(clk, 0, 0); k2_top c(clk, 0, 0); endmodule\n"
    )
    model = build(
        VerilogDesign(text, "all", "all", lambda: {"all.sv": text}), driver=CppDriver(MAIN, lambda _: MAIN)
    )
    lines = subprocess.check_output(model, text=True).splitlines()
    assert sorted(lines[:3]) == ["10 11 12", "20 21 22", "63 10 11 636166e9 12"]
    assert "it's 100% _é_/long" in lines[3]
    assert "/awkward.v:19:" in lines[3]


def test_a_unit_that_waits_for_the_collector_keeps_the_tree_that_its_syntax_is_in():
    design = read_design(gather("scale", None, [], {}), ())
    tree, units = design.tree, list(design.units)
    del design
    gc.collect()
    with_units = sys.getrefcount(tree)
    units.clear()
    gc.collect()
    assert sys.getrefcount(tree) == with_units - 1


def test_a_list_is_known_by_its_content_under_any_suffix(tmp_path):
    (tmp_path / "a.v").write_text("module a; endmodule\n")
    (tmp_path / "b.inc").write_text('`include "a.v"\n')
    (tmp_path / "all.vlist").write_text("+define+FAST\na.v\nb.inc\n")
    listing = gather(tmp_path / "all.vlist", None, [], {})
    assert ([path.name for path in listing.files], listing.defines) == (["a.v", "b.inc"], {"FAST": "1"})


@pytest.mark.parametrize("remark", ["", "// Not for SYNTHESIS alone\n"])
def test_synthesis_reads_what_was_found_by_name_as_it_was_then(write, remark):
    found = [
        write("widths.sv", "package widths; localparam N = 8; endpackage"),
        write("lib/inner.v", 'module inner; `include "own.vh"\n endmodule'),
        write("lib/own.vh", "wire from_header;"),
    ]
    write("k.sv", remark + module(body="inner one (); wire [widths::N:0] w;"))
    kernel = Kernel(write("k.f", "-y lib\nk.sv"))
    for path in found:
        path.unlink()
    text = kernel.spec.code.for_synthesis()[0]
    assert all(part in text for part in ("package widths", "module inner", "from_header"))


def test_a_file_that_only_synthesis_reads_is_part_of_the_kernel(write):
    source = write("k.sv", module(body="\n`ifdef SYNTHESIS\n inner one (); \n`endif\n"))
    write("inner.v", "module inner; wire first; endmodule")
    kernel = Kernel(source)
    write("inner.v", "module inner; wire second; endmodule")
    assert Kernel(source) != kernel
    assert "first" in kernel.spec.code.for_synthesis()[0]
