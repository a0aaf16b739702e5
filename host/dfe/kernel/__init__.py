"""Reads a Verilog kernel and works out what each of its ports is for."""

from dfe.kernel.kernel import Kernel

__all__ = ["Kernel"]
