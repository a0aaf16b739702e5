"""`board="netlist"`, and the comparison of a kernel with its netlist that a check and a build make."""

import json

import numpy as np
import pytest

import dfe
from dfe.bitstream import build, synthesis_errors, vivado
from dfe.bitstream.comparison import compare
from dfe.bitstream.kernel_netlist import netlist_kernel, read_netlist
from dfe.bitstream.sources import write_sources
from dfe.checking.lint import lint
from dfe.image import Image, find_target
from dfe.kernel import unseal
from dfe_emu.sandbox import Sandbox
from tests.support.wires import QUICK, needs_sandbox
from tests.system.conftest import KERNELS
from tests.system.test_command import command

pytestmark = pytest.mark.slow

TWO_FACED = KERNELS / "two_faced.sv"
PORTS = "input clk, rst, s_valid, input [7:0] s_data, output m_valid, output reg [7:0] m_data"


def blamed(top):
    (line,) = (n for n, text in enumerate(TWO_FACED.read_text().split("\n"), 1) if f"blamed: {top}" in text)
    return f"two_faced.sv:{line}"


@pytest.fixture
def kernel_of(tmp_path):
    def make(body):
        (tmp_path / "k.v").write_text(f"module k ({PORTS});\n{body}\nassign m_valid = s_valid;\nendmodule")
        return dfe.Kernel(tmp_path / "k.v")

    return make


def test_a_netlist_gives_the_emulators_data_scalars_and_cycles(rng):
    x, taps = rng.integers(-1000, 1000, 300, np.int16), [3, -2, 5]
    fir = dfe.Kernel("fir", parameters={"COEFFS": taps})
    emulated, netlist = (dfe.run(fir, x, board=board, stall=0.3, seed=1) for board in ("emu", "netlist"))
    assert netlist.data.tolist() == np.convolve(x, taps)[: len(x)].tolist()
    assert (netlist.cycles, netlist.scalars) == (emulated.cycles, emulated.scalars)


def test_the_board_netlist_shows_what_synthesis_leaves_out(tmp_path):
    (tmp_path / "x.txt").write_text("0\n1\n2\n")
    done = command("run", TWO_FACED, "--top", "empty_table", tmp_path / "x.txt", "--board", "netlist")
    assert done.stdout.split() == ["1", "1", "1"]


@pytest.mark.parametrize(("address", "target"), [("netlist:icebreaker", None), ("netlist", "icebreaker")])
def test_the_board_netlist_takes_no_target(address, target):
    with pytest.raises(dfe.InputError, match="has no target"):
        dfe.Board(address, target)


def test_a_build_refuses_a_difference_before_it_places(monkeypatch):
    monkeypatch.setattr("dfe.bitstream.flow.place_and_route", lambda _: pytest.fail("it was placed"))
    monkeypatch.setattr("dfe.bitstream.flow.synthesize", lambda _: None)
    kernel = dfe.Kernel(TWO_FACED, top="empty_table")
    message = (
        r"at beat 0 of m, m_data is 1 in the netlist, and 18 in the emulator\n.*\n"
        rf".*only the emulator reads .*{blamed('empty_table')}\. .* differ is looked_up"
    )
    for make, target in ((build, QUICK), (vivado.project, "acorn")):
        with pytest.raises(dfe.KernelError, match=message):
            make(Image(find_target(target), (kernel,)))


@needs_sandbox()
def test_an_upload_is_compared_in_its_sandbox():
    upload = unseal(dfe.Kernel(TWO_FACED, top="empty_table").sealed, Sandbox())
    assert blamed("empty_table") in compare(upload).cause


def test_a_check_finds_a_difference_on_the_users_data(tmp_path):
    (tmp_path / "x.txt").write_text("2\n1\n")
    flags = ["--top", "empty_table", "--waves", tmp_path, "--json"]
    findings = json.loads(command("check", TWO_FACED, tmp_path / "x.txt", *flags).stdout)["findings"]
    (finding,) = (one for one in findings if one["kind"] == "netlist")
    assert finding["text"] == f"at beat 0 of m, m_data is 1 in the netlist, and {0x33 + 1} in the emulator"
    assert blamed("empty_table") in finding["cause"]
    assert "looked_up" in (tmp_path / "empty_table.netlist.vcd").read_text()


@pytest.mark.parametrize(("top", "result"), [("rare_word", "hits"), ("late_result", "total")])
def test_made_up_stimulus_reaches_what_is_rare_or_late(top, result):
    found = compare(dfe.Kernel(TWO_FACED, top=top))
    assert found.text.startswith(f"result {result} is ")
    assert blamed(top) in found.cause


@pytest.mark.parametrize("name", ["crc32", "histogram", "montecarlo", "sobel"])
def test_a_library_kernel_is_its_netlist(name):
    assert compare(dfe.Kernel(name)) is None


