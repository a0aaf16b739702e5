"""Finding and reading VHDL: libraries, generics, errors and the version of GHDL."""

import re
import shutil

import pytest

from dfe.errors import KernelError
from dfe.kernel import Kernel
from dfe.kernel.vhdl import ghdl
from tests.support.ghdl import IEEE, entity, needs_ghdl

pytestmark = needs_ghdl

CHILD = "port map (clk, s_valid, s_data, open, m_data);"
PROJECT = {
    "rtl/k.vhd": entity(context="library acme; use acme.sizes.all;", body=f"u : entity acme.middle {CHILD}"),
    "lib/a.vhd": "package sizes is constant N : natural; end;",
    "lib/b.vhdl": "package body sizes is constant N : natural := 3; end;",
    "lib/c.vhd": entity("middle", context="use work.parts.all;", body=f"u : leaf {CHILD}"),
    "lib/d.vhd": f"""{IEEE} package parts is component leaf is port (clk, s_valid : in std_logic;
      s_data : in unsigned(7 downto 0); m_valid : out std_logic; m_data : out unsigned(7 downto 0));
      end component; end;""",
    "lib/e.vhd": entity("LEAF", body="m_data <= s_data + work.sizes.N;"),
    "lib/draft.vhd": "entity draft is port (",
    "tb/k_tb.vhd": "entity k_tb is end; architecture a of k_tb is begin u : entity work.k; end;",
}


@pytest.mark.parametrize(("source", "top"), [("rtl/k.vhd", None), (".", "K")])
def test_the_needed_files_are_found_with_their_libraries(tree, source, top):
    kernel = Kernel(tree(PROJECT) / source, top=top)
    assert kernel.top == "k"
    assert sorted(path.stem for path in kernel.spec.originals) == list("abcdek")
    assert "+ 8'b00000011" in kernel.spec.code.verilog()


def test_the_top_may_be_in_the_library_that_it_names(tree):
    files = {
        "k.vhd": entity(context="library acme; use work.p.all;", body="m_data <= acme.p.f(t'(d => s_data));"),
        "p.vhd": f"""{IEEE} package p is type t is record d : unsigned(7 downto 0); end record;
          function f(x : t) return unsigned; end;
          package body p is function f(x : t) return unsigned is begin return x.d; end; end;""",
    }
    assert Kernel(tree(files)).top == "k"


