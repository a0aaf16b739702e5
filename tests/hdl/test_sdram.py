"""The model of an SDRAM catches each breach, and the controller makes none."""

import contextlib

import numpy as np
import pytest

from dfe.image.image import shell_sources
from dfe.image.target import BOARDS
from dfe.image.target_memory import Sdram
from dfe.resources import HDL
from dfe_emu import cache
from dfe_emu.build import VerilogDesign, build
from dfe_emu.errors import DesignStoppedError
from dfe_emu.process import ModelProcess

pytestmark = pytest.mark.slow

BENCHES = HDL.with_name("tests") / "hdl/sdram_benches.sv"
MODEL = BOARDS / "models/sdram.sv"


def compiled(top, sources, macros=""):
    files = {"macros.sv": macros} | {f"{n}_{path.name}": path.read_text() for n, path in enumerate(sources)}
    return build(VerilogDesign(cache.digest(*files.values()), top, top, lambda: files))


def played(binary, words, cycles):
    with contextlib.closing(ModelProcess(binary, is_quiet=True)) as process:
        process.begin(cycles, [np.array(words, np.uint32).tobytes()])
        return np.frombuffer(process.finish()[0], np.uint32)


@pytest.fixture(scope="module")
def model():
    binary = compiled("model_bench", [MODEL, BENCHES])
    return lambda words: played(binary, words, len(words) + 6)


def pins(command, bank=0, a=0, *, data=None, dqm=0):
    return [command << 29 | bank << 27 | a << 16 | dqm << 14 | (0 if data is None else 1 << 13 | data)]


# A cycle lasts 11.25 ns. So tRP, tRCD, tRRD and tWR are 2 cycles, tRAS is 4, and tRC and tRFC are 7.
NOP, REFRESH, MODE, CLOSE = pins(7), pins(1), pins(0, a=0x20), pins(2, a=1 << 10)
ACTIVATE, READ, WRITE = pins(3), pins(5), pins(4, data=1)
INTERVAL = 1388
POWERED = NOP * 17_778
PRECHARGED = POWERED + CLOSE + NOP
REFRESHED = PRECHARGED + (REFRESH + NOP * 6) * 8
READY = REFRESHED + MODE + NOP
OPEN = READY + ACTIVATE + NOP * 6

# What comes before a wait, the cycles to wait, what comes after it, and the message if it is one cycle less.
WAITS = {
    "tRP to an activate": (OPEN + CLOSE, 1, ACTIVATE, "tRP"),
    "tRP to a refresh": (OPEN + CLOSE, 1, REFRESH, "tRP"),
    "tRCD to a read": (READY + ACTIVATE, 1, READ, "tRCD"),
    "tRCD to a write": (READY + ACTIVATE, 1, WRITE, "tRCD"),
    "tRAS": (READY + ACTIVATE, 3, CLOSE, "tRAS"),
    "tRC": (READY + ACTIVATE + NOP * 3 + CLOSE, 2, ACTIVATE, "tRC"),
    "tRRD": (READY + ACTIVATE, 1, pins(3, bank=1), "tRRD"),
    "tWR": (OPEN + WRITE, 1, CLOSE, "tWR"),
    "tRFC": (READY + REFRESH, 6, ACTIVATE, "tRFC"),
    "tMRD": (REFRESHED + MODE, 1, ACTIVATE, "tMRD"),
    "read to write": (OPEN + READ, 2, WRITE, "both ends drive"),
}
BREACHES = {
    "early command": (NOP * 17_700 + CLOSE, "within 200 us"),
    "no precharge": (POWERED + REFRESH, "begin with a precharge"),
    "one bank precharged": (POWERED + pins(2) + NOP + REFRESH, "begin with a precharge"),
    "seven refreshes": (PRECHARGED + (REFRESH + NOP * 6) * 7 + MODE, "8 refreshes"),
    "no mode": (REFRESHED + ACTIVATE, "before initialisation"),
    "another latency": (REFRESHED + pins(0, a=0x30), "CAS latency of 2"),
    "closed bank": (OPEN + pins(5, bank=1), "no open row"),
    "absent bank": (READY + pins(3, bank=2), "no such bank"),
    "second activate": (OPEN + ACTIVATE, "whose row is open"),
    "refresh of an open row": (OPEN + REFRESH, "while a row is open"),
    "mode with an open row": (OPEN + MODE, "while a row is open"),
    "floating data": (OPEN + pins(4), "pins float"),
    "auto precharge": (OPEN + pins(5, a=1 << 10), "not modelled"),
    "burst terminate": (OPEN + pins(6), "not modelled"),
    "no refresh": (READY + NOP * 2 * INTERVAL, "overdue"),
    "slow refresh": (READY + (REFRESH + NOP * (INTERVAL + 20)) * 80, "overdue"),
    "refreshes saved up": (READY + (REFRESH + NOP * 6) * 50 + NOP * 2 * INTERVAL, "overdue"),
}


