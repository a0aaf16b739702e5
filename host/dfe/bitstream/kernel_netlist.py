"""One kernel as Yosys reads it. A build takes that netlist, and `board="netlist"` runs it."""

import functools
import json
import re
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dfe.bitstream import kept_cells, synthesis_errors, tools
from dfe.bitstream.pulls import resolve_pulls
from dfe.bitstream.taint import PREPARE, TaintTracker
from dfe.bitstream.undefined_values import define_undefined
from dfe.bitstream.yosys_json import Json
from dfe.digests import cached_folder, code_digest
from dfe.image.target import TargetHardware
from dfe.kernel import Kernel, literals
from dfe.kernel.control_outputs import control_outputs
from dfe.kernel.interface import KernelInterface
from dfe.kernel.port import KernelPort
from dfe.kernel.spec import KernelCode, MarkedVerilog
from dfe.kernel.verilog.rewrites.early_resets import POWERED, around_reset, flag_declaration
from dfe.kernel.verilog.rewrites.nets import PULL
from dfe_emu import cache

READ_SLANG = "read_slang -j 1 --ignore-timing --ignore-assertions --allow-use-before-declare"
TAINT_ARGUMENT = "dfe_tainted"

_TAINT_FLAG = KernelPort("dfe_taint_flag", is_input=False, width=1)
_JSON, _VERILOG = "kernel.json", "kernel.v"
_OUTER, _INSTANCE = "dfe_outer", "dfe_inner"
_READERS = (
    f"{READ_SLANG} --compat vcs --unroll-limit 70000 --top {_OUTER}",
    # The older reader takes little of SystemVerilog, but more of the old styles.
    "read_verilog -sv -noassert -defer",
)
_SPACE = "dfe_space"
"""Stands for one in a file's name, where the older reader takes none."""
_FLATTEN = (
    f"hierarchy -check -top {_OUTER}; proc; flatten; delete t:$print t:$check t:$scopeinfo; memory_collect"
)
_LOWER = "tribuf -logic; opt_clean; check; write_json read.json"
_HIGH_IMPEDANCE = re.compile(r"(?i)'(s?[bodh]\s*[z?][z?_]*|z)(?![\w?])|\b(buf|not)if[01]\b")
_ASYNCHRONOUS = re.compile(
    r"(?m)(?P<head>always @\(\w+edge (?P<clock>[^,\n]+), (?P<edge>pos|neg)edge)(?P<reset> [^,\n]+)\)$"
)
_WRITE_VERILOG = f"write_verilog -noattr -extmem {_VERILOG}"
_OPTIMIZE = (
    "opt -nodffe -nosdff; fsm; opt; wreduce; peepopt; opt_clean; memory -nomap; "
    "opt -fast -mux_undef -undriven -fine; bwmuxmap; setundef -undriven -zero; opt_clean"
)
"""What each family's script does before it maps words to cells."""


def module_name(kernel: Kernel) -> str:
    """The name of the one module in a kernel's netlist."""
    return f"dfe_netlist_{cache.digest(kernel.digest)[:12]}"


def read_netlist(kernel: Kernel, cancelled: threading.Event | None = None) -> Path:
    """A JSON file of one flat module, before any optimization. Raises `KernelError` if there is none."""
    return cached("netlists", kernel, lambda folder: _read(kernel, folder, cancelled), cancelled) / _JSON


def netlist_with_cells(kernel: Kernel, hardware: TargetHardware, cancelled: threading.Event | None) -> Path:
    """As `read_netlist`, with the vendor cells of that part left as cells."""
    path = read_netlist(kernel, cancelled)
    cells = kept_cells.cells_to_keep(kernel, kernel.spec.code.for_synthesis()[0], hardware)
    while cells:
        fill = functools.partial(_read, kernel, cancelled=cancelled, cells=cells)
        with_cells = cached("netlists", kernel, fill, cancelled, "cells", *sorted(cells)) / _JSON
        (module,) = json.loads(with_cells.read_text())["modules"].values()
        if not (odd := kept_cells.oddly_set(module, cells)):
            return with_cells
        cells -= odd
    return path


def black_box(kernel: Kernel) -> Kernel:
    """A kernel with the same ports and no text, whose top is the module of the netlist."""
    top = module_name(kernel)
    return Kernel(
        replace(kernel.spec, top=top, parameters={}, global_names=frozenset([top]), code=KernelCode())
    )


