"""The mark for tests that need GHDL."""

import os

import pytest

from dfe.errors import KernelError
from dfe.kernel.vhdl import ghdl


def _why_not():
    try:
        ghdl.find()
    except KernelError as error:
        return str(error)
    return ""


needs_ghdl = pytest.mark.skipif(bool(_why_not()) and not os.environ.get("CI"), reason=_why_not())

IEEE = "library ieee; use ieee.std_logic_1164.all; use ieee.numeric_std.all;"


def entity(name="k", generics="", ports="", declarations="", body="m_data <= s_data;", context=""):
    """A kernel of bytes. Its generics are on line 2, its own ports on line 4 and its body on line 6."""
    return f"""{IEEE} {context}
entity {name} is {generics and f"generic ({generics});"}
port (clk, s_valid : in std_logic; s_data : in unsigned(7 downto 0); m_valid : out std_logic;
  m_data : out unsigned(7 downto 0) {ports and "; " + ports}); end;
architecture rtl of {name} is {declarations} begin m_valid <= s_valid;
{body}
end;
"""
