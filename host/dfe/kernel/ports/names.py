"""What the words in a port's name mean."""

import functools
import re

from dfe.kernel.port import EdgeSensitivity, KernelPort

Words = tuple[str, ...]

MARKERS = {"i", "o"}
DIRECTIONS = MARKERS | {"in", "out", "input", "output"}
BUNDLES = {"bits", "payload"}
"""What Chisel and SpinalHDL put between a stream's stem and its fields."""
DATA = {"data", "tdata", "din", "dout", "dat"}
FIFO_STATES = {"level", "fill_level", "data_count", "empty", "full"} | {
    f"{near}_{state}" for near in ("alm", "almost") for state in ("empty", "full")
}
"""What follows an output's stem in the ports that speak of its FIFO, and not of a beat."""
REFUSALS = ("busy", "full", "stall")
"""Words for the inverse of a ready."""

_SPELLINGS = {
    "valid": "valid tvalid vld",
    "ready": "ready tready rdy accept",
    "last": "last tlast eop endofpacket",
    "first": "first tfirst sop startofpacket",
    "keep": "keep tkeep",
    "strb": "strb tstrb",
    "user": "tuser",
    "id": "tid",
    "dest": "tdest",
    "sideband": "twakeup",
}
ROLES = {word: role for role, spellings in _SPELLINGS.items() for word in spellings.split()}
_VALID = "stb strobe req val v dv dval wr_en wren wr we write push put empty_n nd"
_READY = "ack gnt grant rd_en rden rd read pop get full_n rfd"
LIKELY_ROLES = ROLES | dict.fromkeys(_VALID.split(), "valid") | dict.fromkeys(_READY.split(), "ready")
"""`ROLES`, and the words that only suggest one."""

_WORD = re.compile(r"[A-Z]*(?:RESET|RST)n(?![a-z])|[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_RUN_TOGETHER = re.compile(
    r"(?!invalid)(i|o|s|m|r|w|in|out|din|dout|data)?(t?(?:valid|ready|data|last|keep)|vld|rdy)(in|out)?(\d*)"
)
_PHRASES: dict[Words, str] = {
    **{
        ("t", word): f"t{word}"
        for word in ("valid", "ready", "data", "last", "keep", "strb", "user", "id", "dest")
    },
    ("ap", "vld"): "vld",
    ("ap", "ack"): "rdy",
    ("start", "of", "packet"): "sop",
    ("end", "of", "packet"): "eop",
}

_CLOCK = re.compile(r"(.*_)?a?(clk|clock)_?\d*")
_ODD_CLOCK = re.compile(r"(.*_)?([a-z]*clk|[a-z]*clock|ck)\d*(_.*)?")
_HAS_CLOCK = re.compile(r".*(clk|clock).*")
_RESET = re.compile(r"(.*_)?n?[as]?(rst|reset)\d*(_?(n|ni|b|l|x|low))?")
_ODD_RESET = re.compile(r"(.*_)?(?!burst|first|worst|preset$)([a-z]{0,3}rst|[a-z]*reset)[nb]?\d*(_.*)?")
_ACTIVE_LOW = re.compile(
    r"(.*_)?(n|not)_?[as]?(rst|reset).*|.*(rst|reset)\d*(_?[blx]|n_.*|(.*_)?(n|ni|low|an|neg|bar|rbi))"
)
_ENABLE = re.compile(
    r"(io_|ap_)?(ce|cke|en|ena|enable)|(.*_)?a?(clk|clock)_?(en|ena|enable)|ap_(start|continue)"
)
_STATUS = {"busy", "idle", "done", "full", "empty", "stall", "flush", "clear", "clr"}


@functools.lru_cache(maxsize=4096)
def spelled(name: str) -> Words:
    """The words of a name in snake or camel case, as they are written."""
    found: list[str] = []
    for word in _WORD.findall(name):
        if parts := _RUN_TOGETHER.fullmatch(word.lower()):
            found += [word[slice(*parts.span(n))] for n in range(1, 5) if parts[n]]
        else:
            found.append(word)
        for size in (2, 3):
            if phrase := _PHRASES.get(tuple(part.lower() for part in found[-size:])):
                found[-size:] = [phrase]
    return tuple(found)