@pytest.mark.parametrize("name", WAITS)
def test_the_model_allows_the_shortest_wait_and_no_shorter(model, name):
    before, cycles, after, message = WAITS[name]
    model(before + NOP * cycles + after)
    with pytest.raises(DesignStoppedError, match=f"SDRAM: {message}"):
        model(before + NOP * (cycles - 1) + after)


@pytest.mark.parametrize("name", BREACHES)
def test_the_model_stops_at_a_breach(model, name):
    words, message = BREACHES[name]
    with pytest.raises(DesignStoppedError, match=f"SDRAM: .*{message}"):
        model(words)


def test_the_model_keeps_masked_bytes_and_gives_data_only_around_its_edge(model):
    words = OPEN + pins(4, a=1, data=0x1234) + pins(4, a=1, data=0x0556, dqm=2) + NOP + CLOSE + NOP
    words += (REFRESH + NOP * (INTERVAL - 1)) * 80 + ACTIVATE + NOP
    found = model(words + pins(5, a=1) + pins(5, a=2) + pins(5, a=3))[len(words) :]
    at_fall, at_rise = (found & 0xFFFF).tolist(), (found >> 16).tolist()
    # A cycle for the bench's own register, and the latency of 2.
    assert at_fall.index(0x1256) == 1 + 2
    assert 0x1256 not in at_rise
    assert len({0, *at_fall[4:6]}) == 3


@pytest.mark.parametrize(
    ("sdram", "family", "mhz"),
    [
        (Sdram(16, 4, 8192, 512, byte_masks=True), "ecp5", 60),
        (Sdram(32, 2, 2048, 256, byte_masks=False), "ecp5", 100),
        (Sdram(16, 4, 4096, 1024, byte_masks=False), "gowin", 12),
        (Sdram(32, 4, 2048, 256, byte_masks=True), "gowin", 27),
    ],
)
def test_the_controller_is_a_memory_under_any_mix_of_requests(sdram, family, mhz):
    hz, rng = mhz * 1_000_000, np.random.default_rng(mhz)

    def listed(parameters):
        return ", ".join(f".{name}({value})" for name, value in parameters.items())

    macros = sdram.geometry | {
        "STEP": sdram.refresh_step(16 / hz, hz),
        "CONTROLLER": listed(sdram.controller_parameters(hz)),
        "MODEL": listed(sdram.geometry | {"CYCLE_PS": -(-(10**12) // hz)}),
    }
    sources = [
        path for path in shell_sources() if path.stem in ("dfe_protocol", "dfe_memory_types", "dfe_skid")
    ]
    sources += [BOARDS / name for name in ("models/primitives.sv", "models/pads.sv", f"pads/{family}.sv")]
    sources += [*sorted(HDL.glob("memory/devices/*.sv")), MODEL, BENCHES]
    binary = compiled("controller_bench", sources, "".join(f"`define {k} {v}\n" for k, v in macros.items()))

    cells, words, expected = {}, [], []
    for _ in range(6000):
        bit, start = int(rng.integers(sdram.size_bytes.bit_length() - 3)), int(rng.choice([0, 250, 505]))
        writes = rng.choice([0, 0.5, 1])
        for low in range(start, start + int(rng.integers(1, 12))):
            address, value = 1 << bit | low, int(rng.integers(256))
            is_write = address not in cells or rng.random() < writes
            strobe = int(rng.integers(16)) if address in cells and rng.random() < 0.4 else 15
            mask = sum(0xFF << 8 * i for i in range(4) if strobe >> i & 1)
            if is_write:
                cells[address] = cells.get(address, 0) & ~mask | value * 0x9E3779B1 & mask
            else:
                expected.append(cells[address])
            words.append(int(is_write) << 30 | strobe << 26 | bit << 21 | low << 8 | value)
        words += [1 << 31] * int(rng.choice([0, 0, 1, 2, 9]))
    assert played(binary, words, 20 * len(words)).tolist() == expected
