"""Compiles Verilog with Verilator and clocks it in a child process. Knows pins, not packets."""
