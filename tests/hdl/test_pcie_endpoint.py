"""The PCIe endpoint and the real ring driver, under cocotbext-pcie's root complex."""

import itertools
import random
from pathlib import Path

import cocotb
import pytest
from cocotb.task import bridge
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.pcie.core.tlp import CplStatus, Tlp, TlpAttr, TlpTc, TlpType

from dfe.errors import BoardError
from dfe.protocol.pcie import COUNT_BITS, PCIE_STATUS, PcieRegisterMap
from dfe.resources import HDL
from tests.hdl.pcie_host import READS, WRITES, Host
from tests.hdl.simulate import simulate

pytestmark = pytest.mark.slow

SOURCES = [
    HDL / "shell/dfe_protocol.sv",
    *sorted(HDL.glob("link/pcie/*.sv")),
    *(HDL / f"lib/dfe_{name}.sv" for name in ("fifo", "skid")),
    Path(__file__).with_name("pcie_loop.sv"),
]
HARD_BLOCK_COMPLETIONS = 36
LONG_EXCHANGE_CYCLES = 3 * 512
"""An exchange in which the endpoint can finish with a small piece, and open all of its reads."""
bench = cocotb.test(timeout_time=2, timeout_unit="ms")


def test_the_endpoint():
    simulate("pcie_loop", SOURCES, __name__)


async def start(dut, stall=0, **settings):
    dut.stall.value = stall
    return await Host.start(dut, **settings)


@bridge
def loop(host, *pieces, rings=None, received=None, exchange_cycles=0):
    """Sends a piece in each exchange, and expects them all back."""
    rings = rings or host.rings()
    data, received = b"".join(pieces), bytearray() if received is None else received
    for piece in itertools.chain(pieces, itertools.repeat(b"")):
        rings.send([piece], exchange_cycles)
        received += rings.receive().data
        if len(received) >= len(data):
            break
    assert received == data
    return rings


def words(count):
    return random.randbytes(4 * count)


@bench
@cocotb.parametrize(
    (
        ("payload", "read", "bus_address"),
        [(128, 256, 1 << 28), (256, 128, 0x1234_5678_9ABC_E000), (512, 4096, 0)],
    )
)
async def ragged_pieces_wrap_the_rings_at_any_size_and_address(dut, payload, read, bus_address):
    host = await start(dut, stall=5, payload=payload, read=read, bus_address=bus_address)
    host.block.stall = 0.3
    await loop(host, *map(words, (1, 2, 3, 130, 1, 1500, 31, 700)), exchange_cycles=LONG_EXCHANGE_CYCLES)
    for kinds, size in ((READS, min(read, 512)), (WRITES, payload)):
        lengths = {4 * tlp.length for tlp in host.block.sent if tlp.fmt_type in kinds}
        assert (min(lengths), max(lengths)) == (4, size)
    assert not host.complaints.messages


@bench
@cocotb.parametrize(read=[256, 512])
async def completions_may_be_split_and_pass_each_other(dut, read):
    host = await start(dut, read=read, ring_bytes=8192)
    host.root.split_on_all_rcb = True
    waiting, order, held = {}, [], []

    def hold(completion):
        completion.td = random.random() < 0.5
        waiting.setdefault(completion.tag, []).append(completion)
        return []

    async def shuffle():
        while True:
            await ClockCycles(dut.clk, 600)
            held.append(sum(map(len, waiting.values())))
            while tags := [tag for tag, parts in waiting.items() if parts]:
                part = waiting[random.choice(tags)].pop(0)
                order.append(part.tag)
                host.block.give(part.pack() + b"ECRC" * part.td)

    host.block.tamper = hold
    cocotb.start_soon(shuffle())
    await loop(host, words(7), words(3000), exchange_cycles=LONG_EXCHANGE_CYCLES)
    reads = sum(tlp.fmt_type in READS for tlp in host.block.sent)
    assert len(list(itertools.groupby(order))) > 3 * reads * read / 512
    assert host.block.max_open == 2048 // read
    assert max(held) <= HARD_BLOCK_COMPLETIONS
    assert not host.complaints.messages


