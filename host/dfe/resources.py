"""Where the Verilog lives: beside the packages in a checkout, inside `dfe` in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

HDL = _PACKAGE / "hdl" if (_PACKAGE / "hdl").is_dir() else _PACKAGE.parents[1] / "hdl"
