"""VHDL kernels, run against Python's arithmetic."""

import pickle

import numpy as np
import pytest

import dfe
from dfe.checking.lint import lint
from tests.support.ghdl import IEEE, entity, needs_ghdl

pytestmark = [pytest.mark.slow, needs_ghdl]


def remainder(a, b):
    return abs(a) % abs(b) * (1 if a >= 0 else -1)


OPERATORS = {
    "shift_right(a, n)": lambda a, b: a >> (b & 7),
    "shift_left(a, n)": lambda a, b: a << (b & 7),
    "signed(shift_right(unsigned(a), n))": lambda a, b: a % 2**40 >> (b & 7),
    "signed(rotate_left(unsigned(a), 3))": lambda a, b: a << 3 | a % 2**40 >> 37,
    "signed(rotate_right(unsigned(a), n))": lambda a, b: a % 2**40 >> (b & 7) | a << 40 - (b & 7),
    "a mod b": lambda a, b: a % b,
    "a rem b": remainder,
    "a / b": lambda a, b: (a - remainder(a, b)) // b,
    "resize(a mod (-7), 40)": lambda a, b: a % -7,
    "a + (-5)": lambda a, b: a - 5,
    "resize(a * (-3), 40)": lambda a, b: a * -3,
    "a when a < -7 else b": lambda a, b: a if a < -7 else b,
    "minimum(a, b)": min,
    "maximum(a, b)": max,
    "abs a": lambda a, b: abs(a),
    "to_signed(to_integer(b) mod 5, 40)": lambda a, b: b % 5,
    "to_signed(to_integer(b) / 4, 40)": lambda a, b: int(b / 4),
    "to_signed(to_integer(b) rem 4, 40)": lambda a, b: remainder(b, 4),
    "to_signed(minimum(to_integer(b), -2), 40)": lambda a, b: min(b, -2),
    "resize(a(n + 3 downto n), 40)": lambda a, b: (a >> (b & 7) & 15 ^ 8) - 8,
    "to_signed(table(n), 40)": lambda a, b: (5, -1, 7, -300, 0, 2, -2, 9)[b & 7],
}


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_signed_operators_compute_what_the_vhdl_says(tmp_path, board):
    outputs = ", ".join(f"{'pq'[n % 2]}_y{n}" for n in range(len(OPERATORS)))
    body = "\n".join(f"{'pq'[n % 2]}_y{n} <= {text};" for n, text in enumerate(OPERATORS))
    (tmp_path / "k.vhd").write_text(f"""{IEEE}
entity k is port (s_valid : in std_logic; s_a, s_b : in signed(39 downto 0);
  p_valid, q_valid : out std_logic; {outputs} : out signed(39 downto 0)); end;
architecture rtl of k is
  signal a, b : signed(39 downto 0); signal n : natural range 0 to 7;
  constant table : integer_vector(0 to 7) := (5, -1, 7, -300, 0, 2, -2, 9);
begin p_valid <= s_valid; q_valid <= s_valid; a <= s_a; b <= s_b; n <= to_integer(unsigned(b(2 downto 0)));
{body}
end;""")
    rng = np.random.default_rng(1)
    x = np.zeros(300, [("a", np.int64), ("b", np.int64)])
    x["a"] = rng.integers(-(2**36), 2**36, 300) >> rng.integers(0, 36, 300)
    x["b"] = rng.integers(1, 1000, 300) * rng.choice([-1, 1], 300)
    got = dfe.run(tmp_path / "k.vhd", x, board=board).outputs
    for n, (text, right) in enumerate(OPERATORS.items()):
        assert got["pq"[n % 2]][f"y{n}"].tolist() == [
            (right(a, b) + 2**39) % 2**40 - 2**39 for a, b in x.tolist()
        ], text


