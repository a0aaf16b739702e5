"""Adapts the port styles of other people's cores to streams and scalars, by a generated Verilog wrapper."""
