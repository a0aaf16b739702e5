"""Whole images, as generated for a small target, driven with raw packets."""

import zlib
from pathlib import Path

import cocotb
from cocotb.triggers import ClockCycles

from dfe.image.image import TOP
from dfe.kernel import Kernel
from dfe.protocol.packet import IDENTITY_UNIT
from dfe.protocol.registers import (
    RESULTS_ADDRESS,
    SCALARS_ADDRESS,
    SHAPE,
    STATUS,
    IdentityRegisterMap,
    SlotRegisterMap,
    StreamRegisterMap,
)
from tests.hdl.host import INPUT, OUTPUT, Host
from tests.hdl.patterns import bench, coin
from tests.hdl.shell import credit_packet, data_packet, fields, random_words
from tests.hdl.simulate import simulate
from tests.support.images import WINDOW_WORDS, small_image, write_files

LOOPBACK, SCALE, ROGUE, SECOND_LOOPBACK = range(4)
HANG, FLOOD, BABBLE = range(3)
ROUND_TRIP_CYCLES = 13
"""What the shell adds to the kernel's own latency. It must never be more than 40."""


def open_slot(host, unit, *scalars):
    host.reset(unit)
    if scalars:
        host.write(unit, SCALARS_ADDRESS, *scalars)
    host.listen_to(unit)
    host.run(unit)


@bench
async def one_slot_tells_what_it_is(dut):
    host = await Host.started(dut)
    words = await host.read(IDENTITY_UNIT, 0, 8)
    target = zlib.crc32(b"small") % 2**15
    assert words[IdentityRegisterMap.SHAPE] == SHAPE.pack(packet_log2=6, window_log2=9, target=target)
    image_hash = "".join(f"{word:08x}" for word in reversed(words[IdentityRegisterMap.HASH :]))
    assert image_hash == small_image("loopback").hash


@bench
async def one_slot_adds_few_cycles_to_a_round_trip(dut):
    """From the edge that takes the word at the host's port to the edge that gives it back."""
    host = await Host.started(dut)
    open_slot(host, LOOPBACK)
    await ClockCycles(dut.clk, 100)
    host.source.history.clear()
    host.sink.history.clear()
    await host.feed(LOOPBACK, [0xCAFE])
    await host.expect(LOOPBACK, [0xCAFE])
    (_, went), (_, came) = host.source.beat_cycles()[:2], host.sink.beat_cycles()
    loopback_cycles = 1
    assert came - went - loopback_cycles == ROUND_TRIP_CYCLES


@bench
async def one_slot_keeps_its_link_busy(dut):
    host = await Host.started(dut)
    open_slot(host, LOOPBACK)
    words = random_words(3 * WINDOW_WORDS)
    await host.feed(LOOPBACK, words)
    await host.expect(LOOPBACK, words)
    (cycles,) = await host.read(LOOPBACK, SlotRegisterMap.CYCLES)
    assert 0.95 <= len(words) / cycles <= 1
    for block in (INPUT, OUTPUT):
        beats, starved, blocked = await host.read(LOOPBACK, block + StreamRegisterMap.BEATS, 3)
        assert (beats, beats + starved + blocked + 1) == (len(words), cycles)


@bench
async def one_slot_forgets_packets_of_its_last_epoch(dut):
    host = await Host.started(dut)
    open_slot(host, LOOPBACK)
    stale = host.route(LOOPBACK)
    await host.feed(LOOPBACK, random_words(200))
    host.reset(LOOPBACK)
    host.run(LOOPBACK)
    host.put(data_packet(stale, [1, 2], last=1) + credit_packet(stale, WINDOW_WORDS))
    await host.feed(LOOPBACK, [3, 4])
    await host.source.drained()
    await ClockCycles(dut.clk, 100)
    assert host.output(LOOPBACK) == []
    host.listen_to(LOOPBACK)
    await host.expect(LOOPBACK, [3, 4])


