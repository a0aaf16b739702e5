"""`dfe_slot` with the bench as its channels: its registers, receiver, run timer and stall injector."""

import itertools
import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from dfe.protocol.packet import DATA_HEADER, ROUTE
from dfe.protocol.registers import CONTROL, LIMIT, STALL, STATE, SlotRegisterMap
from tests.hdl import patterns
from tests.hdl.patterns import PATTERNS, bench, coin, never
from tests.hdl.shell import (
    ARRIVAL,
    SLOT,
    Registers,
    credit_packet,
    data_packet,
    fields,
    random_words,
    simulate_module,
)
from tests.hdl.streams import Sink, Source, framed, unframed

UNIT, INPUTS, CHANNELS = 3, 2, 4
EPOCH = 5
BEAT_IN, BEAT_OUT = 0b0010, 0b0100
FIELDS = ("tdata", "tlast")
IDLE = SLOT.pack(is_primed=1)


class Bench(Registers):
    def __init__(self, dut):
        super().__init__(dut)
        self.dut = dut

    @classmethod
    async def started(cls, dut, idle=never, backpressure=never):
        self = cls(dut)
        dut.beat.value = dut.waits.value = dut.spent.value = dut.rose.value = dut.memory_activity.value = 0
        self.link = Source(dut, fields=FIELDS, idle=idle, has_ready=False)
        self.channels = [Source(dut, "channel", FIELDS, index=index) for index in range(CHANNELS)]
        await patterns.start(dut)
        self.sink = Sink(dut, fields=FIELDS, stalls=backpressure)
        await self.order(run=0)
        await ClockCycles(dut.clk, 16)
        return self

    async def order(self, run, epoch=EPOCH):
        await self.write(SlotRegisterMap.CONTROL, CONTROL.pack(epoch=epoch, run=run))
        await RisingEdge(self.dut.clk)

    async def run(self):
        await self.order(run=1)
        await ClockCycles(self.dut.clk, 40)

    async def record(self, signal, cycles):
        values = []
        for _ in range(cycles):
            await RisingEdge(self.dut.clk)
            values.append(int(signal.value))
        return values

    async def arrivals(self, cycles=150):
        seen = [fields(ARRIVAL, value) for value in await self.record(self.dut.arrival, cycles)]
        return [arrival for arrival in seen if arrival["is_data"] or arrival["is_credit"]]

    async def beats(self, *masks):
        for mask in (*masks, 0):
            self.dut.beat.value = mask
            await RisingEdge(self.dut.clk)


@bench
async def the_kernel_has_sixteen_cycles_of_reset_after_power_up_and_then_no_clock(dut):
    """This is the first bench, as only that one sees power-up."""
    slot = Bench(dut)
    await patterns.start(dut)
    assert not dut.clock_enable.value
    assert await slot.record(dut.clock_enable, 40) == [1] * 16 + [0] * 24
    await patterns.reset(dut)
    assert not any(await slot.record(dut.clock_enable, 40))


@bench
async def run_releases_reset_and_then_input(dut):
    slot = await Bench.started(dut)
    control = CONTROL.pack(epoch=EPOCH, run=1, sof=1)
    await slot.write(SlotRegisterMap.CONTROL, control, unit=UNIT - 1)
    assert set(await slot.record(dut.slot, 40)) == {IDLE}
    await slot.write(SlotRegisterMap.CONTROL, control)
    phases = [{"in_run_reset": 1}] * 16 + [{"running": 1}] * 16 + [{"running": 1, "feeding": 1}] * 20
    assert await slot.record(dut.slot, len(phases)) == [
        SLOT.pack(is_primed=1, sof=1, **phase) for phase in phases
    ]
    assert await slot.read(SlotRegisterMap.CONTROL) == control
    assert await slot.read(SlotRegisterMap.CONTROL, unit=UNIT - 1) == 0
    await slot.write(SlotRegisterMap.CONTROL, 0)
    first, *rest = await slot.record(dut.slot, 40)
    assert SLOT.get(first, "flush")
    assert set(rest) == {IDLE}


