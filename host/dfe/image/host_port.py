"""How a host is wired to a board.

A port's `name` is that of its Verilog's folder in `hdl/link`, of its template, and of its harness.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal


@dataclass(frozen=True)
class UsbBridge:
    """The USB chip that carries a board's UART."""

    ids: str
    """Vendor and product, as `0403:6015`."""
    interface: int
    delay_s: float
    choose_by: Literal["serial", "bus", "nothing"]
    product: str = ""
    """Words in its USB product string that tell it from other boards with the same ids."""


@dataclass(frozen=True)
class UartPort:
    """A UART to the host, and one to each neighbour."""

    name: ClassVar[str] = "uart"

    baud: int
    edge_baud: int
    link_words: int
    bridge: UsbBridge = field(repr=False)
    """It does not change an image."""

    @property
    def bytes_per_s(self) -> float:
        """The rate each way. A byte takes ten symbols."""
        return self.baud / 10

    @property
    def label(self) -> str:
        """The rate, for a message."""
        return f"{self.baud:,} baud"

    @property
    def edge_label(self) -> str:
        """Boards can be neighbours if they have the same."""
        return f"{self.edge_baud:,} baud"

    @property
    def hop_s(self) -> float:
        """The longest that a packet takes to a neighbour: time to send a full frame some twenty times."""
        return 50_000 / self.edge_baud


@dataclass(frozen=True)
class EthernetPort:
    """Gigabit Ethernet to the host and to the neighbours."""

    name: ClassVar[str] = "ethernet"
    bytes_per_s: ClassVar[float] = 125e6
    label: ClassVar[str] = "1 Gbit/s"
    edge_label: ClassVar[str] = "1 Gbit/s"
    hop_s: ClassVar[float] = 0.002

    link_words: int
    edge_words: int

    def beside_edges(self, words: int) -> int:
        """Of the RAM that serves the host, what is left in an image with edges."""
        return min(words, 4 * self.edge_words)


@dataclass(frozen=True)
class PciePort:
    """One lane of PCIe Gen2. Such a board has no neighbours."""

    name: ClassVar[str] = "pcie"
    bytes_per_s: ClassVar[float] = 500e6
    label: ClassVar[str] = "PCIe Gen2 x1"
    edge_label: ClassVar[str] = "no edges"
    hop_s: ClassVar[float] = 0.0


Port = UartPort | EthernetPort | PciePort
