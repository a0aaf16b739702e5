"""Pipelines with no handshake at all, which take a sample in every cycle."""

from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.ports import names
from dfe.kernel.ports.validate import NO_STREAM, problems

_COMMANDS = {"start", "go", "load", "done", "busy"}


def adapt(wrapper: KernelWrapper) -> None:
    """For a core with no stream, if it remembers nothing and its paths have one length."""
    roles, free = wrapper.roles(), wrapper.unsettled()
    if roles.streams or roles.buses or roles.memory or len(roles.clocks) > 1:
        return
    if not (wrapper.is_fed or NO_STREAM in problems(wrapper.ports, roles)):
        return  # It runs on scalars alone.
    flags = [port for port in free if port.width == 1]
    if any(names.last_word(port) in {*names.LIKELY_ROLES, *_COMMANDS} for port in flags):
        return
    samples = [port for port in free if port.is_input and port.width > 1]
    results = [port for port in free if not port.is_input]
    depth = wrapper.logic.depth(samples, results, None, roles.resets) if samples and results else None
    # On a longer path, a setting or the end of the reset would come too late for the first sample.
    if not depth or depth.has_state or (latency := depth.least) != depth.longest:
        return
    wrapper.given[calls.stream_name(samples)] = {"data": [port.name for port in samples]}
    wrapper.given[calls.stream_name(results)] = {"data": [port.name for port in results], "latency": latency}
    wrapper.arguments += [port.name for port in samples]
    wrapper.notes.append(
        "it is taken for a pipeline with a sample in every cycle, "
        f"whose results take {latency} cycle{'s' * (latency != 1)}"
    )
