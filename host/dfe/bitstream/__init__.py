"""From an image to a bitstream, with Yosys, nextpnr and the packers."""

from dfe.bitstream.file import Bitstream
from dfe.bitstream.flow import Built, build
from dfe.bitstream.report import Report

__all__ = ["Bitstream", "Built", "Report", "build"]
