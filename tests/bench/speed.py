"""Words a second through the shell and `loopback`. Every driver has the same Verilog and the same packets."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from cocotb_tools.runner import get_runner

import dfe
from dfe_emu import cache, probe, toolchain
from dfe_emu.build import CppDriver, build
from tests.bench import wire
from tests.bench.figure import Figure, in_turns, median_ratio
from tests.support.images import write_files

BARE = Path(__file__).with_name("bare.cpp").read_text()
ROUNDS = 7


def measure():
    x = np.random.default_rng(0).integers(0, 1 << 32, 8_000_000, np.uint32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours(x[:1])
        build_for_cocotb(folder)
        own, *peers = in_turns(
            ROUNDS,
            lambda: ours(x),
            lambda: rate(bare_loop, x, folder),
            lambda: rate(plain_loop, x, folder),
            lambda: rate(pyverilator, x[:40_000], folder),
            lambda: rate(cocotb, x[:20_000], folder),
        )
    yield Figure("Board.submit, from reading the Verilog to the array", statistics.median(own))
    names = {"A bare C++ loop": 0.8, "The same with Verilator's own eval": 0.8}
    names |= {"pyverilator": 20, "cocotb with cocotbext-axi": 40}
    for (peer, least), rates in zip(names.items(), peers, strict=True):
        yield Figure(f"{peer}, the loop alone", statistics.median(rates))
        yield Figure("  Board.submit against that", median_ratio(own, rates), least=least)


def ours(x):
    start = time.perf_counter()
    with dfe.Board() as board:
        y = board.submit("loopback", x).result().data
    taken = time.perf_counter() - start
    assert np.array_equal(x, y)
    return len(x) / taken


def rate(peer, x, folder):
    """A peer is given its packets ready made, and is not timed for its start-up or for parsing."""
    taken, received = peer(wire.script(x), folder)
    assert np.array_equal(wire.payload(received), x), peer.__name__
    return len(x) / taken


def bare_loop(words, folder, *options):
    executable = build(wire.DESIGN, driver=CppDriver(cache.digest(BARE), lambda _: BARE))
    words.tofile(folder / "in.bin")
    printed = subprocess.check_output(
        [executable, "in.bin", "out.bin", str(wire.cycles_for(words)), *options], cwd=folder
    )
    return float(printed), np.fromfile(folder / "out.bin", np.uint32)


def plain_loop(words, folder):
    return bare_loop(words, folder, "plain")


def pyverilator(words, _):
    sim = probe.load(wire.IMAGE.files(), wire.DESIGN.top)
    sim.auto_eval = False

    def cycle():
        for level in (0, 1):
            sim["clk"] = level
            sim.eval()

    sim["m_axis_tready"] = sim["rst"] = 1
    for _ in range(16):
        cycle()
    sim["rst"] = 0
    start = time.perf_counter()
    values, sent, received = words.tolist(), 0, []
    sim["s_axis_tvalid"] = 1
    for _ in range(wire.cycles_for(words)):
        if sent < len(values):
            sim["s_axis_tdata"] = values[sent]
            sent += sim["s_axis_tready"]
        else:
            sim["s_axis_tvalid"] = 0
        if sim["m_axis_tvalid"]:
            received.append(sim["m_axis_tdata"])
        cycle()
    return time.perf_counter() - start, received


def build_for_cocotb(folder):
    """cocotb's own optimised build, which looks for `verilator` and `make` on PATH."""
    tools, files = toolchain.find(), wire.IMAGE.files()
    write_files(files, folder)
    path = os.environ["PATH"]
    if tools.prefix:
        # The fetched folder goes last, because it holds a Python of its own that must not win.
        (folder / "verilator").symlink_to(tools.prefix / "bin/verilator")
        path = os.pathsep.join([str(folder), path, str(tools.prefix / "bin")])
    with mock.patch.dict(os.environ, PATH=path):
        get_runner("verilator").build(
            sources=[folder / name for name in files],
            hdl_toplevel=wire.DESIGN.top,
            build_dir=folder / "cocotb",
            build_args=["-O3", "-LDFLAGS", " ".join([*tools.link_flags, "-lgcc_s"])],
            timescale=("1ns", "1ps"),
            log_file=folder / "build.log",
        )


def cocotb(words, folder):
    words.tofile(folder / "in.bin")
    get_runner("verilator").test(
        test_module="tests.bench.cocotb_peer",
        hdl_toplevel=wire.DESIGN.top,
        hdl_toplevel_lang="verilog",
        build_dir=folder / "cocotb",
        test_dir=folder,
        log_file=folder / "run.log",
    )
    return float((folder / "seconds").read_text()), np.fromfile(folder / "out.bin", np.uint32)
