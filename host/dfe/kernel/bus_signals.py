"""The signals of each protocol of a register bus."""

from typing import Literal, NamedTuple

BusProtocol = Literal["AXI4-Lite", "APB", "Wishbone", "chip-select"]
WishboneMode = Literal["classic", "pipelined"]

MAX_DATA_BITS = 128
MAX_ADDRESS_BITS = 32
"""A wider port gets zeros above these."""


class BusSignal(NamedTuple):
    """A signal of a protocol, as its slave has it."""

    is_input: bool
    use: Literal["handshake", "address", "write_data", "read_data", "strobes", "size", "high", "unused"] = (
        "handshake"
    )
    width: int = 0
    """Of a handshake. Any other signal may have any width."""
    if_absent: int = 0
    """What an output counts as, if the slave lacks it."""


_IN, _OUT = BusSignal(True, width=1), BusSignal(False, width=1)
_ADDRESS, _STROBES = BusSignal(True, "address"), BusSignal(True, "strobes")
_WRITE_DATA, _READ_DATA = BusSignal(True, "write_data"), BusSignal(False, "read_data")
_LOW, _OPEN = BusSignal(True, "unused"), BusSignal(False, "unused")

SIGNALS: dict[BusProtocol, dict[str, BusSignal]] = {
    "AXI4-Lite": {
        **dict.fromkeys(("awaddr", "araddr"), _ADDRESS),
        **dict.fromkeys(("awvalid", "wvalid", "bready", "arvalid", "rready"), _IN),
        **dict.fromkeys(("awready", "wready", "bvalid", "arready", "rvalid"), _OUT),
        **dict.fromkeys(("bresp", "rresp"), BusSignal(False, width=2)),
        "wdata": _WRITE_DATA,
        "wstrb": _STROBES,
        "rdata": _READ_DATA,
        **{
            channel + name: _LOW
            for channel in ("aw", "ar")
            for name in ("prot", "cache", "qos", "region", "id", "user")
        },
        **dict.fromkeys(("awsize", "arsize"), BusSignal(True, "size")),
        "wuser": _LOW,
        **dict.fromkeys(("bid", "buser", "rid", "ruser"), _OPEN),
    },
    "APB": {
        **dict.fromkeys(("psel", "penable", "pwrite"), _IN),
        "paddr": _ADDRESS,
        "pwdata": _WRITE_DATA,
        "pstrb": _STROBES,
        "prdata": _READ_DATA,
        "pready": BusSignal(False, width=1, if_absent=1),
        "pslverr": _OUT,
        **dict.fromkeys(("pprot", "pnse", "pauser", "pwuser"), _LOW),
        **dict.fromkeys(("pclken", "pwakeup"), BusSignal(True, "high", width=1)),
        **dict.fromkeys(("pruser", "pbuser"), _OPEN),
    },
    "Wishbone": {
        **dict.fromkeys(("cyc", "stb", "we"), _IN),
        "ack": BusSignal(False, width=1, if_absent=1),
        **dict.fromkeys(("err", "rty", "stall"), _OUT),
        "adr": _ADDRESS,
        "dat_i": _WRITE_DATA,
        "sel": _STROBES,
        "dat_o": _READ_DATA,
        **dict.fromkeys(("cti", "bte", "lock", "tga", "tgc", "tgd_i"), _LOW),
        "tgd_o": _OPEN,
    },
    # It is classic Wishbone with a slave that answers at once, and so has those names. Its `cs` is `stb`.
    "chip-select": {
        **dict.fromkeys(("stb", "we"), _IN),
        "adr": _ADDRESS,
        "dat_i": _WRITE_DATA,
        "dat_o": _READ_DATA,
        "err": _OUT,
    },
}
