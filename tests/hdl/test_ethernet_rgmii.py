"""The 5A-75B's pins against cocotbext-eth's model of RGMII, from registers that start at random."""

import random

import cocotb
import pytest
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, Timer, with_timeout
from cocotbext.eth import GmiiFrame, RgmiiSink, RgmiiSource

from dfe import Kernel
from dfe.image import Image, find_target
from dfe.protocol.datagram import DEFAULT_ADDRESS
from tests.hdl.simulate import simulate
from tests.support.images import write_files

pytestmark = pytest.mark.slow

BOARD = DEFAULT_ADDRESS.mac.to_bytes(6) + DEFAULT_ADDRESS.ip.packed
ARP = bytes.fromhex("0806 0001 0800 0604 00")


def asker(number):
    return bytes([2, 0, 0, 0, 0, number, 10, 0, 0, number])


def request(number):
    return GmiiFrame.from_payload(
        b"\xff" * 6 + asker(number)[:6] + ARP + b"\x01" + asker(number) + bytes(6) + BOARD[6:]
    )


async def delay_clock(dut):
    """As the PHY does."""
    while True:
        await dut.rgmii_txc.value_change
        await Timer(2, "ns")
        dut.late_txc.value = dut.rgmii_txc.value


@cocotb.test()
async def no_pin_is_driven_before_a_frame_and_arp_is_answered_unless_the_phy_flags_an_error(dut):
    Clock(dut.clk_pin, 16_666, "ps").start()
    Clock(dut.rgmii_rxc, 8, "ns").start()
    dut.rgmii_rx_ctl.value = 0
    await Timer(80, "us")
    # As on another revision, where other signals are on the receiving pins.
    rng = random.Random(1)
    for _ in range(1000):
        await Timer(3, "ns")
        assert dut.rgmii_txc.value == 0
        dut.rgmii_rxd.value, dut.rgmii_rx_ctl.value = rng.getrandbits(4), rng.getrandbits(1)
    dut.rgmii_rx_ctl.value = 0
    await ClockCycles(dut.rgmii_rxc, 20)
    source = RgmiiSource(dut.rgmii_rxd, dut.rgmii_rx_ctl, dut.rgmii_rxc)
    cocotb.start_soon(delay_clock(dut))
    sink = RgmiiSink(dut.rgmii_txd, dut.rgmii_tx_ctl, dut.late_txc)
    frames = [request(number) for number in range(1, 5)]
    frames[1].error = [0] * 30 + [1, 0]
    frames[2].data = frames[2].data[6:]
    for frame in frames:
        await source.send(frame)
    for number in (1, 3, 4):
        reply = await with_timeout(sink.recv(), 10, "us")
        assert reply.check_fcs()
        assert reply.get_preamble() == b"\x55" * 7 + b"\xd5"
        wanted = asker(number)[:6] + BOARD[:6] + ARP + b"\x02" + BOARD + asker(number)
        assert reply.get_payload() == wanted.ljust(60, b"\0")


def test_the_pins_speak_rgmii(tmp_path):
    image = Image(find_target("colorlight-5a-75b"), (Kernel("loopback"),))
    files = image.emulated_files()
    del files["dfe_observed.sv"]  # cocotb has no observer
    top = max(name for name in files if name.startswith("dfe_top"))
    files[top] = files[top].replace("endmodule", "logic late_txc;\nendmodule")
    simulate("dfe_top", write_files(files, tmp_path), __name__)