def optimized_netlist(kernel: Kernel, cancelled: threading.Event | None = None) -> Path:
    """A JSON file of the optimized netlist. Its Verilog and memory files lie beside it."""
    source = read_netlist(kernel, cancelled)

    def fill(folder: Path) -> None:
        shutil.copy(source, folder / "read.json")
        _convert(kernel, folder, f"{_OPTIMIZE}; write_json {_JSON}; {_WRITE_VERILOG}", cancelled)

    return cached("netlists", kernel, fill, cancelled, "optimized") / _JSON


def netlist_kernel(kernel: Kernel, cancelled: threading.Event | None = None) -> Kernel:
    """A kernel whose Verilog is written from this one's optimized netlist, unless this is one already."""
    if isinstance(kernel.spec.code, _NetlistCode):
        return kernel
    return _written_kernel(kernel, optimized_netlist(kernel, cancelled).parent)


def tainted_kernel(kernel: Kernel) -> Kernel:
    """As `netlist_kernel`, but it inverts each bit of an output that may depend on its state at the start.

    It does so only in a model that is given the plus argument `TAINT_ARGUMENT`. Inverted bits can give
    the same count or address the same value, so one more result is high while such a bit is inverted.
    """
    source = optimized_netlist(kernel)

    def fill(folder: Path) -> None:
        shutil.copy(source, folder / "read.json")
        _convert(kernel, folder, f"{PREPARE}; write_json {_JSON}")
        design = json.loads((folder / _JSON).read_text(errors="replace"))
        tracker = TaintTracker(design["modules"][module_name(kernel)])
        tracker.add_flag(_TAINT_FLAG.name, control_outputs(kernel.interface))
        (folder / "read.json").write_text(json.dumps(design))
        _convert(kernel, folder, _WRITE_VERILOG)
        lines = [f"{name} = '1;" for name in tracker.registers]
        lines += [f"foreach ({name}[i]) {name}[i] = '1;" for name in tracker.memories]
        start = "\n".join([f'initial if ($test$plusargs("{TAINT_ARGUMENT}")) begin', *lines, "end"])
        body = (folder / _VERILOG).read_text(errors="replace").rpartition("endmodule")[0]
        (folder / _VERILOG).write_text(f"{body}{start}\nendmodule\n")
        (folder / _JSON).unlink()

    return _written_kernel(kernel, cached("netlists", kernel, fill, None, "tainted"), _TAINT_FLAG)


def _convert(kernel: Kernel, folder: Path, script: str, cancelled: threading.Event | None = None) -> None:
    """Runs a script on the folder's `read.json`, which it then deletes."""
    if output := _yosys(kernel, folder, f"read_json read.json; {script}", cancelled):
        raise synthesis_errors.not_synthesizable(kernel.name, output)
    (folder / "read.json").unlink()


def _written_kernel(kernel: Kernel, folder: Path, *more_results: KernelPort) -> Kernel:
    box = black_box(kernel).spec
    box = replace(box, interface=replace(box.interface, results=(*box.interface.results, *more_results)))
    sandbox = box.sandbox and box.sandbox.reading([folder])
    code = _NetlistCode(folder, box.interface)
    return Kernel(replace(box, digest=f"netlist {folder}", code=code, sandbox=sandbox))


@dataclass(frozen=True)
class _NetlistCode(KernelCode):
    """The Verilog that Yosys wrote to a folder. It has no marks, since its module's name cannot clash."""

    folder: Path
    interface: KernelInterface

    def marked(self, *, is_for_synthesis: bool) -> MarkedVerilog:
        text = _with_early_resets(self.interface, (self.folder / _VERILOG).read_text(errors="replace"))
        return MarkedVerilog(text, {path.name: path for path in self.folder.glob("kernel-*.mem")})

    def digest(self, *, is_for_synthesis: bool) -> str:
        return f"netlist {self.folder}"


def _with_early_resets(interface: KernelInterface, text: str) -> str:
    """Does to the Verilog that Yosys has written what `early_resets` does to a source."""
    ports = {literals.identifier(port.name).strip() for port in interface.ports}

    def changed(event: re.Match[str]) -> str:
        if event["clock"].strip() in ports or event["reset"].strip() in ports:
            return event[0]
        flag = f"{POWERED}{event.start()}"
        before, after = around_reset(flag, is_active_low=event["edge"] == "neg")
        return f"{flag_declaration(flag)}{event['head']}{before}{event['reset']}{after})"

    return _ASYNCHRONOUS.sub(changed, text)


