"""A kernel with no shell, as the emulator's compiler takes it for a direct run."""

import itertools
import re

from dfe.digests import cached_digest
from dfe.image.image import OBSERVER_SOURCES, SHELL_PACKAGES, generator_digest
from dfe.image.target import Target
from dfe.kernel import Kernel
from dfe.resources import HDL
from dfe_emu.build import DIRECT, VerilogDesign
from dfe_emu.cache import digest

_TOP = "dfe_direct"
_RESULT_SOURCES = (*SHELL_PACKAGES, OBSERVER_SOURCES[1], HDL / "shell/dfe_results.sv")
_DELAY_SOURCE = HDL / "lib/dfe_delay.sv"
_SIMULATOR_TASK = re.compile(
    r"\$(?:f?(?:display|write|monitor|strobe)|fopen|dump|system|s?time|realtime|u?random|dist_|c\d*\b)"
)
"""Calls that would show if they were made twice, or whose value depends on the simulation around them."""


def direct_design(kernel: Kernel, target: Target) -> VerilogDesign | None:
    """None if the kernel has calls that need the shell's run."""

    def files() -> dict[str, str]:
        from dfe.image import wiring

        interface = kernel.interface
        sources = [*(_RESULT_SOURCES if interface.polled else ())]
        sources += [_DELAY_SOURCE] * any(stream.latency for stream in interface.outputs)
        rename = {name: f"{name}_in_slot0" for name in (_TOP, *(path.stem for path in sources))}
        return {
            "dfe_observed.sv": "`define DFE_OBSERVED\n",
            **{path.name: path.read_text() for path in sources},
            f"{_TOP}.sv": wiring.direct(kernel, rename, target),
            "kernel0.sv": kernel.spec.code.verilog(rename),
        }

    def compute() -> str:
        own = files()
        return "" if _SIMULATOR_TASK.search(own["kernel0.sv"]) else digest(*itertools.chain(*own.items()))

    key = cached_digest([generator_digest(), _TOP, kernel.digest], compute)
    return VerilogDesign(key, kernel.name, _TOP, files, harness=DIRECT) if key else None
