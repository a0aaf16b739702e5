"""Sources that are found in the tree around a top file, or under a folder."""

import pickle

import pytest

from dfe.errors import KernelError
from dfe.kernel import Kernel, source_tree

FLIP, SAME = (f"module flip(input a, output b); assign b = {sign}a; endmodule" for sign in "~+")
BROKEN = "module broken(input x); wire y = ; endmodule"


def top(body="flip u();", name="outer"):
    return f"module {name}(input in_valid, input [7:0] in_data);\n{body}\nendmodule\n"


def names(kernel):
    return [path.name for path in kernel.spec.files]


@pytest.mark.parametrize("source", ["top/outer.v", "."])
def test_a_module_is_found_by_its_declaration_in_another_folder(tree, source):
    root = tree({"top/outer.v": top(), "lib/deep/cells.v": FLIP, "lib/decoy.v": "// module flip(a);"})
    assert names(Kernel(root / source)) == ["outer.v", "cells.v"]


def test_packages_interfaces_headers_and_macros_are_found_too(tree):
    root = tree({
        "LICENSE": "",
        "a/b/c/outer.sv": '`include "my/w.svh"\n' + top("import p::*; wire [`W+`X+P:0] x; user u();"),
        "include/my/w.svh": "`define W 1",
        "config/all.v": "`define X 2",
        "d/one.sv": "package p; localparam P = q::Q; endpackage",
        "d/two.sv": "package q; localparam Q = `X; endpackage",
        "d/three.sv": "module user; bus b(); inner i(b); endmodule module inner(bus s); endmodule",
        "e/four.sv": "interface bus; logic x; endinterface",
    })  # fmt: skip
    kernel = Kernel(root / "a/b/c/outer.sv")
    assert names(kernel) == ["all.v", "two.sv", "one.sv", "outer.sv", "three.sv", "four.sv"]
    assert root / "include" in kernel.spec.includes


@pytest.mark.parametrize(
    "junk",
    [
        BROKEN,
        "module open(input x);",
        '`include "uvm.svh"\nmodule u(input x); endmodule',
        b"\0\1",
        "`ifdef X\n",
    ],
)
def test_a_file_that_is_not_needed_cannot_fail_the_run(tree, junk):
    root = tree({"a.v": junk, "outer.v": top("wire broken, open, u; flip f();"), "lib/f.v": FLIP})
    for source in (root, root / "outer.v", [root / "a.v", root / "outer.v"]):
        assert names(Kernel(source, top="outer")) == ["outer.v", "f.v"]


def test_a_faulty_test_bench_is_left_out_without_a_chosen_top(tree):
    root = tree({"outer.v": top(""), "outer_tb.v": "module outer_tb; outer u(; endmodule"})
    assert names(Kernel([root / "outer_tb.v", root / "outer.v"])) == ["outer.v"]


@pytest.mark.parametrize(
    ("faulty", "options"),
    [
        (top("outer u(); wire y = ;", "real_top"), {}),
        ("`define FAST\n" + BROKEN, {"top": "outer"}),
        ("`define FAST\n".encode("utf-16"), {"top": "outer"}),
        ("typedef logic ;", {"top": "outer"}),
        (top("wire y = ;"), {"top": "outer"}),
    ],
)
def test_a_faulty_file_that_could_change_the_design_is_reported(tree, faulty, options):
    root = tree({"a.v": faulty, "outer.v": top("`ifdef FAST\nwire x;\n`endif")})
    with pytest.raises(KernelError, match=r"a\.v(:\d| is binary)"):
        Kernel([root / "a.v", root / "outer.v"], **options)


def test_a_needed_file_is_reported_at_its_own_line(tree):
    root = tree({"rtl/outer.v": top("broken u();"), "lib/b.v": "\n\n" + BROKEN})
    with pytest.raises(KernelError, match=r"b\.v:3:\d+: expected expression"):
        Kernel(root / "rtl/outer.v")


def test_what_only_a_dead_branch_uses_may_be_faulty_or_in_doubt(tree):
    body = "if (0) begin broken u(); flip f(); end"
    root = tree({"outer.v": top(body), "x/b.v": BROKEN, "x/f.v": FLIP, "y/f.v": SAME})
    assert names(Kernel(root / "outer.v")) == ["outer.v"]


