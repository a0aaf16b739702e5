"""A slot's clock gate, turned into enables, stops a kernel as the gate does."""

import json

import numpy as np
import pytest

import dfe
from dfe.bitstream import tools
from dfe.bitstream.clock_gates import convert_clock_gates
from dfe.bitstream.synthesis import LOWER
from dfe.image import Image, find_target
from dfe.image.image import TOP
from dfe_emu.build import VerilogDesign
from dfe_emu.cache import digest
from tests.hdl.place import yosys
from tests.system.conftest import KERNELS
from tests.system.test_exactness import FREE_PORTS

pytestmark = pytest.mark.slow


def streamed(kernel):
    with dfe.Board() as board, board.stream(kernel) as stream:
        given = []
        for piece in np.arange(900, dtype=np.uint16).reshape(3, -1):
            stream.write(piece)
            given += stream.read(
                len(piece) - 1
            ).tolist()  # To read it all would put zeros between the pieces.
        return given + stream.finish().data.tolist()


def test_every_register_and_memory_port_gets_the_enable(tmp_path, monkeypatch):
    kernel = dfe.Kernel(KERNELS / "gapless.sv", top="every_register", ports=FREE_PORTS)
    files = Image(find_target("emu"), (kernel,)).files()
    design = json.loads(yosys(files, TOP, f"{LOWER}; write_json result.json").read_text())
    convert_clock_gates(design)
    module = design["modules"][TOP]
    pins = [cell["connections"] for cell in module["cells"].values()]
    clocks = {bit for own in pins for name, bits in own.items() if name.endswith("CLK") for bit in bits}
    assert clocks - {"0", "x"} == set(module["ports"]["clk"]["bits"])

    (tmp_path / "design.json").write_text(json.dumps(design))
    script = (
        "read_json design.json; techmap t:$shiftx t:$bwmux; opt_clean -purge; write_verilog -noattr design.v"
    )
    assert not tools.find("yosys").run(tmp_path, "-p", script)
    text = (tmp_path / "design.v").read_text()
    expected = streamed(kernel)
    converted = VerilogDesign(digest(text), "the enables", TOP, lambda: {"design.v": text})
    monkeypatch.setattr("dfe.transport.emulated.design_of", lambda _: converted)
    assert streamed(kernel) == expected
