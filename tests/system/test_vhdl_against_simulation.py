"""What GHDL's synthesis gets wrong or refuses, run against GHDL's own simulator."""

import subprocess

import numpy as np
import pytest

import dfe
from dfe.kernel.vhdl import ghdl
from tests.support.ghdl import IEEE, entity, needs_ghdl

pytestmark = [pytest.mark.slow, needs_ghdl]

SYNOPSYS = "library ieee; use ieee.std_logic_1164.all, ieee.std_logic_arith.all, IEEE.STD_LOGIC_SIGNED.ALL;"
BENCH = """library ieee; use ieee.std_logic_1164.all, std.textio.all;
entity bench is end;
architecture rtl of bench is
  signal clk : std_logic := '0';
  signal a, b : std_logic_vector(7 downto 0) := x"01";
  signal y : std_logic_vector({high} downto 0);
begin
  kernel : entity work.k port map (clk, '1', a, b, open, y);
  process file beats : text open read_mode is "beats.txt";
    variable l : line; variable x : bit_vector(15 downto 0);
  begin
    while not endfile(beats) loop
      readline(beats, l); read(l, x);
      a <= to_stdlogicvector(x(15 downto 8)); b <= to_stdlogicvector(x(7 downto 0)); wait for 1 ns;
      write(l, to_bitvector(y)); writeline(output, l);
      clk <= '1'; wait for 1 ns; clk <= '0';
    end loop;
    wait;
  end process;
end;"""


def compare(folder, values, declarations="", body="", context=IEEE, standard="08", board="emu"):
    """Each of `values` is an expression of 16 bits."""
    high = 16 * len(values) - 1
    outputs = "\n".join(
        f"m_data({16 * n + 15} downto {16 * n}) <= std_logic_vector({text});" for n, text in enumerate(values)
    )
    (folder / "k.vhd").write_text(f"""{context}
entity k is port (clk, s_valid : in std_logic; s_a, s_b : in std_logic_vector(7 downto 0);
  m_valid : out std_logic; m_data : out std_logic_vector({high} downto 0)); end;
architecture rtl of k is {declarations} begin m_valid <= s_valid; {body}
{outputs}
end;""")
    x = np.random.default_rng(1).integers(0, 256, (300, 2))
    (folder / "beats.txt").write_text("".join(f"{a:08b}{b:08b}\n" for a, b in x))
    (folder / "bench.vhd").write_text(BENCH.format(high=high))
    flags = [f"--std={standard}", "-frelaxed", "-fsynopsys"]
    command = [ghdl.find(), "-c", *flags, "k.vhd", "bench.vhd", "-r", "bench", "--ieee-asserts=disable"]
    lines = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.split()
    right = np.array([[int(line, 2) >> 16 * n & 0xFFFF for n in range(len(values))] for line in lines])
    data = dfe.run(folder / "k.vhd", x, board=board).data
    got = np.ascontiguousarray(data).view(np.uint16).reshape(len(x), -1)
    assert [text for n, text in enumerate(values) if (got[:, n] != right[:, n]).any()] == []


OPERANDS = """signal u : unsigned(4 downto 0); signal s : signed(4 downto 0);
  signal n : natural range 0 to 255; signal i : integer range -128 to 127;
  function f(x : boolean) return unsigned is
  begin if x then return x"0001"; end if; return x"0000"; end;"""
DRIVERS = """u <= unsigned(s_a(4 downto 0)); s <= signed(s_a(4 downto 0));
  n <= to_integer(unsigned(s_b)); i <= to_integer(signed(s_b));"""
PAIRS = (("u", "n"), ("n", "u"), ("s", "i"), ("i", "s"), ("u", "32"), ("s", "(-20)"))
NUMERIC = [
    *(f"f({a} {operator} {b})" for operator in ("=", "/=", "<", "<=", ">", ">=") for a, b in PAIRS),
    *(f"resize({a} {operator} {b}, 16)" for operator in "-*" for a, b in PAIRS),
    *(f"resize({turn}({x}, n), 16)" for turn in ("rotate_left", "rotate_right") for x in "us"),
    *(f"resize({x} {turn} {by}, 16)" for turn in ("rol", "ror") for x in "us" for by in ("i", "7")),
    *(f"resize(resize(arg => s, new_size => {width}), 16)" for width in (1, 3, 5, 9)),
    "resize(i / (s or to_signed(1, 5)), 16)",
    "resize(s mod (2 * i + 1), 16)",
    "resize(shift_right(s, 40), 16)",
    "ieee.numeric_std.resize(ieee.numeric_std.resize(s, 3), 16)",
    "ieee.numeric_std.resize(u, 16)",
    *(f"f(s_a(1 downto 0) {operator} {value})" for operator in ("=", "/=") for value in ('"1-"', '"UU"')),
    *(f"f(s_a(0) {operator} 'X')" for operator in ("=", "/=")),
]
ONLY_2008 = [
    "resize(u sra i, 16)",
    "resize(resize(s, s(2 downto 0)), 16)",
    "to_signed(find_leftmost(u, s_b(0)), 16)",
    "to_signed(find_rightmost(s, s_b(0)), 16)",
]


