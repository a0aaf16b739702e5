"""Area, sweeps, the pytest plugin and notebooks."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.bitstream.area import area_of
from tests.support.daemons import DFE

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SIZED = """
module sized #(parameter BITS = 8, parameter STAGES = 1) (
    input clk, input [BITS-1:0] in_data, input in_valid, output [BITS-1:0] out_data, output out_valid);
  reg [BITS:0] stage[0:STAGES-1];
  always @(posedge clk) begin
    stage[0] <= {in_valid, in_data ^ {in_data[0], in_data[BITS-1:1]}};
    for (int i = 1; i < STAGES; i++) stage[i] <= stage[i-1];
  end
  assign {out_valid, out_data} = stage[STAGES-1];
endmodule
"""
BLOCKS = """
module blocks(input clk, input [15:0] in_data, input in_valid, input [15:0] gain, input [7:0] place,
              output reg [31:0] out_data, output reg out_valid);
  (* no_rw_check *) reg [15:0] words[0:255];
  reg [15:0] word;
  always @(posedge clk) begin
    if (in_valid) words[in_data[7:0]] <= in_data;
    {word, out_data, out_valid} <= {words[place], 32'(word) * gain, in_valid};
  end
endmodule
"""


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*words):
    return subprocess.run([*map(str, words)], capture_output=True, text=True, timeout=500)


def test_the_area_is_the_kernels_own():
    built = dfe.build(SIZED, target="ulx3s-25f", place=False, parameters={"BITS": 12, "STAGES": 3})
    assert (built.luts, built.flip_flops, built.ram, built.multipliers) == (12, 39, 0, 0)
    assert (built.mhz, built.path) == (None, None)


@pytest.mark.parametrize(
    ("target", "kbit"), [("ulx3s-25f", 18), ("icebreaker", 4), ("tang-nano-20k", 18), ("acorn", 18)]
)
def test_each_family_has_its_ram_and_multipliers_counted(target, kbit):
    built = dfe.build(BLOCKS, target=target, place=False)
    assert (built.ram, built.multipliers) == (kbit, 1)


@pytest.mark.parametrize(
    ("cells", "kbit", "multipliers"), [({"RAMB36E1": 2, "RAMB18E1": 1}, 90, 0), ({"MULT9X9": 3}, 0, 2)]
)
def test_blocks_count_by_their_size_and_half_a_multiplier_takes_a_whole_one(cells, kbit, multipliers):
    (path := Path("cells.json")).write_text(json.dumps({"design": {"num_cells_by_type": cells}}))
    assert area_of(path) == (0, 0, kbit, multipliers)


def test_a_placed_build_has_a_clock_a_bitstream_and_the_shell():
    built = dfe.build("fir", target="icebreaker")
    assert built.mhz > 12
    assert built.path.stat().st_size > 100_000
    assert built.luts + 1000 < built.total.luts.used <= built.total.luts.available
    assert "with the shell" in built._repr_html_()


def test_a_sweep_has_a_row_for_each_combination():
    rows = dfe.sweep(
        SIZED,
        {"BITS": np.array([4, 8]), "STAGES": range(1, 3)},
        lambda BITS, STAGES: np.arange(2**BITS),  # noqa: N803
        target="ulx3s-25f",
        place=False,
    )
    assert [
        [row[key] for key in ("BITS", "STAGES", "cycles", "luts", "flip_flops")]
        for row in json.loads(json.dumps(rows))
    ] == [[bits, stages, 2**bits + stages, bits, (bits + 1) * stages] for bits in (4, 8) for stages in (1, 2)]


def test_a_sweep_keeps_the_parameters_that_it_does_not_vary():
    (row,) = dfe.sweep(SIZED, {"BITS": [4]}, range(16), parameters={"STAGES": 2})
    assert row["cycles"] == 16 + 2


def test_a_sweep_names_the_combination_that_fails():
    with pytest.raises(dfe.MismatchError, match="with BITS=8: "):
        dfe.sweep(SIZED, {"BITS": [4, 8]}, [1], expect=[9])


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        ({"BITZ": [4]}, {}, "BITS"),
        ({"BITS": 4}, {}, "a list"),
        ({"BITS": []}, {}, "1 to 1,000"),
        ({"BITS": range(10**12)}, {}, "1 to 1,000"),
        ({"BITS": [4]}, {"parameters": {"BITS": 8}}, "also in parameters"),
        ({"BITS": [4]}, {"target": "emu"}, "no real part"),
        ({"BITS": [4]}, {"target": "acorn"}, "place=False"),
    ],
)
def test_a_bad_sweep_is_refused(values, options, words):
    with pytest.raises(dfe.InputError, match=words):
        dfe.sweep(SIZED, values, [1], **options)


def test_the_command_tabulates_and_plots():
    Path("sized.sv").write_text(SIZED)
    Path("x.txt").write_text("1 2 3")
    flags = "--vary BITS=4,8 --param STAGES=1 --target ulx3s-25f --no-place --plot sweep.svg"
    done = command(*DFE, "sweep", "sized.sv", "x.txt", *flags.split())
    table = [line.split()[:4] for line in done.stdout.splitlines()]
    assert table == [["BITS", "cycles", "luts", "flip_flops"], ["4", "4", "4", "5"], ["8", "4", "8", "9"]], (
        done
    )
    assert "BITS=8" in Path("sweep.svg").read_text()


def test_verilog_text_goes_wherever_a_path_does():
    Path("one.vh").write_text("`define ONE 1")
    text = '`include "one.vh"\n' + SIZED.replace("STAGES = 1", "STAGES = `ONE") + "// " + "long " * 2000
    graph = dfe.Graph()
    task = graph.task(text, [1])
    with dfe.Manager(1) as manager:
        assert manager.submit(text, [1]).result().data == manager.submit(graph).result()[task].data == 129
    with pytest.raises(dfe.KernelError, match=r"text\.sv:3"):
        dfe.Kernel("module broken;\n\n  wire = ;\nendmodule")


def test_a_users_text_stays_text_in_a_notebook():
    with dfe.Manager(1) as manager:
        job = manager.submit("loopback", [1], name="<script>alert(1)</script>")
    assert "&lt;script&gt;" in job._repr_html_()
    assert "<script" not in job._repr_html_()


def test_the_example_notebook_runs_and_shows_tables_and_a_plot():
    import nbclient
    import nbformat

    notebook = nbformat.read(shutil.copy(ROOT / "examples/moving_sum.ipynb", "."), 4)
    nbclient.NotebookClient(notebook, timeout=500).execute()
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    kernel, result, report, job = filter(None, (one.get("data", {}).get("text/html") for one in outputs))
    assert ("out_ready" in kernel, "501 cycles" in result, "<img" in result) == (True, True, True)
    assert ("moving_sum: passed" in report, "done, 100%" in job) == (True, True)


def test_a_users_tests_get_a_board():
    Path("test_mine.py").write_text(
        "def test_scale(board, board_address):\n"
        "    result = board.run('scale', [1, 2], scalars={'gain': 3}, expect=[3, 6])\n"
        "    assert (result.seconds > 1e-3) == (board_address == 'emu:icebreaker')\n"
    )
    (module,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "pytest11"
    ].values()
    run = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", module, "-p", "xdist", "-q"]
    assert "1 passed" in command(*run).stdout
    assert "2 passed" in command(*run, "--board", "emu", "--board", "emu:icebreaker").stdout
    assert "one process at a time" in command(*run, "-n2", "--board", "serial:///dev/ttyUSB9").stderr


def test_the_version_is_the_packages():
    assert dfe.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