def test_an_initial_block_and_a_shared_loop_variable_are_not_second_drivers(kernel_of):
    kernel = kernel_of("""
        reg [7:0] stage[1:0];
        integer i;
        initial for (i = 0; i < 2; i = i + 1) stage[i] <= 0;
        for (genvar k = 0; k < 2; k = k + 1) always @(posedge clk) stage[k] <= rst ? 0 : stage[k] + s_data;
        always @(posedge clk) for (i = 0; i < 4; i = i + 1) m_data[i] <= stage[0][i];
        always @(posedge clk) for (i = 4; i < 8; i = i + 1) m_data[i] <= stage[1][i];""")
    assert [remark for remark in lint(kernel) if remark.hazard] == []


@pytest.mark.parametrize(
    "blocks",
    [
        "always @* if (s_data[0]) t = s_data; else t = ~s_data;\nalways @* t = 3;\nalways @* m_data = t;",
        "always @(posedge clk) t = s_data;\nalways @(posedge clk) begin if (rst) t = 0; m_data <= t; end",
    ],
)
def test_a_variable_that_carries_a_value_between_two_drivers_is_refused_by_name(kernel_of, blocks):
    with pytest.raises(dfe.KernelError, match=r"t, declared at .*k.v:2, has more than one driver"):
        read_netlist(kernel_of(f"reg [7:0] t;\n{blocks}"))


@pytest.mark.parametrize("pull", ["wire", "tri1"])
@pytest.mark.parametrize("second", ["~s_data", "s_data[1] ? ~s_data : 8'bz"])
def test_a_driver_that_is_always_on_is_in_conflict_even_beside_a_bus(kernel_of, pull, second):
    kernel = kernel_of(f"""wire [7:0] t; {pull} [7:0] bus;
        assign t = s_data + 8'd1, t = {second};
        assign bus = s_data[0] ? t : 8'bz, bus = s_data[0] ? 8'bz : s_data;
        always @* m_data = bus;""")
    with pytest.raises(dfe.KernelError, match="has more than one driver"):
        read_netlist(kernel)


def test_a_vivado_project_is_refused_for_a_net_with_a_pull(kernel_of, tmp_path):
    image = Image(find_target("acorn"), (kernel_of("tri1 [7:0] pulled;\nalways @* m_data = pulled;"),))
    with pytest.raises(dfe.KernelError, match="Vivado does not synthesize"):
        write_sources(image, tmp_path)


def test_names_such_as_yosys_gives_its_own_cells_are_kept_apart_from_those():
    assert compare(dfe.Kernel(KERNELS / "authors/power.v")) is None


def test_a_long_else_if_gives_cells_in_proportion_to_its_length(kernel_of):
    arms = "".join(f"if (s_data inside {{{n}}}) m_data = {n * 37 % 256}; else " for n in range(100))
    (module,) = json.loads(read_netlist(kernel_of(f"always @* {arms} m_data = 0;")).read_text())[
        "modules"
    ].values()
    assert len(module["cells"]) < 1000


def test_a_long_chain_of_logic_does_not_overflow_yosyss_stack(kernel_of):
    kernel = kernel_of("""
        reg [15:0] both;
        always @(posedge clk) both <= {both[7:0], s_data};
        always @* begin
          m_data = 0;
          for (int n = 0; n < 400; n++) if (both == n * 157) m_data = n;
        end""")
    assert f"16'h{399 * 157:x}" in netlist_kernel(kernel).spec.code.verilog()


@pytest.mark.parametrize(
    ("output", "way_round"),
    [
        (
            "wasmtime._trap.Trap: error\n  0: 0x1f\nCaused by:\n  wasm trap: call stack exhausted",
            "native Yosys",
        ),
        ("ERROR: Assert `count_id(id) == 0' failed in rtlil.cc:2767.", "newer Yosys"),
        ("a tool exited with -11", "newer Yosys"),
    ],
)
def test_a_crash_is_the_tools(output, way_round):
    error = synthesis_errors.not_synthesizable("k", output)
    assert isinstance(error, dfe.BoardError)
    assert all(words in str(error) for words in ("Yosys crashed on k", way_round))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            'reg [7:0] t[0:3]; integer f, n; initial begin f = $fopen("t", "r"); n = $fread(t, f); end\n'
            "always @* m_data = t[s_data[1:0]];",
            r"k.v:2: .*\n(.*\n)*.*fill it with those",
        ),
        ("trireg [7:0] stored;\nalways @* m_data = stored;", r"k.v:2: .*trireg.*\nMake it a wire"),
    ],
)
def test_no_advice_hides_from_synthesis_what_results_depend_on(kernel_of, body, message):
    with pytest.raises(dfe.KernelError, match=message) as refusal:
        read_netlist(kernel_of(body))
    assert "SYNTHESIS" not in str(refusal.value)
