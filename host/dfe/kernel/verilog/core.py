"""A core as it was read, from which kernels are made that differ in the roles of its ports."""

# A kernel's data must not reach pyslang's types even through annotations, or nanobind reports leaks at exit.
from __future__ import annotations

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from dfe.errors import KernelError
from dfe.kernel.adapters.styles import adapt
from dfe.kernel.pins import CorePins
from dfe.kernel.ports.error_flags import counted_apart
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.ports.recognise import no_stream_hint
from dfe.kernel.spec import WRAPPER_SUFFIX, KernelSpec
from dfe.kernel.verilog.code import ToolSources, VerilogCode
from dfe.kernel.verilog.control_block import with_control_block
from dfe.kernel.verilog.logic import VerilogLogic
from dfe.kernel.verilog.source_text import read_text
from dfe.kernel.verilog.type_parameters import has_type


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
        code, names, top = self.code, self.global_names, self.code.top
        logic = VerilogLogic(code.elaborate, self.pins)
        wrapper, interface = adapt(top, self.pins, self.given, logic, is_fed=self.is_fed)
        if interface.bus and interface.bus.protocol == "AXI4-Lite":
            interface = with_control_block(top, interface, code.elaborate())
        interface = replace(interface, error_counters=counted_apart(interface))
        if spec.sof and not any(stream.user for stream in interface.inputs):
            raise KernelError(f"sof marks images on tuser, but no input stream of {top} has one")
        texts = {}
        # A type may name a package, so it must be written among the kernel's own sources.
        if wrapper.is_needed or has_type(code.parameters.values()):
            module, own = top + WRAPPER_SUFFIX, [path.stem for path in wrapper.sources]
            if taken := names.intersection([module, *own]):
                raise KernelError(f"{top} needs a wrapper, which uses the name {min(taken)}. Rename yours")
            texts = {path: read_text(path) for path in wrapper.sources}
            # It is never written. `$readmemh` looks beside the top module, so it lies beside the core.
            texts[self.path.with_name("(generated wrapper).sv")] = wrapper.verilog(module, code.parameters)
            synthesized = code.synthesized
            if isinstance(synthesized, ToolSources):
                synthesized = synthesized.with_files(texts)
            code = VerilogCode(code.name, module, {}, code.simulated.with_files(texts), synthesized)
            names |= {module, *own}
        return replace(
            spec,
            top=code.top,
            digest=hashlib.sha256(ascii([self.digest, interface, *texts.values()]).encode()).hexdigest(),
            interface=interface,
            code=code,
            parameters=code.parameters,
            global_names=names,
            no_stream_hint=""
            if interface.streams
            else no_stream_hint(top, wrapper.ports, wrapper.given, logic),
            wrapper_text="".join(texts.values()),
            arguments=frozenset(wrapper.arguments),
            origin=self,
        )