def test_a_core_of_fusesoc_may_be_vhdl(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    core = """CAPI=2:
name: ::k:1
filesets: {rtl: {files: [k.vhd], file_type: vhdlSource-2008, logical_name: acme}}
parameters: {N: {datatype: int, paramtype: generic, default: 3}}
targets: {default: {filesets: [rtl], parameters: [N], toplevel: k}}"""
    root = tree({"k.core": core, "k.vhd": entity(generics="N : natural")})
    assert Kernel(root / "k.core").spec.parameter_values == {"N": 3}


def test_entities_that_differ_are_refused(tree):
    root = tree(PROJECT | {"old/e.vhd": entity("leaf")})
    with pytest.raises(KernelError, match="leaf is declared differently"):
        Kernel(root / "rtl/k.vhd")
    assert root / "old/e.vhd" in Kernel([root / "rtl/k.vhd", root / "old/e.vhd"], top="k").spec.originals


TYPES = """package p is type mode is (slow, fast); type pair is record a : natural; b : boolean; end record;
type row is array (natural range <>) of integer; subtype nibble is bit_vector(3 downto 0); end;"""


@pytest.fixture
def with_generic(tree):
    def read(subtype, value, test="true"):
        body = f'assert {test} report "not the value" severity failure; m_data <= s_data;'
        text = entity(generics=f"G : {subtype}", context="use work.p.all;", body=body)
        return Kernel(tree({"k.vhd": text, "p.vhd": TYPES}) / "k.vhd", parameters={"g": value})

    return read


@pytest.mark.parametrize(
    ("subtype", "value", "test"),
    [
        ("integer", "-0x10", "G = -16"),
        ("boolean", "TRUE", "G"),
        ("std_logic", True, "G = '1'"),
        ("real", 2, "G = 2.0"),
        ("real", "-1.5e-3", "abs(G + 0.0015) < 1.0e-12"),
        ("time", "10ns", "G = 10 ns"),
        ("string", "", "G'length = 0"),
        ("string", '"); end; --\n', "G'length = 12 and G(G'left) = '\"' and G(G'right) = LF"),
        ("mode", "fast", "G = fast"),
        ("std_logic_vector", "0x01F", 'G = "000000011111"'),
        ("std_logic_vector", "0101", 'G = "0101"'),
        ("unsigned", "3'd5", "G'length = 3 and G = 5"),
        ("unsigned(39 downto 0)", 1 << 39, 'G = x"8000000000"'),
        ("signed(0 to 7)", -128, "G = -128"),
        ("nibble", "0xA", 'G = "1010"'),
        ("row", "3,-4", "G'length = 2 and G(1) = -4"),
        ("pair", (3, True), "G.a = 3 and G.b"),
    ],
)
def test_a_generic_takes_its_value(with_generic, subtype, value, test):
    assert with_generic(subtype, value, test).top == "k"


@pytest.mark.parametrize(
    ("subtype", "value", "message"),
    [
        ("positive", 0, r"k\.vhd:2: "),
        ("integer", 1.5, "whole number"),
        ("integer", 1 << 31, "31 bits"),
        ("integer", "1); end", "takes a number"),
        ("boolean", 2, "takes 0, 1, true or false"),
        ("string", 1, "takes text"),
        ("mode", "faster", r'k\.vhd:2: no declaration for "faster"'),
        ("std_logic_vector", 5, "takes its width from its value"),
        ("unsigned(3 downto 0)", 16, "too few bits for 0x10"),
        ("signed(3 downto 0)", 8, "too few bits"),
        ("unsigned(7 downto 0)", "11", "may be bits or a decimal number"),
    ],
)
def test_a_value_that_a_generic_cannot_take_is_refused(with_generic, subtype, value, message):
    with pytest.raises(KernelError, match=message):
        with_generic(subtype, value)


UNISIM = "library unisim; use unisim.vcomponents.all;"
WIDE = 'm_data <= x"01" when signed(resize(s_data, 40) xor x"00fffffffb") < -5 else s_data;'


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"body": "m_data <= ;"}, r"k\.vhd:6: "),
        ({"body": "m_data <= absent;"}, r'k\.vhd:6: no declaration for "absent"'),
        ({"body": "m_data <= s_data(3 downto 0);"}, r"k\.vhd:6: "),
        ({"body": 'assert false report "too wide" severity failure;'}, r"k\.vhd:6: too wide"),
        ({"body": "m_data <= s_data when s_valid = '1';"}, r"k\.vhd:\d: .*latch"),
        ({"body": "u : entity work.absent;"}, r"(?s)k\.vhd:6: .*absent.*List the file"),
        ({"declarations": "component far is end component;", "body": "u : far;"}, r"k\.vhd:6: .*'far'"),
        ({"context": "library xpm; use xpm.vcomponents.all;"}, r"(?s)k\.vhd:1: .*vendor"),
        ({"context": UNISIM, "body": "u : BSCANE2 port map (TDO => clk);"}, r"(?s)k\.vhd:6: .*vendor cell"),
        ({"declarations": "signal force : bit;", "body": "m_data <= absent;"}, r"k\.vhd:6: .*absent"),
        ({"declarations": "signal a : absent;", "body": "process (all) begin end process;"}, r"k\.vhd:5: "),
        ({"generics": "N : natural"}, "generic N has no default"),
        ({"ports": "pin : inout std_logic"}, r"k\.vhd:4: port pin is an inout"),
        ({"ports": "flag : out natural := 5"}, r"k\.vhd:4: nothing assigns flag"),
        ({"ports": "wide : in unsigned"}, r"k\.vhd:\d: .*(constrain|wide)"),
        ({"body": WIDE}, r"Write the integer as to_signed\(-5, 40\)"),
    ],
)
def test_an_error_is_at_the_users_own_line(tree, parts, message):
    with pytest.raises(KernelError, match=message):
        Kernel(tree({"k.vhd": entity(**parts)}) / "k.vhd")


def test_libraries_that_are_declared_and_not_used_need_no_files(tree):
    assert Kernel(tree({"k.vhd": entity(context=f"library spare; {UNISIM}")}) / "k.vhd").top == "k"


def test_a_component_may_be_a_vendors_cell(tree):
    component = "component FDRE is port (C, CE, R, D : in std_logic; Q : out std_logic); end component;"
    text = entity(declarations=component, body="u : fdre port map (clk, '1', '0', s_data(0), m_data(0));")
    assert Kernel(tree({"k.vhd": text}) / "k.vhd").spec.files[-1].name == "xilinx_FDRE.sv"


def test_an_entity_under_a_verilog_top_is_explained(tree):
    root = tree({"k.vhd": entity(), "top.v": "module top(input in_valid, in_data); k u(); endmodule"})
    with pytest.raises(KernelError, match="It is VHDL, which cannot lie under Verilog"):
        Kernel([root / "top.v", root / "k.vhd"], top="top")


