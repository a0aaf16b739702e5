"""Runs GHDL's synthesis, and words its errors."""

import functools
import re
import shutil
import subprocess
import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from dfe.errors import KernelError, translate_emulator_errors
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.vhdl import ieee
from dfe.kernel.vhdl.rewrites import rewritten
from dfe.kernel.vhdl.scan import VhdlUnit, scan_vhdl
from dfe_emu.tools import run_all

OLDEST = 5
TIMEOUT_S = 300
MEMORY_KIB = 8 << 20
GET_NEWER = (
    f"Install GHDL {OLDEST} or newer: `apt install ghdl` on Debian 13, or one of its own releases. "
    "On Debian 12, OpenDFE's script .ci/ghdl installs Debian 13's"
)
_VERSION_TIMEOUT_S = 20
_IN_FOLDER = (
    "/bin/sh",
    "-c",
    f'ulimit -v {MEMORY_KIB} 2>/dev/null; out=$1; cd "$2" && shift 2 && exec "$@" >"$out" 2>"$out.log"',
    "sh",
)
_MESSAGE = re.compile(
    r"^(.+?):(\d+):(\d+):(?:(error|warning|note):|\((?:assert|report) (\w+)\):)? *(.*)", re.MULTILINE
)
_RESERVED = re.compile(
    r"(?i)\b(assume|context|cover|default|fairness|force|parameter|property|protected"
    r"|release|restrict|sequence|strong)\b.*\n *\^"
)
_ERRORS_SHOWN = 3
_CURES = {
    r"unit \S+ not found|cannot find resource library|no architecture": "List the file that declares it",
    r'(?i)library "(unimacro|xpm|altera\w*|lpm|sb_ice\w*|ecp5\w*|machxo\w*|gw\w+)"': (
        "That is a vendor's library. Declare its cells as components instead, or write plain VHDL"
    ),
    "latch infered|latch inferred": "Assign the signal on every path through its process",
    "unhandled|not handled|unsupported|not supported|dynamic": (
        "GHDL cannot synthesize that. Write it another way, or try a newer GHDL"
    ),
}


@functools.cache
def version(program: str) -> str:
    """The first line of its version. Raises `KernelError` for one that is too old."""
    if not (found := re.match(r"GHDL (\d+)\.\S+.*", _ask(program, "--version"))):
        raise KernelError(f"{program} does not give a version of GHDL. {GET_NEWER}")
    if int(found[1]) < OLDEST:
        raise KernelError(
            f"{program} is {' '.join(found[0].split()[:2])}, which is too old: such versions write Verilog "
            f"that computes something else than the VHDL. {GET_NEWER}"
        )
    return found[0]


@functools.cache
def _library_folder(program: str) -> Path:
    if not (found := re.search(r"(?m)^library directory: (.+)", _ask(program, "--disp-config"))):
        raise KernelError(f"{program} does not say where its libraries are. {GET_NEWER}")
    return Path(found[1])