@bench
async def four_slots_keep_their_own_scalars_and_results(dut):
    host = await Host.started(dut)
    open_slot(host, ROGUE, HANG, 0x1234_5678, 0x9A)
    open_slot(host, SCALE, 3, 0, 0)
    assert await host.read(ROGUE, RESULTS_ADDRESS - 1, 4) == [0, 0xEDCB_A987, 0x65, 0]
    assert await host.read(SCALE, RESULTS_ADDRESS, 2) == [0, 0]
    await host.feed(SCALE, [1, 2])
    await host.expect(SCALE, [3, 6])


@bench
async def four_slots_feed_each_other_past_the_host(dut):
    host = await Host.started(dut, coin, coin)
    chain = first, middle, final = SECOND_LOOPBACK, SCALE, LOOPBACK
    for unit in chain:
        host.reset(unit)
        host.stall(unit, inputs=60, outputs=100)
    host.write(SCALE, SCALARS_ADDRESS, 5)
    host.join(first, middle)
    host.join(middle, final)
    for unit in chain:
        host.run(unit)

    # While the host gives no credit, the chain fills up and then holds its source back.
    words = random_words(7 * WINDOW_WORDS)
    feeding = cocotb.start_soon(host.feed(first, words))
    while await host.read(first, SlotRegisterMap.QUIET) < [200]:
        await ClockCycles(dut.clk, 200)
    assert not feeding.done()
    host.listen_to(final)
    await host.expect(final, [5 * word % 2**32 for word in words])

    assert [unit for unit, _ in host.data] == [final]
    assert all(host.credit[unit, host.epochs[unit]] == WINDOW_WORDS for unit in (middle, final))
    for unit in chain:
        status, beats = await host.read(unit, INPUT, 2)
        assert (STATUS.get(status, "overflow"), beats) == (0, len(words))


@bench
@cocotb.parametrize((("mode", "is_heard"), [(HANG, True), (FLOOD, True), (FLOOD, False), (BABBLE, False)]))
async def four_slots_survive_a_rogue_and_reset_it(dut, mode, is_heard):
    host = await Host.started(dut)
    host.reset(ROGUE)
    host.write(ROGUE, SCALARS_ADDRESS, mode)
    if is_heard:
        host.listen_to(ROGUE)
    host.run(ROGUE)
    await host.feed(ROGUE, random_words(WINDOW_WORDS))

    open_slot(host, LOOPBACK)
    words = random_words(WINDOW_WORDS + 100)
    await host.feed(LOOPBACK, words[:-100])
    await host.until(lambda: host.output(LOOPBACK))
    status = fields(STATUS, *await host.read(ROGUE, OUTPUT))
    assert status["dropped"] + status["changed"] == (mode == BABBLE)
    assert host.output(ROGUE) == list(range(len(host.output(ROGUE))))
    assert bool(host.output(ROGUE)) == (mode == FLOOD and is_heard)

    # The reset comes while the neighbour is still at work.
    host.reset(ROGUE)
    host.write(ROGUE, SCALARS_ADDRESS, FLOOD)
    host.write(ROGUE, OUTPUT + StreamRegisterMap.LIMIT, 9)
    host.listen_to(ROGUE)
    host.run(ROGUE)
    await host.feed(LOOPBACK, words[-100:])
    await host.expect(LOOPBACK, words)
    await host.expect(ROGUE, list(range(10)))
    assert await host.read(ROGUE, INPUT, 4) == [0, 0, 0, 0]


def test_a_one_slot_image_works_end_to_end(tmp_path):
    simulate(TOP, write_files(small_image("loopback").files(), tmp_path), __name__, test_filter="one_slot_")


def test_the_slots_of_an_image_are_joined_and_kept_apart(tmp_path):
    rogue = Kernel(Path(__file__).with_name("rogue.sv"))
    image = small_image("loopback", "scale", rogue, "loopback", stalls=True, monitors=True)
    simulate(TOP, write_files(image.files(), tmp_path), __name__, test_filter="four_slots_")