def test_a_table_that_textio_reads_is_read_anew(tree):
    declarations = """impure function first return integer is
      file f : text open read_mode is "n.txt"; variable l : line; variable n : integer;
      begin readline(f, l); read(l, n); return n; end; constant N : integer := first;"""
    text = entity(context="use std.textio.all;", declarations=declarations, body="m_data <= s_data + N;")
    for number in (1, 2):
        kernel = Kernel(tree({"k.vhd": text, "n.txt": f"{number}\n"}) / "k.vhd")
        assert f"+ 8'b{number:08b}" in kernel.spec.code.verilog()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "VHDL needs GHDL"),
        ('echo "GHDL 2.0.0 (Debian 2.0.0+dfsg-6.2) [Dunoon edition]"', "is GHDL 2.0.0, which is too old"),
        ("{ghdl} \"$@\" | {sed} 's/>>>/>>/'", "miscompiles signed arithmetic"),
    ],
)
def test_a_ghdl_that_is_absent_old_or_wrong_is_refused(tree, tmp_path, monkeypatch, script, message):
    if script:
        (tmp_path / "ghdl").write_text(
            f"#!/bin/sh\n{script.format(ghdl=ghdl.find(), sed=shutil.which('sed'))}\n"
        )
        (tmp_path / "ghdl").chmod(0o755)
    monkeypatch.setattr(shutil, "which", lambda _: script and str(tmp_path / "ghdl"))
    with pytest.raises(KernelError, match=f"{message}.*{re.escape(ghdl.GET_NEWER)}"):
        Kernel(tree({"k.vhd": entity()}) / "k.vhd")


@pytest.mark.parametrize(
    ("branches", "is_low"),
    [
        ("if rst = '0' then m_data <= (others => '0'); else m_data <= s_data;", True),
        ("if rst = '0' then m_data <= s_data; else m_data <= x\"00\";", False),
        ("if rst = '1' then m_data <= x\"00\"; else m_data <= s_data;", False),
    ],
)
def test_a_reset_whose_low_level_selects_constants_is_active_low(tree, branches, is_low):
    body = f"process (clk) begin if rising_edge(clk) then {branches} end if; end if; end process;"
    kernel = Kernel(tree({"k.vhd": entity(ports="rst : in std_logic", body=body)}) / "k.vhd")
    assert [reset.active_low for reset in kernel.interface.resets] == [is_low]


def test_a_file_from_windows_may_have_any_comments(tree):
    text = "\ufeff-- Grüße … 滤波器 entity other is\n" + entity(generics="N : natural := 1 -- größe; M\n")
    kernel = Kernel(tree({"größe/K.VHD": text.replace("\n", "\r\n")}) / "größe/K.VHD", parameters={"N": 2})
    assert (kernel.top, kernel.spec.parameter_values) == ("k", {"N": 2})


def adding(name, entity_name="k"):
    return f"architecture a{name} of {entity_name} is begin m_data <= s_data + {name}; end;\n"


@pytest.mark.parametrize(
    ("files", "listed", "added"),
    [
        ({"k.vhd": entity() + adding(1) + adding(2)}, "k", 2),
        ({"k.vhd": entity(), "a.vhd": adding(1), "b.vhd": adding(2)}, "kba", 1),
        ({"k.vhd": entity(), "a.vhd": adding(1), "b.vhd": adding(2)}, "kab", 2),
        ({"k.vhd": entity(body=f"u : entity work.leaf {CHILD}")}, "k", 2),
        ({"k.vhd": entity(body=f"u : entity work.leaf(a1) {CHILD}")}, "k", 1),
    ],
)
def test_the_default_architecture_is_the_last(tree, files, listed, added):
    root = tree(files | {"leaf.vhd": entity("leaf") + adding(1, "leaf") + adding(2, "leaf")})
    kernel = Kernel([root / f"{name}.vhd" for name in listed], top="k")
    assert re.findall(r"\+ 8'b(\d+)", kernel.spec.code.verilog()) == [f"{added:08b}"]


def test_a_default_architecture_beside_a_named_one_is_refused(tree):
    body = f"u : entity work.leaf {CHILD} v : entity work.leaf(a1) {CHILD.replace('m_data', 'open')}"
    root = tree(
        {"k.vhd": entity(body=body), "leaf.vhd": entity("leaf") + adding(1, "leaf") + adding(2, "leaf")}
    )
    with pytest.raises(KernelError, match=r"Write leaf\(a2\)"):
        Kernel(root / "k.vhd")