@pytest.mark.parametrize(("standard", "board"), [("08", "emu"), ("93c", "emu"), ("08", "netlist")])
def test_the_functions_of_numeric_std_follow_the_standard(tmp_path, standard, board):
    values = NUMERIC + ONLY_2008 * (standard == "08")
    only_93 = "signal force : bit;" * (standard != "08")
    compare(tmp_path, values, OPERANDS + only_93, DRIVERS, standard=standard, board=board)


def test_an_integer_minus_a_vector_in_the_packages_of_synopsys(tmp_path):
    values = ["sxt(3 - s_a, 16)", "sxt(conv_integer(s_b) - signed(s_a), 16)", "s_a * s_b", "s_a & (s_b + 1)"]
    compare(tmp_path, values, context=SYNOPSYS)


def test_a_signal_with_a_range_starts_at_its_left_bound(tmp_path):
    declarations = """subtype level is integer range -5 to 1000;
      signal down : integer range 500 downto 0; signal up : positive; signal named : level;
      procedure step(signal x : inout integer range 1 to 1000; signal by : in positive; unused : bit) is
      begin null; end;"""
    body = """process begin wait until rising_edge(clk) and s_valid = '1';
      down <= down - 1 after 0.5 ns; up <= up + 1; named <= named + 1; end process;"""
    values = [f"to_signed({name}, 16)" for name in ("down", "up", "named", "0")]
    compare(tmp_path, values, declarations, body)
    (tmp_path / "k.vhd").write_text((tmp_path / "k.vhd").read_text().replace("0.5 ns", "0.5ns"))
    assert dfe.run(tmp_path / "k.vhd", [(0, 0)]).data.view(np.int16).tolist() == [500, 1, -5, 0]


def test_slices_whose_bounds_are_variables(tmp_path):
    declarations = """signal y : std_logic_vector(15 downto 0);
      function packed(a, b : std_logic_vector) return std_logic_vector is
        variable low, high : natural; variable both : std_logic_vector(15 downto 0) := x"0000";
      begin
        low := 2; high := low; both(high) := '1';
        low := high + 1; high := low + 7; both(high downto low) := a xor b; return both;
      end;"""
    body = """process (all) variable top : integer; variable x : std_logic_vector(15 downto 0); begin
      x := s_a & s_a; top := to_integer(unsigned(s_b(3 downto 0))) - 1;
      x(top downto 0) := not x(top downto 0); y <= x; end process;"""
    compare(tmp_path, ["y", "packed(s_a, s_b)"], declarations, body)


RAM = """process (clk)
  type words is array (0 to 3) of unsigned(7 downto 0); variable ram : words := (others => x"00");
begin if rising_edge(clk) then
  ram(to_integer(s_data(1 downto 0))) := s_data;
  m_data <= ram(to_integer(s_data(3 downto 2))) + 1;
end if; end process;"""


def test_a_read_of_a_ram_that_would_miss_the_write_before_it_is_refused(tmp_path):
    (tmp_path / "k.vhd").write_text(entity(body=RAM))
    with pytest.raises(dfe.KernelError, match=r"k\.vhd:10: GHDL's RAM would miss the write to ram"):
        dfe.Kernel(tmp_path / "k.vhd")


def test_a_matching_case_is_right_or_refused(tmp_path):
    body = 'with s_data(1 downto 0) select? m_data <= x"07" when "1-", x"09" when others;'
    (tmp_path / "k.vhd").write_text(entity(body=body))
    if ghdl.version(ghdl.find()).startswith("GHDL 5.0"):
        with pytest.raises(dfe.KernelError, match=r"k\.vhd:6: this GHDL drops a choice"):
            dfe.Kernel(tmp_path / "k.vhd")
    else:
        assert dfe.run(tmp_path / "k.vhd", [0, 1, 2, 3]).data.tolist() == [9, 9, 7, 7]


def test_the_cells_of_unisim_need_no_declaration(tmp_path):
    body = """dsp : DSP48E1 generic map (USE_DPORT => true,
        AREG => 0, ACASCREG => 0, BREG => 0, BCASCREG => 0,
        DREG => 0, ADREG => 0, MREG => 0, PREG => 0, INMODEREG => 0, OPMODEREG => 0, ALUMODEREG => 0,
        CARRYINREG => 0, CARRYINSELREG => 0)
      port map (A => std_logic_vector(resize(s_data, 30)), D => 25x"2", B => 18x"3", INMODE => "00100",
        OPMODE => "0000101", P => p);
      m_data(6 downto 0) <= unsigned(p(6 downto 0));
      lut : lut2 generic map (INIT => x"2") port map (I0 => s_data(0), I1 => s_data(1), O => m_data(7));
      other : if false generate unused : DSP48E2 port map (CLK => clk); end generate;"""
    context, declarations = (
        "library unisim; use unisim.vcomponents.all;",
        "signal p : std_logic_vector(47 downto 0);",
    )
    (tmp_path / "k.vhd").write_text(entity(context=context, declarations=declarations, body=body))
    assert dfe.run(tmp_path / "k.vhd", range(9)).data.tolist() == [
        3 * (n + 2) + 128 * (n % 4 == 1) for n in range(9)
    ]