RAMS = f"""{IEEE}
entity rams is port (clk, s_valid, s_write : in std_logic; s_to, s_from : in unsigned(1 downto 0);
  s_value : in unsigned(7 downto 0); m_valid : out std_logic := '0';
  m_old, m_new, m_shared, m_late, m_count : out unsigned(7 downto 0)); end;
architecture rtl of rams is
  type ram is array (0 to 3) of unsigned(7 downto 0);
  constant start : ram := (x"01", x"02", x"03", x"04");
  signal old, late : ram := start;
  shared variable common : ram := start;
  signal bit_count : unsigned(7 downto 0) := x"50";
  signal force, logic : std_logic := '0';
begin
  process (clk) variable fresh : ram := start; begin
    if rising_edge(clk) then
      m_valid <= s_valid;
      if s_valid = '1' and s_write = '1' then
        old(to_integer(s_to)) <= s_value; fresh(to_integer(s_to)) := s_value;
        common(to_integer(s_to)) := s_value; late(to_integer(s_to)) <= s_value;
      end if;
      m_old <= old(to_integer(s_from)); m_new <= fresh(to_integer(s_from));
      m_shared <= common(to_integer(s_from));
      assert s_value /= 7 report "seven" severity warning;
    end if;
  end process;
  process (clk) begin if rising_edge(clk) then m_late <= late(to_integer(s_from)); end if; end process;
  process (clk, force) begin
    if force = '1' then bit_count <= x"00";
    elsif rising_edge(clk) then if s_valid = '1' then bit_count <= bit_count + 1; end if; end if;
  end process;
  force <= logic; m_count <= bit_count;
end;"""


@pytest.mark.parametrize("board", ["emu", "netlist"])
def test_memories_and_initial_values_of_vhdl_93_behave_as_written(tmp_path, board):
    (tmp_path / "rams.vhd").write_text(RAMS)
    rng = np.random.default_rng(2)
    x = np.zeros(100, [(name, np.uint8) for name in ("write", "to", "from", "value")])
    for name, limit in zip(x.dtype.names, (2, 4, 4, 256), strict=True):
        x[name] = rng.integers(0, limit, 100)
    ram, right = [1, 2, 3, 4], []
    for count, (write, to, source, value) in enumerate(x.tolist(), 0x51):
        old = ram[source]
        ram[to] = value if write else ram[to]
        right.append((old, ram[source], ram[source], old, count))
    assert dfe.run(tmp_path / "rams.vhd", x, board=board).data.tolist() == right


RECORDS = f"""{IEEE}
package beats is
  subtype sample is signed(7 downto 0);
  type pair is array (0 to 1) of sample;
  type payload is record taps : pair; shift : integer range -4 to 3; end record;
  type forward is record tValid : std_logic; data : payload; end record;
  type backward is record tReady : std_logic; end record;
end;
{IEEE} use work.beats.all;
entity turn is
  generic (OFFSET : sample := x"00");
  port (clk, rst : in std_logic; sMaster : in forward; sSlave : out backward;
        mMaster : out forward; mSlave : in backward; gain : in sample := to_signed(-2, 8));
end;
architecture rtl of turn is begin
  sSlave.tReady <= mSlave.tReady or not mMaster.tValid;
  process (clk) begin
    if rising_edge(clk) then
      if sSlave.tReady then
        mMaster.tValid <= sMaster.tValid;
        mMaster.data.taps <= (sMaster.data.taps(0) + OFFSET, resize(sMaster.data.taps(1) * gain, 8));
        mMaster.data.shift <= -1 - sMaster.data.shift;
      end if;
      if rst = '0' then mMaster.tValid <= '0'; end if;
    end if;
  end process;
end;"""


def test_records_are_streams_of_signed_fields_and_a_port_keeps_its_default(tmp_path):
    (tmp_path / "turn.vhd").write_text(RECORDS)
    kernel = dfe.Kernel(tmp_path / "turn.vhd", parameters={"offset": -10})
    (stream,) = kernel.interface.inputs
    assert [(field.port.width, field.port.signed) for field in stream.fields] == [(8, True)] * 2 + [(3, True)]
    rows = [(n, -n, n % 8 - 4) for n in range(50)]
    x = np.array(rows, [(field.name, np.int8) for field in stream.fields])
    assert x.dtype.names == ("data_taps_0", "data_taps_1", "data_shift")
    got = dfe.run(pickle.loads(pickle.dumps(kernel)), x, stall=0.5).data
    assert got[list(x.dtype.names)].tolist() == [(a - 10, b * -2, -1 - c) for a, b, c in rows]
    assert [message for message in lint(kernel) if message.code == "ERROR" or message.hazard] == []