@bench
async def the_counters_wrap(dut):
    """Both ends are put forward to just before that."""
    host, words_so_far = await start(dut), (1 << COUNT_BITS) - 2048
    rings, end = await bridge(host.rings)(), dut.endpoint
    await ClockCycles(dut.clk, 100)
    rings._sent_words = rings._fetched_words = rings._taken_words = words_so_far
    for counter in (end.registers.sent, end.registers.taken, end.reader.fetched, end.writer.stored):
        counter.value = words_so_far
    end.reader.splitter.span.value = end.writer.splitter.span.value = words_so_far << 8
    await loop(host, words(2500), rings=rings)
    assert await host.bar.read_dword(4 * PcieRegisterMap.WRITTEN) == 2500 - 2048


@bench
async def a_full_ring_holds_the_board_back(dut):
    host = await start(dut)
    rings, data = await bridge(host.rings)(), words(3000)
    await bridge(rings.send)([data[:4096]], 0)
    await ClockCycles(dut.clk, 2000)
    # Behind the driver's back, which would have made room in the other ring.
    host.store(0, data[4096:8192])
    await host.bar.write_dword(4 * PcieRegisterMap.SENT, 2048)
    await ClockCycles(dut.clk, 2000)
    assert await host.bar.read_dword(4 * PcieRegisterMap.WRITTEN) == 1024
    assert host.load(4096, 4096) == data[:4096]
    await host.bar.write_dword(4 * PcieRegisterMap.TAKEN, 1024)
    await ClockCycles(dut.clk, 2000)
    assert host.load(4096, 4096) == data[4096:8192]


@bench
async def a_shell_that_takes_nothing_for_long_loses_nothing(dut):
    """The host sends more than the board can buffer."""
    host = await start(dut, stall=16, ring_bytes=8192)
    looped = cocotb.start_soon(loop(host, words(1200)))
    await ClockCycles(dut.clk, 3000)
    dut.stall.value = 0
    await looped


