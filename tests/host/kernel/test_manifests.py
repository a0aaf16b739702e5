"""FuseSoC's and Bender's manifests as sources."""

import pytest

from dfe.errors import KernelError
from dfe.kernel import Kernel

OUTER = """`include "w.svh"
module outer #(N = 1, SEEN = `W + `STEP) (input in_valid, input [7:0] in_data); flip u(); endmodule"""
SOURCES = {
    "top/outer.sv": OUTER,
    "inc/w.svh": "`define W 10",
    "cells/cell.v": "module flip; endmodule module spare(input x); endmodule",
    "cells/asic.v": "module flip; wire other; endmodule",
    "tb/bench.sv": "class",
}
CORE = """CAPI=2:
name: ::outer:1.0
filesets:
  rtl:
    files: [{inc/w.svh: {is_include_file: true}}, top/outer.sv, {pins.xdc: {file_type: xdc}}]
    file_type: systemVerilogSource
    depend: [">=::cells:1.1"]
  tb: {files: [tb/bench.sv], file_type: systemVerilogSource}
parameters:
  N: {datatype: int, paramtype: vlogparam, default: 3}
  STEP: {datatype: int, paramtype: vlogdefine}
targets:
  default: {filesets: [rtl], parameters: [N, STEP=5]}
  sim: {filesets: [rtl, tb]}
"""
CELLS = """CAPI=2:
name: ::cells:1.2
filesets:
  rtl: {files: ["tool_verilator? (cell.v)", "!tool_verilator? (asic.v)"], file_type: verilogSource}
targets:
  default: {filesets: [rtl]}
"""
BENDER = """package: {name: outer}
dependencies:
  cells: {git: "git@example.invalid:cells.git", version: 1.2}
  unused: {git: "git@example.invalid:unused.git", rev: main}
sources:
  - include_dirs: [inc]
    defines: {STEP: 05, FLAG: ~}
    files: [top/*.sv]
  - target: any(test, simulation)
    files: [tb/bench.sv, tb/gone.sv]
"""
BENDER_CELLS = """package: {name: cells}
sources:
  - {target: "all(rtl, not(asic))", files: [cell.v]}
  - {target: asic, files: [asic.v]}
"""


def names(kernel):
    return [path.name for path in kernel.spec.files]


@pytest.fixture
def core(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = SOURCES | {"outer.core": CORE, "cells/cells.core": CELLS, "bad.core": "CAPI=2:\n["}
    return lambda changed={}, **options: Kernel(tree(files | changed) / "outer.core", **options)


def test_a_core_gives_its_default_target_and_dependencies(core):
    kernel = core()
    assert (names(kernel), kernel.spec.parameter_values) == (["cell.v", "outer.sv"], {"N": 3, "SEEN": 15})
    assert core(parameters={"N": 4}, defines={"STEP": 1}).spec.parameter_values == {"N": 4, "SEEN": 11}


def test_a_core_names_its_top(core):
    changed = {"top/outer.sv": OUTER + OUTER.replace("outer", "second")}
    changed["outer.core"] = CORE.replace("default: {", "default: {toplevel: second, ")
    assert core(changed).top == "second"


@pytest.mark.parametrize(
    "addition",
    [
        "hooks: {pre_build: [mark]}}\nscripts:\n  mark: {cmd: [touch, MARK]}",
        "generate: [mark]}\ngenerate:\n  mark: {generator: g}\ngenerators:\n  g: {command: touch MARK}",
    ],
)
def test_a_core_runs_no_script(core, tmp_path, addition):
    text = CORE.partition("  sim:")[0].removesuffix("}\n") + ", " + addition
    with pytest.raises(KernelError, match=r"needs mark to be run.*fusesoc run --setup"):
        core({"outer.core": text.replace("MARK", str(tmp_path / "mark"))})
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"cells/cells.core": CELLS.replace("1.2", "1.0")}, "depends on a core that is not there"),
        ({"copy/cells.core": CELLS}, "is both .*FUSESOC_IGNORE"),
        ({"outer.core": "CAPI=1\n[main]"}, "no longer reads. Name the top module's file"),
        ({"outer.core": "CAPI=2:\nname: [}"}, "FuseSoC cannot read"),
        ({"outer.core": CORE.replace("  default: {f", "  other: {f")}, "no target named default"),
        (
            {"cells/cells.core": CELLS.replace("cell.v", "far.v") + "provider: {name: git, repo: /none}"},
            "unknown module 'flip'.*fusesoc fetch ::cells:1.2",
        ),
        (
            {
                f"cells/{name}.core": CELLS.replace("::cells:1.2", f"::{name}_x:1\nvirtual: ['::cells']")
                for name in ("cells", "others")
            }
            | {"outer.core": CORE.replace(">=::cells:1.1", "::cells")},
            "both .* provide",
        ),
    ],
)
def test_a_core_that_cannot_be_used_is_explained(core, changed, message):
    with pytest.raises(KernelError, match=message):
        core(changed)


@pytest.fixture
def bender(tree):
    files = SOURCES | {"Bender.yml": BENDER, "cells/Bender.yml": BENDER_CELLS}
    return lambda changed={}, **options: Kernel(tree(files | changed) / "Bender.yml", **options)


CHECKOUT = ".bender/git/checkouts/cells-0123456789abcdef"


@pytest.mark.parametrize(
    "changed",
    [
        {"Bender.local": "overrides: {cells: {path: cells}}"},
        {"Bender.yml": BENDER + "workspace: {checkout_dir: .}"},
        {"Bender.yml": BENDER.replace("version: 1.2", "path: cells")},
        {f"{CHECKOUT}/Bender.yml": BENDER_CELLS, f"{CHECKOUT}/cell.v": SOURCES["cells/cell.v"]},
    ],
)
def test_bender_gives_the_groups_of_its_targets_and_dependencies_on_disk(bender, changed):
    kernel = bender(changed)
    assert (names(kernel), kernel.spec.parameter_values["SEEN"]) == (["cell.v", "outer.sv"], 15)
    assert kernel.spec.defines.items() >= {"FLAG": "1", "TARGET_SYNTHESIS": "1"}.items()


def test_a_macro_adds_a_target_of_bender(bender):
    kernel = bender({"Bender.local": "overrides: {cells: {path: cells}}"}, defines={"TARGET_ASIC": None})
    assert names(kernel) == ["asic.v", "outer.sv"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BENDER, "unknown module 'flip'. cells is not checked out. Run `bender checkout`"),
        (BENDER + "  - {defines: {STEP: 6}, files: []}", "defines STEP as 6"),
        (BENDER + "  - {override_files: true, files: []}", "unknown key 'override_files'"),
        (BENDER + "  - {target: 'all(a', files: []}", "cannot read the target"),
        (BENDER + "  - &a [*a]", "groups over 64 deep"),
        (BENDER + "\t-", "not valid YAML"),
        ("- a.sv", "must be a mapping"),
    ],
)
def test_a_bender_manifest_that_cannot_be_used_is_explained(bender, text, message):
    with pytest.raises(KernelError, match=message):
        bender({"Bender.yml": text})