def test_declarations_that_differ_are_refused_and_copies_are_not(tree):
    root = tree({"outer.v": top(), "x/f.v": FLIP, "y/g.v": FLIP.replace("; ", ";\n// a copy\n")})
    assert names(Kernel(root / "outer.v")) == ["outer.v", "f.v"]
    tree({"y/g.v": SAME})
    with pytest.raises(KernelError, match=r"flip is declared differently in \S+x/f.v and \S+y/g.v"):
        Kernel(root / "outer.v")
    assert names(Kernel(root / "outer.v", includes=[root / "y"])) == ["outer.v", "g.v"]
    assert Kernel([root / "outer.v", root / "x/f.v"]).spec.notes == ()


def test_headers_and_tops_that_differ_are_refused(tree):
    root = tree(
        {"a/outer.v": top(""), "b/outer.v": top("wire w;"), "k.v": '`include "w.vh"\n' + top("", "k")}
    )
    tree({"a/w.vh": "`define W 1", "b/w.vh": "`define W 2"})
    with pytest.raises(KernelError, match="outer is declared differently"):
        Kernel(root, top="outer")
    with pytest.raises(KernelError, match=r"w\.vh is declared differently"):
        Kernel(root / "k.v")


@pytest.mark.parametrize("source", ["outer.v", "."])
def test_the_file_beside_the_source_wins_with_a_warning(tree, source):
    root = tree({"outer.v": top(), "flip.v": FLIP, "old/flip.v": SAME})
    kernel = Kernel(root / source)
    assert root / "flip.v" in kernel.spec.files
    (note,) = pickle.loads(pickle.dumps(kernel)).spec.notes
    assert "old/flip.v declares it differently" in note


def test_a_tree_with_several_tops_asks_for_one(tree):
    root = tree({"a/a.v": top("", "a"), "b/b.v": top("", "b"), "sim/c.v": top("a u();", "c")})
    with pytest.raises(KernelError, match=r"could be a, b\. Choose"):
        Kernel(root)
    assert Kernel(root, top="b").top == "b"


def test_a_neighbouring_project_is_not_searched(tree):
    root = tree({"alice/outer.v": top(), "bob/flip.v": FLIP})
    with pytest.raises(KernelError, match="unknown module 'flip'"):
        Kernel(root / "alice/outer.v")


def test_a_home_folder_gives_only_its_own_files(tree, monkeypatch):
    root = tree({".git/HEAD": "", "outer.v": top(), "rtl/outer.v": top(), "other/flip.v": FLIP})
    monkeypatch.setenv("HOME", str(root))
    for source in ("outer.v", "rtl/outer.v"):
        with pytest.raises(KernelError, match="unknown module 'flip'"):
            Kernel(root / source)
    tree({"cells.v": FLIP})
    assert names(Kernel(root / "outer.v")) == ["outer.v", "cells.v"]


def test_a_walk_ends_at_its_limit_and_at_links_that_loop(tree, monkeypatch):
    root = tree({"rtl/outer.v": top(), "lib/f.v": FLIP} | {f"data/{n}": "" for n in range(30)})
    (root / "rtl/up").symlink_to(root.parent)
    (root / "rtl/loop.v").symlink_to("loop.v")
    assert names(Kernel(root / "rtl/outer.v")) == ["outer.v", "f.v"]
    monkeypatch.setattr(source_tree, "MAX_ENTRIES", 20)
    with pytest.raises(KernelError, match="project was not searched, as it has over 20 entries"):
        Kernel(root / "rtl/outer.v")


def test_a_whole_file_lists_no_folder(tree, monkeypatch):
    text = "typedef logic [7:0] t; module k(input valid, input t data); t x; endmodule"
    source = tree({"k.sv": text}) / "k.sv"
    monkeypatch.setattr(source_tree, "walk", lambda *_: pytest.fail("a folder was searched"))
    assert Kernel(source).top == "k"


USER = "module top(input in_valid, in_data, output out_valid, out_data); part u(in_data, out_data); endmodule"


def test_copies_that_differ_in_a_header_beside_them_are_refused(tree):
    part = '`include "k.vh"\nmodule part(input a, output y); assign y = `K; endmodule'
    files = {"rtl/top.v": USER, "a/part.v": part, "b/part.v": part, "a/k.vh": "`define K a"}
    assert Kernel(tree(files | {"b/k.vh": "`define K a"}) / "rtl/top.v").top == "top"
    with pytest.raises(KernelError, match="part is declared differently"):
        Kernel(tree(files | {"b/k.vh": "`define K !a"}) / "rtl/top.v")


def test_a_module_with_logic_wins_over_its_stub(tree):
    header = "module part(input a, output y);"
    files = {"ip/part_stub.v": f"{header} endmodule", "lib/real.v": f"{header} assign y = a; endmodule"}
    assert Kernel(tree(files | {"rtl/top.v": USER}) / "rtl/top.v").spec.files[-1].name == "real.v"