@bench
@cocotb.parametrize(idle=PATTERNS)
async def passes_on_packets_of_its_epoch_only(dut, idle):
    slot = await Bench.started(dut, idle)
    wanted = []
    for epoch in random.sample(range(8), 8) + [EPOCH] * 3:
        stream, ending = random.randrange(16), {"last": 1, "pad": random.randrange(8)}
        route = ROUTE.pack(unit=UNIT, stream=stream, epoch=epoch)
        # Payload that looks like credit of the right epoch must stay payload.
        words = [*credit_packet(ROUTE.pack(epoch=EPOCH), 1), *random_words(random.randrange(3))]
        slot.link.queue += framed(data_packet(route, words, **ending)) + framed(credit_packet(route, 9))
        free_kind = DATA_HEADER.pack(kind=1)
        for header, *rest in (data_packet(route, words), credit_packet(route, 9)):
            slot.link.queue += framed([header | free_kind, *rest])
        if epoch == EPOCH:
            plain = {"is_data": 1, "is_credit": 0, "stream": stream, "last": 0, "pad": 0}
            wanted += [{**plain, "word": word} for word in words[:-1]]
            wanted.append({**plain, **ending, "word": words[-1]})
            wanted.append(
                {"is_data": 0, "is_credit": 1, "stream": stream, "word": credit_packet(route, 9)[0]}
            )
    arrivals = await slot.arrivals(600)
    assert [{name: got[name] for name in want} for got, want in zip(arrivals, wanted, strict=True)] == wanted


@bench
@cocotb.parametrize(cycles=[1, 2, 3, 10], epoch=[EPOCH, EPOCH + 1])
async def flush_drops_the_rest_of_a_packet_and_stays_in_step(dut, cycles, epoch):
    slot = await Bench.started(dut)
    slot.link.queue += framed(
        data_packet(ROUTE.pack(epoch=EPOCH), credit_packet(ROUTE.pack(epoch=epoch), 1) * 20)
    )
    slot.link.queue += framed(data_packet(ROUTE.pack(epoch=epoch), [77]))
    await ClockCycles(dut.clk, cycles)
    await slot.order(run=0, epoch=epoch)
    assert [arrival["word"] for arrival in await slot.arrivals(40)] == [77]


@bench
@cocotb.parametrize(backpressure=PATTERNS)
async def channels_take_turns(dut, backpressure):
    slot = await Bench.started(dut, backpressure=backpressure)
    packets = [[index % CHANNELS, *random_words(random.randrange(5))] for index in range(5 * CHANNELS)]
    for words in packets:
        slot.channels[words[0]].queue += framed(words)
    await slot.sink.holding(sum(map(len, packets)))
    assert unframed(slot.sink.beats) == packets


@bench
async def times_a_run_from_its_first_beat_in_to_its_last_beat_out(dut):
    slot = await Bench.started(dut)
    await slot.run()
    await slot.beats(BEAT_IN, 0, 0, BEAT_IN)
    assert await slot.read(SlotRegisterMap.CYCLES) == 4
    await slot.order(run=0)
    assert await slot.read(SlotRegisterMap.CYCLES) == 0
    await slot.run()
    await slot.beats(BEAT_IN, 0, BEAT_OUT, 0, 0, BEAT_OUT, 0, BEAT_IN)
    assert await slot.read(SlotRegisterMap.CYCLES) == 6


@bench
@cocotb.parametrize(event=["beat in", "beat out", "arrival", "departure"])
async def quiet_counts_from_whatever_moved_last(dut, event):
    slot = await Bench.started(dut)
    await slot.run()
    await ClockCycles(dut.clk, 100)
    if event.startswith("beat"):
        await slot.beats(BEAT_IN if event == "beat in" else BEAT_OUT)
    elif event == "arrival":
        slot.link.queue += framed(data_packet(ROUTE.pack(epoch=EPOCH), [1]))
    else:
        slot.channels[0].queue += framed(credit_packet(ROUTE.pack(epoch=EPOCH), 1))
    await ClockCycles(dut.clk, 20)
    quiet = await slot.read(SlotRegisterMap.QUIET)
    assert 15 <= quiet <= 20
    assert await slot.read(SlotRegisterMap.QUIET) == quiet + 2


async def is_held(slot):
    return STATE.get(await slot.read(SlotRegisterMap.STATE), "held")


@bench
@cocotb.parametrize(cycles=[1, 2, 9])
async def a_limit_holds_the_run_after_exactly_its_cycles(dut, cycles):
    slot = await Bench.started(dut)
    await slot.write(SlotRegisterMap.LIMIT, cycles - 1)
    await slot.run()
    assert not await is_held(slot)
    await slot.beats(*[BEAT_IN] * 20)
    assert await slot.read(SlotRegisterMap.CYCLES) == cycles
    assert await is_held(slot)
    assert not SLOT.get(int(dut.slot.value), "running")
    await slot.order(run=0)
    assert not await is_held(slot)


@bench
@cocotb.parametrize(channel=[0, CHANNELS - 1])
async def cycles_in_which_a_channel_waits_count_for_nothing(dut, channel):
    slot = await Bench.started(dut)
    await slot.write(SlotRegisterMap.LIMIT, 30 - 1)
    await slot.run()
    await slot.beats(BEAT_IN)
    had = 2
    for waits in itertools.islice(coin(), 100):
        dut.waits.value, dut.beat.value = waits << channel, 0 if waits else BEAT_OUT
        await RisingEdge(dut.clk)
        assert dut.clock_enable.value == (not waits and had < 30)
        had += int(dut.clock_enable.value)
        if had == 30:
            break
    dut.waits.value = dut.beat.value = 0
    assert not any(await slot.record(dut.clock_enable, 5))
    assert await slot.read(SlotRegisterMap.CYCLES) == 30
    assert await is_held(slot)


