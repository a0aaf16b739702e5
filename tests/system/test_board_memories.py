"""Buffers in the memories of real targets, whose controllers run against a model of the SDRAM's pins."""

import contextlib
import json
import subprocess
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import dfe
from dfe.bitstream import flow
from dfe.image import Image, find_target
from dfe_emu.build import VerilogDesign, build
from dfe_emu.errors import DesignStoppedError
from dfe_emu.process import ModelProcess
from tests.support.daemons import DFE
from tests.support.wires import virtual

pytestmark = pytest.mark.slow

REVERSE = Path(__file__).parents[2] / "examples/reverse.sv"
ROWS = np.random.default_rng(19).integers(-3000, 3000, (3, 101), np.int16)


def image_of(target):
    return Image(find_target(target), (dfe.Kernel("fir"),), memory=True)


def filtered(board):
    x, y = board.buffer(ROWS), board.buffer(ROWS.shape, np.int32)
    return board.run("fir", x, output=y).cycles, y.read().tolist()


@pytest.fixture(scope="module")
def expected():
    result = dfe.run("fir", ROWS)
    return result.cycles, result.data.reshape(ROWS.shape).tolist()


@pytest.mark.parametrize(
    "target", ["colorlight-5a-75b", "colorlight-5a-75b-v7", "tang-nano-20k", "icebreaker"]
)
def test_a_stream_from_memory_to_memory_gives_the_emulators_result(target, expected):
    with dfe.Board(f"emu:{target}") as board:
        assert filtered(board) == expected


def test_a_virtual_boards_memory_serves_one_host_after_another(expected):
    with virtual(image_of("ulx3s-25f")) as (served,):
        for _ in range(2):
            with dfe.Board(served.address) as board:
                assert filtered(board) == expected


def reversed_into(board, src, dst, n):
    return board.run(REVERSE, buffers={"src": src, "dst": dst}, scalars={"n": n}, until="done", idle=100)


@pytest.mark.parametrize(
    ("lengths", "error"), [((15, 32), "read address 0x1000003c"), ((32, 16), "wrote address 0x20000040")]
)
def test_an_access_outside_a_buffer_in_sdram_fails_while_a_neighbour_goes_on(tmp_path, lengths, error):
    # Without the USB bridge's delay, which would only add idle cycles.
    (target := tmp_path / "prompt.toml").write_text('like = "ulx3s-25f"\nusb_delay = 0')
    with dfe.Board(f"emu:{target}") as board:
        board.load(REVERSE, "crc32")
        src, dst = (board.buffer(np.full(n, 3, np.int32)) for n in lengths)
        beside = board.submit("crc32", board.buffer(300_000, np.uint8))  # It lies just behind `dst`.
        with pytest.raises(dfe.RunError, match=f"{error} on m_axi, which is outside"):
            reversed_into(board, src, dst, 17)
        assert not beside.is_settled()
        assert beside.result().data.tolist() == [zlib.crc32(bytes(300_000))]


def test_the_next_host_finds_nothing_of_what_the_last_left_in_sdram():
    """The board keeps its image and its SDRAM. One host makes new buffers, and one reads without clearing."""
    secret = np.full(64, 0x5EC2E7, np.int32)
    with virtual(Image(find_target("ulx3s-25f"), (dfe.Kernel(REVERSE),))) as (served,):

        def leave():
            with dfe.Board(served.address) as board:
                assert np.array_equal(reversed_into(board, secret, 0 * secret, 64).buffers["dst"], secret)

        leave()
        with dfe.Board(served.address) as board:
            src, dst = board.buffer(64, np.int32), board.buffer(64, np.int32)
            reversed_into(board, src, dst, 64)
            assert not dst.read().any()
        leave()
        with dfe.Board(served.address) as board:
            reversed_into(board, own := board.buffer(1, np.int32), own, 1)
            unwritten = board.buffer(64, np.int32)
            region = board._connection.memory.region_of(unwritten._contents)
            region.is_loaded, unwritten._contents.array = True, None
            assert not unwritten.read().any()


def test_refresh_keeps_its_interval_at_the_lowest_clock():
    image = image_of("ulx3s-25f")
    hardware = image.target.hardware

    def idle(clock):
        record = flow._emulation(SimpleNamespace(image=image, hardware=hardware), clock)
        design = VerilogDesign(record["hash"], "fir", image.top, lambda: record["files"], harness="uart")
        with contextlib.closing(ModelProcess(build(design), is_quiet=True)) as process:
            process.begin(200_000, [])
            process.finish()

    lowest = hardware.slow_clocks(has_edges=False)[-1]
    idle(lowest)
    with pytest.raises(DesignStoppedError, match="SDRAM: a refresh is overdue"):
        idle(lowest._replace(symbol_cycles=lowest.symbol_cycles + 1))


def test_the_commands_list_memories_and_refuse_one_that_is_absent():
    listed = json.loads(subprocess.check_output([*DFE, "boards", "--targets", "--json"]))
    kilobytes = {target["name"]: target["memory_bytes"] >> 10 for target in listed}
    assert (kilobytes["ulx3s-12f"], kilobytes["icebreaker"], kilobytes["acorn"]) == (32768, 128, 0)
    for command in ("build", "emulate"):
        words = [*DFE, command, "fir", "--memory", "--target", "tang-nano-9k"]
        assert "has no memory" in subprocess.run(words, capture_output=True, text=True, check=False).stderr
