"""A core that has no start, and reads its registers as soon as its reset ends."""

from dfe.kernel.adapters.wrapper import KernelWrapper


def hold_until_configured(wrapper: KernelWrapper) -> None:
    """Keeps a core in reset until the run's registers are written."""
    resets = wrapper.roles().resets
    cuts = [(reset, *wrapper.intercept([reset.port])) for reset in resets]
    is_configured = wrapper.is_configured()
    may_run = f"({is_configured} || {wrapper.latch('was_configured', is_configured)})"
    for reset, inner, outer in cuts:
        wrapper.assign(inner, f"{outer} && {may_run}" if reset.active_low else f"{outer} || !{may_run}")