@bench
async def a_kernel_that_waits_is_not_quiet(dut):
    slot = await Bench.started(dut)
    await slot.run()
    dut.waits.value = 1
    await ClockCycles(dut.clk, 20)
    assert await slot.read(SlotRegisterMap.QUIET) == 0


@bench
@cocotb.parametrize(cycles=[3, 25])
async def a_silence_of_exactly_its_limit_pauses_the_run_until_the_host_lets_it_go_on(dut, cycles):
    slot = await Bench.started(dut)
    await slot.run()
    await slot.write(SlotRegisterMap.LIMIT, LIMIT.pack(of_silence=1, cycles=cycles - 2))
    for _ in range(2):
        await slot.beats(BEAT_OUT)
        assert await slot.record(dut.clock_enable, 40) == [1] * (cycles - 1) + [0] * (41 - cycles)
        state = await slot.read(SlotRegisterMap.STATE)
        assert (STATE.get(state, "paused"), STATE.get(state, "held")) == (1, 0)
        await slot.write(SlotRegisterMap.STATE, 0)
        assert all(await slot.record(dut.clock_enable, 40))


@bench
async def spent_outputs_hold_the_run_for_good(dut):
    slot = await Bench.started(dut)
    await slot.run()
    await slot.beats(BEAT_IN, BEAT_IN)
    dut.spent.value = 1
    await slot.beats(BEAT_IN)
    dut.spent.value = 0
    await slot.beats(*[BEAT_IN] * 40)
    assert await slot.read(SlotRegisterMap.CYCLES) == 2
    assert await is_held(slot)


@bench
async def state_says_whether_a_beat_has_moved_since_it_was_read(dut):
    slot = await Bench.started(dut)
    await slot.run()
    await slot.beats(BEAT_OUT)
    assert [STATE.get(await slot.read(SlotRegisterMap.STATE), "moved") for _ in range(2)] == [1, 0]


async def pauses(slot, seed, cycles, *, delay=0, **chances):
    await slot.order(run=0)
    await slot.write(SlotRegisterMap.STALL, STALL.pack(**chances))
    await slot.write(SlotRegisterMap.SEED, seed)
    await ClockCycles(slot.dut.clk, 1 + delay)
    await slot.run()
    return await slot.record(slot.dut.pause, cycles)


@bench
async def channels_pause_independently_with_the_chance_of_their_side(dut):
    masks = await pauses(await Bench.started(dut), 0x9E3779B9, 1500, inputs=64, outputs=200)
    chances = [64 / 256] * INPUTS + [200 / 256] * (CHANNELS - INPUTS)
    for first, second in itertools.combinations_with_replacement(range(CHANNELS), 2):
        both = sum(mask >> first & mask >> second & 1 for mask in masks) / len(masks)
        assert abs(both - chances[first] * (1 if first == second else chances[second])) < 0.04


@bench
async def pauses_depend_on_the_seed_and_not_on_when_the_run_starts(dut):
    slot = await Bench.started(dut)
    first = await pauses(slot, 12345, 50, inputs=128)
    assert await pauses(slot, 12345, 50, inputs=128, delay=7) == first
    assert await pauses(slot, 12346, 50, inputs=128) != first
    assert all(mask >> INPUTS == 0 for mask in first)


@bench
async def pauses_do_not_depend_on_when_the_kernel_is_stopped(dut):
    slot = await Bench.started(dut)
    wanted = await pauses(slot, 12345, 50, inputs=128, outputs=128)
    seen = await pauses(slot, 12345, 0, inputs=128, outputs=128)
    while len(seen) < len(wanted):
        dut.waits.value = random.getrandbits(2)
        await RisingEdge(dut.clk)
        seen += [int(dut.pause.value)] * int(dut.clock_enable.value)
    assert seen == wanted


@bench
@cocotb.parametrize(register=[SlotRegisterMap.STALL, SlotRegisterMap.CONTROL])
async def clearing_the_chances_or_the_slot_ends_every_pause(dut, register):
    slot = await Bench.started(dut)
    assert any(await pauses(slot, 12345, 5, inputs=255, outputs=255))
    await slot.write(register, 0)
    await slot.run()
    assert not any(await slot.record(dut.pause, 20))


def test_a_slot_receives_times_and_stalls():
    simulate_module("slot", __name__, UNIT=UNIT, INPUTS=INPUTS, CHANNELS=CHANNELS, STALLS=1)