def _ask(program: str, flag: str) -> str:
    try:
        done = subprocess.run([program, flag], capture_output=True, timeout=_VERSION_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")


def find() -> str:
    """The GHDL on PATH. Raises `KernelError` if there is none that is new enough."""
    if not (program := shutil.which("ghdl")):
        raise KernelError(f"VHDL needs GHDL, and none is on PATH. {GET_NEWER}")
    version(program)
    return program


class GhdlSession:
    """Runs of GHDL on one set of files. The first settles the standard, and the folder for `textio`."""

    def __init__(
        self,
        files: Sequence[tuple[str, Path]],
        scratch: Path,
        stand_ins: Mapping[Path, Path],
        unused: Collection[tuple[Path, VhdlUnit]] = (),
    ) -> None:
        """`stand_ins` are the user's files that messages name in place of those that we wrote.

        `unused` are architectures that GHDL must not take for a default.
        """
        self._unused = unused
        self._program, self._scratch, self._stand_ins = find(), scratch, dict(stand_ins)
        self._files = [(library, self._rewritten(path)) for library, path in files]
        self._top = files[-1][1]
        self._standards = ["08", "93c"]
        self._folders = list(dict.fromkeys([self._top.parent, Path.cwd()]))
        self.warnings: list[tuple[Path, int, str]] = []

    def synthesize(self, own: Path, top: str, form: str) -> str:
        """The design in that form of output. `own` joins the last file's library."""
        failures = []
        for standard in self._standards:
            for folder in self._folders:
                has_failed, output, log = self._run(standard, folder, own, top, form)
                if not has_failed:
                    self._standards = [standard, *(one for one in self._standards if one != standard)]
                    found = (one for one in _MESSAGE.finditer(log) if one[4] == "warning")
                    self.warnings = [(Path(self._as_users(one[1])), int(one[2]), one[6]) for one in found]
                    return self._as_users(output)
                if "cannot open file" not in log:
                    break
            failures.append(self._as_users(log))
        # The older standard's errors count only if it got past a name that the newer one reserves.
        first, second = (next(iter(_errors(log)), None) for log in failures)
        is_further = first and second and first[1] == second[1] and int(second[2]) > int(first[2])
        raise KernelError(_described(failures[bool(is_further and _RESERVED.search(failures[0]))], self._top))

    def _run(self, standard: str, folder: Path, own: Path, top: str, form: str) -> tuple[bool, str, str]:
        output = self._scratch / "output"
        flags = [
            f"--std={standard}",
            "-frelaxed",
            "-fsynopsys",
            "-fexplicit",
            "-C",
            "-fno-color-diagnostics",
            f"--out={form}",
        ]
        files = ["--work=ieee", *map(str, ieee.sources(_library_folder(self._program), standard))]
        files += [word for library, path in self._files for word in (f"--work={library}", str(path))]
        command = [
            self._program,
            "--synth",
            f"--workdir={self._scratch}",
            *flags,
            *files,
            str(self._rewritten(own)),
            "-e",
            top,
        ]
        with translate_emulator_errors():
            failure = run_all(
                [[*_IN_FOLDER, output, folder, *command]],
                self._scratch,
                threading.Event(),
                timeout_s=TIMEOUT_S,
            )
        text, log = (
            path.read_text(errors="replace") if path.exists() else ""
            for path in (output, output.with_suffix(".log"))
        )
        return bool(failure), text, log + text[-2000:] * bool(failure)

    def _rewritten(self, path: Path) -> Path:
        """The file itself, unless GHDL needs it changed."""
        unused = [unit for own, unit in self._unused if own == path]
        content = rewritten(scan_vhdl(path), unused).encode("latin-1")
        if not content or content == path.read_bytes():
            return path
        copy = self._scratch / f"copy{len(self._stand_ins)}.vhd"
        copy.write_bytes(content)
        self._stand_ins[copy] = self._stand_ins.get(path, path)
        return copy

    def _as_users(self, text: str) -> str:
        for ours, theirs in self._stand_ins.items():
            text = text.replace(str(ours), str(theirs))
        return text


def _errors(log: str) -> list[re.Match[str]]:
    return [one for one in _MESSAGE.finditer(log) if (one[4] or one[5]) not in ("warning", "note")]


def _described(log: str, top: Path) -> str:
    lines = [f"{as_typed(Path(one[1]))}:{one[2]}: {one[6]}" for one in _errors(log)]
    if not lines and "GHDL Bug occurred" in log:
        return f"GHDL crashed on {as_typed(top)}. That is a fault of the tool: try a newer one\n{log[-600:]}"
    if not lines:
        lines = [f"{as_typed(top)}: {text}" for text in re.findall(r"error: *(.*)", log) or [log[-600:]]]
    text = "\n".join(list(dict.fromkeys(lines))[:_ERRORS_SHOWN])
    cures = [cure for sign, cure in _CURES.items() if re.search(sign, text)]
    return "\n".join([text, *cures[-1:]])
