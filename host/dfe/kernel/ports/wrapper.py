"""Refuses ports that are no streams, with the skeleton of a wrapper that makes them so."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from dfe.errors import KernelError
from dfe.kernel.literals import identifier
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names

# A bus is there if, for each group, some port's name has one of its words.
_BUSES = {
    "an AXI": [{"awaddr", "araddr"}, {"awvalid", "arvalid"}],
    "a Wishbone": [{"cyc"}, {"stb"}, {"adr", "addr", "we"}],
    "an APB": [{"psel"}, {"penable"}],
    "an AHB": [{"haddr"}, {"htrans"}],
    "an Avalon-MM": [{"address"}, {"writedata", "readdata"}],
}

_SKELETON = """\
{top}: {cause}, but a kernel has only streams, scalars, AXI masters and one AXI4-Lite, APB or \
Wishbone slave. Wrap it, starting from this:

module {wrapper} (
    input  logic        clk,
    input  logic        rst,
    input  logic [31:0] s_axis_tdata,
    input  logic        s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tvalid,
    input  logic        m_axis_tready
);
  {module} core (
{connections}
  );
endmodule"""


def refuse_buses(top: str, ports: Sequence[KernelPort], settled: Collection[str]) -> None:
    """`settled` are the ports that the user has given a role."""
    words = {port.name: _bus_words(port.name) for port in ports if port.name not in settled}
    for bus, groups in _BUSES.items():
        signs = [next((name for name in words if words[name] & group), "") for group in groups]
        if all(signs):
            raise wrapper_error(top, f"{' and '.join(signs)} belong to {bus} memory-mapped bus", ports, {})


def wrapper_error(
    top: str, cause: str, ports: Sequence[KernelPort], others: Mapping[str, str]
) -> KernelError:
    """`others` says what each port is that no `KernelPort` can describe."""
    rows = [(port.name, _connection(port), names.describe(port)) for port in ports]
    rows += [(name, "", note) for name, note in others.items()]
    calls = [f".{identifier(name)}({signal})," for name, signal, _ in rows]
    calls[-1] = calls[-1].removesuffix(",")
    width = max(map(len, calls))
    lines = [f"      {call:{width}}  // {note}" for call, (_, _, note) in zip(calls, rows, strict=True)]
    return KernelError(
        _SKELETON.format(
            top=top,
            cause=cause,
            wrapper=identifier(f"{top}_wrapper"),
            module=identifier(top),
            connections="\n".join(lines),
        )
    )


def _bus_words(name: str) -> set[str]:
    words = names.words(name)
    return {*words, *(first + second for first, second in pairwise(words))}


def _connection(port: KernelPort) -> str:
    if names.is_clock(port):
        return "clk"
    if names.is_reset(port):
        return "!rst" if names.is_active_low(port) else "rst"
    return ""
