"""Verilator's lint, on the user's own files so that their waivers count."""

import re
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from dfe.errors import Error, translate_emulator_errors
from dfe.kernel import Kernel
from dfe.kernel.port_roles import roles
from dfe_emu import toolchain
from dfe_emu.tools import run_all

_SEVERAL_DRIVERS = "a signal is assigned in two places. Assign it in one"
_HAZARDS = {
    "LATCH": "a branch of a combinational block leaves the signal unassigned. Give it a default first",
    "UNOPTFLAT": "a combinational loop: the signal depends on itself. Put a register in the path",
    "MULTIDRIVEN": _SEVERAL_DRIVERS,
    "MULTIDRIVENPROC": _SEVERAL_DRIVERS,
    "NORETURN": "the function never sets its result",
}
_UNDRIVEN_OUTPUT = "nothing assigns this output. Look for a misspelt name"

_WRAPPER_FILE = "dfe_wrapper.sv"
_FLAGS = (
    *("--lint-only", "-Wall", "--no-timing", "--relative-includes", "--timescale", "1ns/1ns"),
    *("-Wno-DECLFILENAME", "-Wno-EOFNEWLINE", "-Wno-TIMESCALEMOD"),
    # What a build lets pass must not stop the lint.
    *("-Wno-BLKANDNBLK", "-Wno-PROCASSWIRE", "-Wno-ENUMVALUE"),
)
_PLAIN_VERILOG = "+1364-2005ext+v"
_MESSAGE = re.compile(r"^%(?:Warning|Error)-?(\w*): (.+?):(\d+):(?:\d+:)? (.*)((?:\n .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class LintMessage:
    """One warning or error from Verilator's lint."""

    code: str
    """Verilator's name for the warning, or ERROR."""
    file: str
    line: int
    message: str
    hazard: str | None
    """What is likely wrong, if this is more than a matter of style."""


def lint(kernel: Kernel) -> list[LintMessage]:
    """Lints a kernel. The messages are in the order of files and lines."""
    warnings = _lint(kernel)
    # As in a build, a .v file is plain Verilog only if it is not SystemVerilog.
    if _has_errors(warnings) and not _has_errors(plain := _lint(kernel, _PLAIN_VERILOG)):
        warnings = plain
    if any(warning.hazard == _SEVERAL_DRIVERS for warning in warnings) and _has_netlist(kernel):
        # Verilator counts an `initial` block as a driver, and takes a shared loop variable for a signal.
        warnings = [replace(one, hazard=None) if one.hazard == _SEVERAL_DRIVERS else one for one in warnings]
    return sorted(warnings, key=lambda warning: (warning.file, warning.line))


def _has_netlist(kernel: Kernel) -> bool:
    """Synthesis refuses a signal that does have several drivers."""
    from dfe.bitstream.kernel_netlist import read_netlist

    try:
        read_netlist(kernel)
    except Error:
        return False
    return True


def _has_errors(warnings: list[LintMessage]) -> bool:
    return any(warning.code == "ERROR" for warning in warnings)


def _lint(kernel: Kernel, *flags: str) -> list[LintMessage]:
    outputs = {
        role.port.name
        for role in roles(kernel.interface)
        if not role.port.is_input and role.port not in kernel.interface.sidebands
    }
    warnings: dict[object, LintMessage] = {}
    for code, file, line, message, details in _MESSAGE.findall(_output(kernel, *flags)):
        if file == _WRAPPER_FILE and code:
            continue
        signal = next(iter(re.findall(r"'(?:[^']*\.)?([^'.]*)'", message)), message)
        hazard = _HAZARDS.get(code)
        if code == "UNDRIVEN" and signal in outputs and f"'{kernel.top}'" in details:
            hazard = _UNDRIVEN_OUTPUT
        # Verilator may name one hazard at the declaration, and again at an assignment.
        key = (hazard, file, signal) if hazard else (code, file, line, message)
        warnings.setdefault(key, LintMessage(code or "ERROR", file, int(line), message, hazard))
    return list(warnings.values())


@translate_emulator_errors()
def _output(kernel: Kernel, *flags: str) -> str:
    folders = dict.fromkeys([*kernel.spec.includes, *(path.parent for path in kernel.spec.files), Path.cwd()])
    with tempfile.TemporaryDirectory() as scratch:
        files: list[str | Path] = []
        separator = kernel.spec.code.separator()
        for index, path in enumerate(kernel.spec.files):
            files += [path, f"after{index}.sv"]
            Path(scratch, files[-1]).write_text(separator)
        if kernel.spec.wrapper_text:
            files.append(_WRAPPER_FILE)
            Path(scratch, _WRAPPER_FILE).write_text(kernel.spec.wrapper_text, encoding="utf-8")
        command = toolchain.find().verilate(
            *_FLAGS,
            *flags,
            *(f"-I{folder}" for folder in folders),
            *(f"-D{name}={text}" for name, text in kernel.spec.defines.items()),
            # -G takes no arrays. A wrapper would, but Verilator then reports loops under the wrapper's names.
            *(
                f"-G{name}={text}"
                for name, text in kernel.spec.parameters.items()
                if not text.startswith("'{")
            ),
            *("--top-module", kernel.spec.top),
            *files,
        )
        return run_all([command], Path(scratch), threading.Event()) or ""
