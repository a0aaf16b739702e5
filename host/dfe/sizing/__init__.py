"""What a kernel costs on a part: its area and clock, for one set of parameters or for many."""

from dfe.sizing.single_build import Build, build
from dfe.sizing.sweeps import sweep

__all__ = ["Build", "build", "sweep"]
