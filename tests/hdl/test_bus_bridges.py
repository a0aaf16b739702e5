"""Each bridge against cocotbext's model of a slave, with random waits."""

import itertools
import logging
import random
from pathlib import Path

import cocotb
import pytest
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import ApbBus, ApbSlave, AxiLiteBus, AxiLiteSlave
from cocotbext.wishbone.monitor import WishboneSlave

from dfe.resources import HDL
from tests.hdl import patterns
from tests.hdl.patterns import PATTERNS, bench
from tests.hdl.simulate import simulate

pytestmark = pytest.mark.slow

ACCESSES = 200
BAD_ADDRESS = 0x100
BUSES = {"axi_lite": 0, "apb": 1, "wishbone_classic": 2, "wishbone_pipelined": 3}


class Target:
    """What stands behind a model's slave. It notes each access, and fails those to a bad address."""

    def __init__(self):
        self.seen = []

    async def write(self, address, data):
        self._note(True, address, int.from_bytes(data, "little"))

    async def read(self, address, length):
        value = random.getrandbits(8 * length)
        self._note(False, address, value)
        return value.to_bytes(length, "little")

    def _note(self, is_write, address, value):
        if address == BAD_ADDRESS:
            raise ValueError
        self.seen.append((is_write, address, value))


class ReadableApbSlave(ApbSlave):
    """The model calls `_read`, which only its subclass for a RAM has."""

    async def _read(self, address, length):
        return await self.target.read(address, length)


async def make_accesses(dut):
    """Random ones. Returns each, with the value that moved and with its `error` and `retry`."""
    made = []
    for _ in range(ACCESSES):
        is_write, value = random.random() < 0.5, random.getrandbits(32)
        address = BAD_ADDRESS if random.random() < 0.1 else 4 * random.randrange(64)
        dut.write.value, dut.address.value, dut.write_data.value, dut.request.value = (
            is_write,
            address,
            value,
            1,
        )
        await RisingEdge(dut.clk)
        while not dut.done.value:
            await RisingEdge(dut.clk)
        moved = value if is_write else int(dut.read_data.value)
        made.append(((is_write, address, moved), bool(dut.error.value), bool(dut.retry.value)))
        dut.request.value = 0
        await ClockCycles(dut.clk, random.randint(2, 4))
    return made


async def check_against(dut, target):
    dut.request.value = 0
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
    await patterns.start(dut)
    made = await make_accesses(dut)
    assert [access for access, error, _ in made if not error] == target.seen
    assert all(error == (access[1] == BAD_ADDRESS) and not retry for access, error, retry in made)


@bench
@cocotb.parametrize(waits=PATTERNS)
async def axi_lite_makes_each_access_once(dut, waits):
    slave = AxiLiteSlave(AxiLiteBus.from_prefix(dut, "axi"), dut.clk, dut.rst, target := Target())
    write, read = slave.write_if, slave.read_if
    for channel in (write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel):
        channel.set_pause_generator(waits())
    await check_against(dut, target)


@bench
@cocotb.parametrize(waits=PATTERNS)
async def apb_makes_each_access_once(dut, waits):
    slave = ReadableApbSlave(ApbBus.from_prefix(dut, "apb"), dut.clk, dut.rst, target := Target())
    slave.set_pause_generator(waits())
    await check_against(dut, target)


@bench
@cocotb.parametrize(waits=PATTERNS)
async def wishbone_makes_each_access_once(dut, waits):
    def draws(low, high):
        return (random.randint(low, high) for _ in itertools.count())

    seen, strobes = [], []

    async def stall():
        for is_stalled in waits() or itertools.repeat(False):
            dut.stall.value = is_stalled
            await RisingEdge(dut.clk)
            strobes.append(int(dut.taken.value))

    dut.request.value = 0
    await patterns.start(dut)
    replies = {
        "datgen": draws(0, (1 << 32) - 1),
        "ackgen": draws(1, 3),
        "waitreplygen": draws(0, 5 * bool(waits())),
    }
    WishboneSlave(dut, "wb", dut.clk, callback=seen.extend, **replies)
    cocotb.start_soon(stall())
    await ClockCycles(dut.clk, 2)
    made = await make_accesses(dut)
    await ClockCycles(dut.clk, 4)
    assert made == [
        (
            (one.datwr is not None, int(one.adr), int(one.datrd if one.datwr is None else one.datwr)),
            one.ack == 2,
            one.ack == 3,
        )
        for one in seen
    ]
    assert sum(strobes) == ACCESSES or int(dut.BUS.value) == BUSES["wishbone_classic"]


@pytest.mark.parametrize("bus", BUSES)
def test_a_bridge_makes_each_access_once(bus):
    sources = [*sorted(HDL.glob("bus/*_bridge.sv")), Path(__file__).with_name("bridges.sv")]
    simulate(
        "bridges", sources, __name__, parameters={"BUS": BUSES[bus]}, test_filter=rf"\.{bus.split('_')[0]}_"
    )