def words(name: str) -> Words:
    """The words of a name, in lower case."""
    return tuple(word.lower() for word in spelled(name))


def core(name: str) -> Words:
    """The words without `i_` or `o_` before them, or else `_i` or `_o` after them."""
    found = words(name)
    if len(found) > 1 and found[-1] in MARKERS:
        return found[:-1]
    return found[1:] if len(found) > 1 and found[0] in MARKERS else found


def undirected(found: Words) -> Words:
    """The words without those that only give a direction."""
    return tuple(word for word in found if word not in DIRECTIONS)


def last_word(port: KernelPort) -> str:
    """The last word that is no direction, or the last two if they suggest a role, as `wr_en` does."""
    found = undirected(words(port.name))
    return "_".join(found[-2:]) if "_".join(found[-2:]) in LIKELY_ROLES else "".join(found[-1:])


def numbered(name: str, number: int) -> str:
    """The name of one element of a port. The number goes last, or before a direction that stands there."""
    stem, _, last = name.rpartition("_")
    return f"{stem}_{number}_{last}" if stem and last.lower() in DIRECTIONS else f"{name}_{number}"


def as_written(name: str, part: Words) -> str:
    """The stretch of `name` that these words came from."""
    found = re.search("[^a-z0-9]*".join(part) + "(?![a-z])", name, re.IGNORECASE) if part else None
    found = found or re.search("[^a-z0-9]*".join(part), name, re.IGNORECASE)
    return found[0] if found else "_".join(part)


def is_clock(port: KernelPort, *, loosely: bool = False) -> bool:
    """Whether it is named like a clock. Odd names such as `clk_sys` count only `loosely`."""
    return _is(_ODD_CLOCK if loosely else _CLOCK, port) and not is_enable(port) and not is_reset(port)


def is_working_clock(port: KernelPort) -> bool:
    """Whether it clocks logic, and has `clk` or `clock` anywhere in its name."""
    return EdgeSensitivity.CLOCK in port.edges and _is(_HAS_CLOCK, port) and not is_reset(port, loosely=True)


def is_reset(port: KernelPort, *, loosely: bool = False) -> bool:
    """Whether it is named like a reset. Odd names such as `hresetn` count only `loosely`."""
    return _is(_ODD_RESET if loosely else _RESET, port)


def is_active_low(port: KernelPort) -> bool:
    """By its name, or because it is the `rst` of `posedge clk or negedge rst`."""
    return _is(_ACTIVE_LOW, port) or port.edges == EdgeSensitivity.FALLING


def is_enable(port: KernelPort) -> bool:
    """Whether it is named like an enable of the whole kernel."""
    return _is(_ENABLE, port)


def is_high_if_unset(port: KernelPort) -> bool:
    """An enable is, and so is the `tready` of a stream that the kernel only watches.

    So is `start_full_n`, with which the next process of an HLS dataflow lets this one start.
    """
    return is_enable(port) or (
        port.width == 1 and (last_word(port) == "tready" or port.name == "start_full_n")
    )


def is_status(port: KernelPort) -> bool:
    """Whether it speaks of the whole kernel, and so belongs to no beat."""
    return port.width == 1 and "_".join(undirected(words(port.name))) in _STATUS


def describe(port: KernelPort) -> str:
    """Its direction and range, as Verilog declares them."""
    return ("input" if port.is_input else "output") + (f" [{port.width - 1}:0]" if port.width > 1 else "")


def _is(pattern: re.Pattern[str], port: KernelPort) -> bool:
    found = words(port.name)
    is_field = found[-2:-1] and found[-2] in BUNDLES  # as in `io_in_bits_reset`
    if is_field or not port.is_input or port.width > 1:
        return False
    return bool(pattern.fullmatch("_".join(undirected(found))))


@functools.lru_cache(maxsize=4096)
def squashed(port: KernelPort) -> str:
    """Its name in lower case, with no underscores and no words for a direction or a bundle."""
    return "".join(word for word in undirected(words(port.name)) if word not in BUNDLES)