def test_an_output_that_nothing_assigns_has_its_default(tmp_path):
    ports = "high : out std_logic := '1'; mask : out unsigned(2 downto 0) := (others => '1');"
    ports += " none : out bit := '0'"
    (tmp_path / "k.vhd").write_text(entity(generics="N : integer := -1", ports=ports))
    assert dfe.run(tmp_path / "k.vhd", np.uint8([1])).scalars == {"high": 1, "mask": 7, "none": 0}


def test_a_component_may_be_verilog_and_gets_signed_generics(tmp_path):
    component = """component scale is generic (GAIN : integer; HALF : real);
      port (a : in unsigned(7 downto 0); y : out unsigned(7 downto 0)); end component;"""
    body = "one : scale generic map (GAIN => -2, HALF => 0.5) port map (s_data, m_data);"
    (tmp_path / "k.vhd").write_text(entity(declarations=component, body=body))
    (tmp_path / "cells.v").write_text(
        "module scale #(parameter GAIN = 1, HALF = 0.0) (input [7:0] a, output [7:0] y);\n"
        "assign y = GAIN < 0 && HALF == 0.5 ? ~a : a; endmodule\n"
    )
    assert dfe.run(tmp_path / "k.vhd", np.uint8([1, 2])).data.tolist() == [254, 253]


def test_a_pipeline_on_an_enable_is_aligned(tmp_path):
    (tmp_path / "k.vhd").write_text(f"""{IEEE}
entity k is port (clk, rst, ce : in std_logic; x : in signed(7 downto 0); y : out signed(7 downto 0)); end;
architecture rtl of k is signal a, b : signed(7 downto 0); begin
  process (clk) begin if rising_edge(clk) then
    if rst = '1' then a <= x"00"; b <= x"00"; y <= x"00";
    elsif ce = '1' then a <= x + 1; b <= a + a; y <= 1 - b; end if;
  end if; end process;
end;""")
    assert dfe.run(tmp_path / "k.vhd", [1, -2, 3], stall=0.5).data.tolist() == [-3, 3, -7]


def test_an_enable_whose_default_is_low_stays_low(tmp_path):
    text = entity(ports="en : in std_logic := '0'", body="m_data <= not s_data when en = '1' else s_data;")
    (tmp_path / "k.vhd").write_text(text)
    assert dfe.run(tmp_path / "k.vhd", np.uint8([1])).data.tolist() == [1]


def test_a_case_with_every_value_of_its_bits_is_no_latch(tmp_path):
    def table(values):
        choices = "".join(f'when "{value:02b}" => m_data <= x"{value}7";\n' for value in values)
        case = f"case s_data(1 downto 0) is {choices} when others => null; -- none\n end case;"
        (tmp_path / "k.vhd").write_text(entity(body=f"process (s_data) begin {case} end process;"))
        return tmp_path / "k.vhd"

    assert dfe.run(table([2, 0, 3, 1]), [0, 1, 2, 3]).data.tolist() == [0x07, 0x17, 0x27, 0x37]
    with pytest.raises(dfe.KernelError, match="latch"):
        dfe.Kernel(table([2, 0, 3]))


def test_vhdl_93_may_compare_with_synopsys_and_overload_for_both_kinds_of_vector(tmp_path):
    function = 'function f(a : std_{}_vector) return boolean is begin return a = x"03"; end;'
    (tmp_path / "k.vhd").write_text(
        entity(
            context="use ieee.std_logic_signed.all;",
            declarations=function.format("logic") + function.format("ulogic"),
            body="m_data <= not s_data when f(std_logic_vector(s_data)) else s_data;",
        )
    )
    assert dfe.run(tmp_path / "k.vhd", [2, 3]).data.tolist() == [2, 252]


def test_an_entity_beside_the_top_wins_over_one_elsewhere(tmp_path):
    (tmp_path / "LICENSE").touch()
    for folder, added in (("dec", 2), ("enc", 1)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "step.vhd").write_text(entity("step", body=f"m_data <= s_data + {added};"))
    top = entity(body="one : entity work.step port map (clk, s_valid, s_data, open, m_data);")
    (tmp_path / "enc/k.vhd").write_text(top)
    assert dfe.run(tmp_path / "enc/k.vhd", [5]).data.tolist() == [6]
