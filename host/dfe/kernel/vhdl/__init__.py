"""The VHDL front end: finds a design's files, and has GHDL turn them into Verilog."""
