"""A core as it was read, from which kernels are made that differ in the roles of its ports."""

# A kernel's data must not reach pyslang's types even through annotations, or nanobind reports leaks at exit.
from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from dfe.kernel.pins import CorePins
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.spec import KernelSpec
from dfe.kernel.verilog.code import VerilogCode


@dataclass(frozen=True, eq=False)
class VerilogCore:
    """The `KernelOrigin` of a kernel that was read from Verilog."""

    code: VerilogCode
    """With no wrapper."""
    digest: str
    path: Path
    """Of its top module."""
    pins: CorePins
    given: PortMap
    global_names: frozenset[str]
    is_fed: bool = False
    """Whether it is given data, and so is meant to have a stream."""

    def with_scalars(self, spec: KernelSpec, names: Collection[str]) -> KernelSpec:
        listed = self.given.get("scalars", [])
        scalars = [*(listed if isinstance(listed, list | tuple) else [listed]), *sorted(names)]
        return replace(self, given={**self.given, "scalars": scalars}).complete(spec)

    def fed(self, spec: KernelSpec, scalars: Collection[str]) -> KernelSpec:
        own = {port.name for port in self.pins.ports if port.is_input}.intersection(scalars)
        found = replace(self, is_fed=True).with_scalars(spec, own)
        return found if found.interface.inputs else spec

    def complete(self, spec: KernelSpec) -> KernelSpec:
        """The same kernel, with all that follows from the roles of its ports."""
        from dfe.kernel.verilog.roles import with_roles  # `read_kernel` says why not at the top.

        return with_roles(self, spec)