def cached(
    kind: str,
    kernel: Kernel,
    fill: Callable[[Path], None],
    cancelled: threading.Event | None,
    *more: str | bytes,
) -> Path:
    """A folder in the cache, for something that follows from a kernel's netlist."""
    here = Path(__file__).parent
    code = [code_digest(here), code_digest(here.with_name("kernel"))]
    templates = map(Path.read_bytes, sorted(here.glob("templates/*")))
    inputs = [kernel.digest, tools.find("yosys").version, *more, *code, *templates]
    return cached_folder(kind, inputs, fill, cancelled)


def _read(
    kernel: Kernel, folder: Path, cancelled: threading.Event | None, cells: frozenset[str] = frozenset()
) -> None:
    text, memories = kernel.spec.code.for_synthesis()
    text = kept_cells.with_black_boxes(text, cells)
    for name, path in memories.items():
        shutil.copy(path, folder / name)
    spaceless = re.sub(r'(?m)^(`line \d+ )(".*")', lambda line: line[1] + line[2].replace(" ", _SPACE), text)
    pins = {port: literals.identifier(port.name) for port in kernel.interface.ports}
    outer, outputs = kernel.spec.wrapper(_OUTER, _INSTANCE, pins), []
    for reader, source in zip(_READERS, (text, spaceless), strict=True):
        (folder / "kernel.sv").write_text(outer + source, encoding="utf-8")
        script = f"{reader} kernel.sv; {_FLATTEN}"
        lower = _lower_with_pulls if PULL in text or _HIGH_IMPEDANCE.search(text) else _lower
        if not (output := lower(kernel, folder, script, cancelled)):
            break
        outputs.append(output)
    else:
        raise synthesis_errors.not_synthesizable(kernel.name, outputs[0], kernel.spec.code.unsynthesizable())
    synthesis_errors.check_drivers(kernel, _as_own(folder / "log"))
    modules = json.loads(_as_own(folder / "read.json"), object_pairs_hook=_merged)["modules"]
    module = modules[_OUTER]
    kept_cells.tie_open_inputs(module, {name: modules[name] for name in cells if name in modules})
    for path in folder.iterdir():
        path.unlink()
    define_undefined(module, [reset.port.name for reset in kernel.interface.resets])
    module["attributes"] = {}
    (folder / _JSON).write_text(json.dumps({"modules": {module_name(kernel): module}}))


def _lower(kernel: Kernel, folder: Path, script: str, cancelled: threading.Event | None) -> str | None:
    return _yosys(kernel, folder, f"{script}; {_LOWER}", cancelled)


def _lower_with_pulls(
    kernel: Kernel, folder: Path, script: str, cancelled: threading.Event | None
) -> str | None:
    if output := _yosys(kernel, folder, f"{script}; write_json flat.json", cancelled):
        return output
    design = json.loads((folder / "flat.json").read_text(errors="replace"))
    resolve_pulls(design["modules"][_OUTER])
    (folder / "flat.json").write_text(json.dumps(design))
    return _lower(kernel, folder, "read_json flat.json", cancelled)


def _as_own(path: Path) -> str:
    """What Yosys wrote, with each name as it is inside the kernel."""
    # In JSON, a user's name that starts with a dollar has a backslash, to tell it from Yosys's own.
    text = path.read_text(errors="replace").replace(f'"{_INSTANCE}.$', r'"\\$')
    text = re.sub('"src": .*', lambda source: source[0].replace(_SPACE, " "), text)
    return re.sub(rf"\b{_INSTANCE}[. ]", "", text)


def _merged(pairs: list[tuple[str, Any]]) -> Json:
    """A port now has the name of the wire behind it, and either may hold the initial value."""
    merged: Json = {}
    for name, value in pairs:
        if name in merged:
            value["attributes"] = merged[name]["attributes"] | value["attributes"]
        merged[name] = value
    return merged


def _yosys(kernel: Kernel, folder: Path, script: str, cancelled: threading.Event | None) -> str | None:
    yosys = tools.find("yosys")
    return yosys.run(
        folder, "-q", "-l", "log", "-p", script, cancelled=cancelled, sandbox=kernel.spec.sandbox
    )