@bench
@cocotb.parametrize(payload=[128, 256])
async def a_link_that_is_not_ours_agrees_on_the_rate(dut, payload):
    """Counts what reaches the host's memory, once the queues on the way have filled."""
    host, arrivals = await start(dut, payload=payload, ring_bytes=32768), []

    async def note(write):
        arrivals.append(host.now_cycles)
        await host.root.handle_mem_write_tlp(write)

    host.root.register_rx_tlp_handler(TlpType.MEM_WRITE, note)
    await loop(host, words(8192), exchange_cycles=33000)
    # The last of the writes do not share the link with requests to read.
    steady = arrivals[8 : -4096 // payload]
    share = (len(steady) - 1) * (payload + 20) / 4 / (steady[-1] - steady[0])
    dut._log.info("%.1f%% of the bound", 100 * share)
    assert 0.9 <= share < 1


def refused(completion):
    return [Tlp.create_ur_completion_for_tlp(completion, completion.completer_id)]


def aborted(completion):
    return [Tlp.create_ca_completion_for_tlp(completion, completion.completer_id)]


def poisoned(completion):
    completion.ep = True
    completion.set_data(bytes(len(completion.data)))
    return [completion]


def lost(completion):
    return []


@bench
@cocotb.parametrize(
    (
        ("fault", "nth", "message"),
        [
            (refused, 16, "was refused"),
            (aborted, 17, "was refused"),
            (poisoned, 19, "damaged answer"),
            (lost, 17, "damaged answer"),
            (lost, 19, "no answer"),
        ],
    )
)
async def a_failed_read_passes_no_wrong_word_and_the_next_run_works(dut, fault, nth, message):
    """Each read has four completions."""
    host, numbers = await start(dut), itertools.count()
    host.block.tamper = lambda completion: fault(completion) if next(numbers) == nth else [completion]
    data = words(1000)

    async def words_passed():
        await RisingEdge(dut.is_stopped)
        return int(dut.endpoint.fetched.value)

    passed = cocotb.start_soon(words_passed())
    with pytest.raises(BoardError, match=message):
        await loop(host, data)
    assert 0 < await passed <= 4 * 128
    written = b"".join(tlp.data for tlp in host.block.sent if tlp.fmt_type in WRITES)
    assert written
    assert data.startswith(written)
    await loop(host, words(600))


@bench
async def memory_that_is_not_there_is_an_unsupported_request(dut):
    host = await start(dut, bus_address=1 << 32)
    host.bus_address = 1 << 33
    with pytest.raises(BoardError, match="was refused"):
        await loop(host, words(500))
    host.bus_address = 1 << 32
    await loop(host, words(500))


@bench
async def a_completion_that_comes_after_its_timeout_is_ignored(dut):
    host, late = await start(dut), []
    host.block.tamper = lambda completion: late.append(completion) or []
    with pytest.raises(BoardError, match="no answer"):
        await loop(host, words(32))
    assert len(late) == 1
    host.block.tamper = lambda completion: [*late, completion]
    await loop(host, words(32))


@bench
async def a_new_host_finds_nothing_of_the_last(dut):
    host = await start(dut, stall=8, latency_ns=6000)
    for cycles in (100, 900):
        rings = await bridge(host.rings)()
        await bridge(rings.send)([words(1000)], 0)
        await ClockCycles(dut.clk, cycles)
        assert host.block.open_tags
        await loop(host, words(50))
    assert not host.complaints.messages


@bench
async def without_bus_mastering_it_makes_no_request(dut):
    host = await start(dut)
    rings = await loop(host, words(5))
    await host.function.clear_master()
    host.block.sent.clear()
    with pytest.raises(BoardError, match="bus mastering"):
        await loop(host, words(5), rings=rings)
    assert all(tlp.is_completion() for tlp in host.block.sent)
    await host.function.set_master()
    await loop(host, words(5))


@bench
async def a_reset_in_mid_run_is_noticed(dut):
    host = await start(dut)
    rings = await loop(host, words(5))
    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    with pytest.raises(BoardError, match="restarted in mid-run"):
        await loop(host, words(5), rings=rings)
    await loop(host, words(5))


@bench
async def every_request_gets_its_answer_and_odd_writes_do_nothing(dut):
    host = await start(dut)
    version = await host.bar.read(0, 4)
    assert version == b"\x01\x00\xe0\xdf"
    spans = [(start, size) for start in range(4) for size in range(5 - start)]
    # They pile up, and then arrive faster than they are answered.
    host.block.stall = 1.0
    reads = [cocotb.start_soon(host.bar.read(*span)) for span in spans]
    await ClockCycles(dut.clk, 300)
    host.block.stall = 0.0
    assert [await read for read in reads] == [version[start:][:size] for start, size in spans]
    assert await host.bar.read_dword(4092) == 0

    request = Tlp()
    request.fmt_type, request.tc, request.attr = TlpType.MEM_READ, TlpTc.TC0, TlpAttr.NS
    request.set_addr_be(host.function.bar_addr[0] + 5, 9)
    (reply,) = await host.root.perform_nonposted_operation(request)
    assert (reply.status, reply.attr) == (CplStatus.UR, TlpAttr.NS)
    assert (reply.byte_count, reply.lower_address) == (9, 5)

    run, control = (1 | 10 << 1).to_bytes(4, "little"), 4 * PcieRegisterMap.CONTROL
    await host.bar.write(control, run[:1])
    await host.bar.write(control, 2 * run)
    write = Tlp()
    write.fmt_type, write.ep = TlpType.MEM_WRITE_64, True
    write.set_addr_be_data(1 << 40 | control, run)
    host.block.give(write.pack())
    assert await host.bar.read_dword(4 * PcieRegisterMap.STATUS) == PCIE_STATUS.pack(stopped=1)
    write.ep = False
    host.block.give(write.pack())
    assert await host.bar.read_dword(4 * PcieRegisterMap.STATUS) == PCIE_STATUS.pack(running=1)
