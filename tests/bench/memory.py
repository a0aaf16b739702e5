"""Board memory: the SDRAM's controller in emulated time, and the sizes of images that have it."""

import re
import tempfile
import time
from pathlib import Path

import numpy as np

import dfe
from dfe.bitstream import build
from dfe.image import Image, find_target
from tests.bench.figure import Figure

ENDS = Path(__file__).with_name("memory_ends.sv")
MASTERS = Path(__file__).parents[1] / "system/kernels/memory_ports.sv"
ULX3S = "ulx3s-25f"


def shares_of_peak(name, address, words):
    """Over whole runs, with the packets that start and end them."""
    target = find_target(name)
    peak_s = 4 * words / target.hardware.memory.bytes_per_cycle / target.clock_hz
    ramp, drain = (dfe.Kernel(ENDS, top=top) for top in ("ramp", "drain"))
    with dfe.Board(address) as board:
        x, y = board.buffer(words, np.uint32), board.buffer(words, np.uint32)
        board.load(ramp, drain, "loopback")
        # The first use of a buffer clears it.
        board.run(drain, x), board.run(drain, y)
        written = board.run(ramp, np.array([words], np.uint32), output=x)
        copied = board.run("loopback", x, output=y)
        read = board.run(drain, y)
    assert read.data.tolist() == [words * (words - 1) // 2 % 2**32]
    yield Figure(f"{name}: long reads, % of the SDRAM's peak", 100 * peak_s / read.seconds, least=90)
    yield Figure(f"{name}: long writes, %", 100 * peak_s / written.seconds, least=90)
    yield Figure(f"{name}: a stream from memory to memory, %", 200 * peak_s / copied.seconds, least=75)


def fir_in_memory(board, samples):
    """The run's emulated seconds, its seconds on the wall, and the emulator's peak of resident bytes."""
    x, y = board.buffer(samples, np.int16), board.buffer(samples, np.int32)
    board.run("fir", x, output=y)
    began_s = time.perf_counter()
    seconds = board.run("fir", x, output=y).seconds
    wall_s = time.perf_counter() - began_s
    status = Path(f"/proc/{board._connection.transport.model.pid}/status").read_text()
    x.free(), y.free()
    return seconds, wall_s, 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])


def against_the_uart():
    with dfe.Board(f"emu:{ULX3S}") as board:
        # The difference leaves out the UART's fixed costs, and so understates its time for a long run.
        short_s, long_s = (board.run("fir", np.zeros(n, np.int16)).seconds for n in (10_000, 50_000))
        seconds, _, _ = fir_in_memory(board, 5_000_000)
    uart_s = (long_s - short_s) / 40_000 * 5_000_000
    yield Figure(f"{ULX3S}: fir on 5 million samples in memory, s", seconds)
    yield Figure("The same over the UART, at its steady rate, s", uart_s)
    yield Figure("Their ratio", uart_s / seconds, least=150)


def ten_times(address, samples):
    with dfe.Board(address) as board:
        small, large = (fir_in_memory(board, n) for n in (samples, 10 * samples))
    yield Figure(f"{address}: ten times {samples:,} samples, emulated time", large[0] / small[0], most=11)
    yield Figure("The same, on the wall", large[1] / small[1])
    yield Figure("The emulator with the smaller buffers, MB", small[2] / 1e6)
    yield Figure(
        "Its bytes for each further byte of buffer", (large[2] - small[2]) / (54 * samples), most=1.5
    )


def measure():
    with tempfile.TemporaryDirectory() as folder:
        # The USB bridge's delay is no part of the memory's time.
        (prompt := Path(folder) / "prompt.toml").write_text(f'like = "{ULX3S}"\nusb_delay = 0')
        yield from shares_of_peak(ULX3S, f"emu:{prompt}", 4_000_000)
    yield from shares_of_peak("colorlight-5a-75b", "emu:colorlight-5a-75b", 1_000_000)
    yield from against_the_uart()
    yield from ten_times("emu", 4_000_000)
    yield from ten_times("emu:colorlight-5a-75b", 130_000)
    fir, master = dfe.Kernel("fir"), dfe.Kernel(MASTERS, top="axi_copy")
    images = [(name, fir) for name in ("colorlight-5a-75b", "colorlight-5a-75b-v7", ULX3S, "tang-nano-20k")]
    for name, kernel in [*images, (ULX3S, master), ("icebreaker", dfe.Kernel("loopback"))]:
        try:
            report = build(Image(find_target(name), (kernel,), memory=True)).report
        except dfe.KernelError as error:
            yield Figure(f"{str(error).splitlines()[0]} Builds", 0, least=1)
            continue
        yield Figure(f"{name} with memory and {kernel.name}: LUTs", report.luts.used)
        yield Figure("The same: kbit of RAM", report.ram_kbit.used)
        yield Figure("The same: MHz", report.mhz, least=report.wanted_mhz)
