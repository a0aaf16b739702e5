"""`dfe.run`, from array to array, against a hand-written bench and switchboard-hw, on the kernel alone."""

import importlib.metadata
import importlib.util
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import dfe
from dfe.resources import HDL
from dfe_emu import toolchain
from tests.bench.figure import Figure, in_turns, median_ratio, seconds

HERE = Path(__file__).parent
ROUNDS = 7
BEATS = 8_000_000


def measure():
    words = np.random.default_rng(0).integers(0, 1 << 32, BEATS, np.uint32)
    cases = [
        ("loopback", HDL / "kernels/dfe_loopback.sv", words, ["-DKEEP=15"], 2),
        ("fir", HDL / "kernels/dfe_fir.sv", words.view(np.int16)[:BEATS], [], 2),
        ("sha256", HDL / "kernels/dfe_sha256.sv", words.view(np.uint8)[:BEATS], [], 2),
        (HERE / "rounds.sv", HERE / "rounds.sv", words.view(np.uint64)[:2_000_000], [], 1.2),
    ]
    for kernel, source, x, macros, least in cases:
        with tempfile.TemporaryDirectory() as folder:
            own, peer = compare(kernel, source, x, macros, Path(folder))
        yield Figure(f"{source.stem}: beats a second, by dfe.run", len(x) / statistics.median(own))
        yield Figure("  by the bench, its loop alone", len(x) / statistics.median(peer))
        yield Figure("  dfe.run against that", median_ratio(peer, own), least=least)

    with tempfile.TemporaryDirectory() as folder:
        queues = SwitchboardLoopback(Path(folder))
        own, peer = in_turns(
            ROUNDS,
            lambda: len(words) / seconds(lambda: dfe.run("loopback", words)),
            lambda: queues.rate(words[:200_000]),
        )
    yield Figure("dfe_loopback: beats a second, by switchboard-hw", statistics.median(peer))
    yield Figure("  dfe.run against that", median_ratio(own, peer))


def compare(kernel, source, x, macros, folder):
    bench = built(folder, [source, HERE / "kernel_bench.cpp", "--prefix", "Vtop"], macros)
    x.tofile(folder / "in.bin")

    def peer():
        return float(subprocess.check_output([bench, "in.bin", "out.bin"], cwd=folder))

    peer()
    assert dfe.run(kernel, x).data.tobytes() == (folder / "out.bin").read_bytes()
    return in_turns(ROUNDS, lambda: seconds(lambda: dfe.run(kernel, x)), peer)


class SwitchboardLoopback:
    """switchboard-hw's queues and C++ bench. Its own build is not used, as that needs SiliconCompiler."""

    def __init__(self, folder):
        home = Path(importlib.metadata.distribution("switchboard-hw").locate_file("switchboard"))
        spec = importlib.util.spec_from_file_location("_switchboard", next(home.glob("_switchboard*.so")))
        self.module, self.folder = importlib.util.module_from_spec(spec), folder
        spec.loader.exec_module(self.module)
        sources = [HERE / "switchboard_top.sv", HDL / "kernels/dfe_loopback.sv"]
        sources += [home / "verilator/testbench.cc", home / "dpi/switchboard_dpi.cc"]
        arguments = [*sources, "--top-module", "testbench", "-y", home / "verilog/sim"]
        self.program = built(folder, arguments, [f"-I{home / 'cpp'}"])

    def rate(self, x):
        """A packet is a beat. They are made beforehand."""
        packets = [self.module.PySbPacket(data=row) for row in x.view(np.uint8).reshape(-1, 4)]
        tx = self.module.PySbTx(str(self.folder / "in.q"), fresh=True)
        rx = self.module.PySbRx(str(self.folder / "out.q"), fresh=True)
        with subprocess.Popen([self.program], cwd=self.folder) as simulation:
            try:
                start, sent, received = time.perf_counter(), 0, []
                while len(received) < len(packets):
                    while sent < len(packets) and tx.send(packets[sent], False):
                        sent += 1
                    while (packet := rx.recv(False)) is not None:
                        received.append(packet)
                taken = time.perf_counter() - start
            finally:
                simulation.kill()
        assert b"".join(packet.data[:4].tobytes() for packet in received) == x.tobytes()
        return len(x) / taken


def built(folder, arguments, c_flags):
    """By Verilator's own makefile, with -O2 for the model, its runtime and the bench."""
    tools = toolchain.find()
    path = os.pathsep.join([os.environ["PATH"], str(tools.compiler.parent)])
    command = tools.verilate(
        *("--cc", "--exe", "--build", "-O3", "--x-assign", "fast", "--x-initial", "fast", "-Wno-fatal"),
        *("--Mdir", folder, "-o", "bench", "-CFLAGS", " ".join(["-O2", *c_flags])),
        *("-MAKEFLAGS", "OPT_FAST=-O2 OPT_GLOBAL=-O2", "-LDFLAGS", " ".join([*tools.link_flags, "-lgcc_s"])),
        *arguments,
    )
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True, capture_output=True)
    return folder / "bench"
