"""Gives the ports of a core their roles, and the core any wrapper that those need."""

import functools
import hashlib
from dataclasses import replace

from dfe.errors import KernelError
from dfe.kernel.adapters.styles import adapt
from dfe.kernel.ports.error_flags import counted_apart
from dfe.kernel.ports.recognise import no_stream_hint
from dfe.kernel.spec import WRAPPER_SUFFIX, KernelSpec
from dfe.kernel.verilog.code import ToolSources, VerilogCode
from dfe.kernel.verilog.control_block import (
    BLOCK_RESET,
    runs_from_reset,
    with_control_block,
    with_own_block_reset,
)
from dfe.kernel.verilog.core import VerilogCore
from dfe.kernel.verilog.logic import VerilogLogic
from dfe.kernel.verilog.source_text import read_text
from dfe.kernel.verilog.type_parameters import has_type


def with_roles(core: VerilogCore, spec: KernelSpec) -> KernelSpec:
    """The same kernel, with all that follows from the roles of its ports."""
    code, names, top = core.code, core.global_names, core.code.top
    logic = VerilogLogic(code.elaborate, core.pins, core.digest)
    wrapper, interface = adapt(top, core.pins, core.given, logic, is_fed=core.is_fed)
    if interface.bus and interface.bus.protocol == "AXI4-Lite":
        interface = with_control_block(top, interface, code.elaborate())
    if is_held := runs_from_reset(interface, core.pins.ports):
        wrapper, interface = adapt(top, core.pins, core.given, logic, is_fed=core.is_fed, waits_for_bus=True)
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
        path = core.path.with_name("(generated wrapper).sv")
        texts[path] = wrapper.verilog(module, code.parameters)
        # `texts` stay those that fit the user's own files, which are what is linted.
        held = (
            {path: wrapper.verilog(module, code.parameters, {BLOCK_RESET: wrapper.reset})} if is_held else {}
        )

        def wrapped(sources: ToolSources) -> ToolSources:
            if is_held:
                sources = sources.edited(core.path, functools.partial(with_own_block_reset, top))
            return sources.with_files(texts | held)

        synthesized = code.synthesized if isinstance(code.synthesized, str) else wrapped(code.synthesized)
        code = VerilogCode(code.name, module, {}, wrapped(code.simulated), synthesized)
        names |= {module, *own}
    return replace(
        spec,
        top=code.top,
        digest=hashlib.sha256(ascii([core.digest, interface, *texts.values()]).encode()).hexdigest(),
        interface=interface,
        code=code,
        parameters=code.parameters,
        global_names=names,
        no_stream_hint="" if interface.streams else no_stream_hint(top, wrapper.ports, wrapper.given, logic),
        wrapper_text="".join(texts.values()),
        arguments=frozenset(wrapper.arguments),
        origin=core,
    )
