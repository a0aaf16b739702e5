"""Finds the variables that `harness/idle_cycles.h` needs, in the model of a board with a UART."""

import re
from collections.abc import Iterable

from dfe_emu.observer.dependence import owner_of
from dfe_emu.observer.generated import GeneratedModel

_PORT = (
    *(
        "from_pins/unsettled",
        "from_pins/level",
        "from_pins/symbols_left",
        "rx_tdata",
        "from_pins/wait_cycles",
    ),
    *("to_pins/symbols_left", "to_pins/rest", "to_pins/wait_cycles"),
)
"""Under the host's link. The pin that it drives comes last."""
_TIMERS = ("/sender/timer$", r"(?:slot\d|timer)/quiet$", "/packer/waited$")
"""Each counts up, and is compared with nothing but a power of two."""
_NOTES = "/history/time_at$|/__Vdly__"
"""What the next cycle that runs will write before it reads: a time, and Verilator's copies of registers."""


def idle_tables(model: GeneratedModel) -> str | None:
    """Their places, as C++. None if one is missing, so that no cycle can be skipped."""
    paths = {re.sub(r"__DOT__|\.|__PVT__", "/", name).replace("//", "/"): name for name in model.bits}
    shell = {path: name for path, name in paths.items() if owner_of(name) is None}

    def ending(pattern: str) -> list[str]:
        return [name for path, name in shell.items() if re.search(pattern, path)]

    port = [*(ending(f"^TOP/dfe_top/system/host/{path}$") for path in _PORT), ending("^TOP/uart_tx$")]
    gates, slots = (
        ending(r"slot\d/clock_gate/level$"),
        set(re.findall(r"DFE_(?:CONTROL|RESULT)\((\d)", model.text)),
    )
    timers = [ending(f"^(?!.*__Vdly__).*{timer}") for timer in _TIMERS]
    if any(len(found) != 1 for found in port) or len(gates) < len(slots) or not (timers[0] and timers[1]):
        return None
    lists = {
        "port": [name for (name,) in port],
        "timers": [name for found in timers for name in found],
        "clock_gates": gates,
        "arrays": [name for name, bits in model.bits.items() if not bits],
        "notes": ending(_NOTES),
    }
    return "".join(
        f"const idle_cycles::Span idle_cycles::{title}[] = {{{_spans(names)}{{}}}};\n"
        for title, names in lists.items()
    )


def _spans(names: Iterable[str]) -> str:
    return "".join(f"{{offsetof(Vmodel__Syms, {name}), sizeof(Vmodel__Syms::{name})}}," for name in names)
