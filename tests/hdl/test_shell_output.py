"""The output channel, and in it the firewall, the packer, the sender and the monitor."""

import itertools
import struct

import cocotb
import pytest

from dfe.protocol.packet import DATA_HEADER, LONG_PAD, MAX_CREDIT_WORDS, PacketKind
from dfe.protocol.registers import STATUS, StreamRegisterMap
from tests.hdl.patterns import bench, bursts, coin, never, under_all_stalls
from tests.hdl.shell import ChannelBench, Shape, credit_packet, fields, simulate_module, suited_to, toss
from tests.hdl.streams import Sink, Source, is_gapless, unframed

pytestmark = pytest.mark.slow

UNIT, CHANNEL, STREAM = 1, 3, 2
FIFO_WORDS, PACKET_WORDS = 128, 16
PATIENCE_CYCLES = 1024
PLENTY = MAX_CREDIT_WORDS


class Bench(ChannelBench):
    @classmethod
    async def started(cls, dut, idle=never, backpressure=never, credit=PLENTY):
        self = cls(dut)
        dut.rst.value = 1
        self.kernel = Source(
            dut, fields=("tdata", "tkeep", "tlast"), idle=idle, has_ready=self.has_ready, enable=dut.advancing
        )
        await self.start()
        dut.rst.value = 0
        self.link = Sink(dut, fields=("tdata", "tlast"), stalls=backpressure)
        self.line_beats = self.shape.line_bytes // self.shape.beat_bytes
        await self.grant(credit)
        return self

    async def grant(self, words, stream=STREAM):
        for word in credit_packet(0, words):
            await self.arrive(is_credit=1, stream=stream, word=word)

    async def give(self, beats):
        self.kernel.queue += beats
        await self.kernel.drained()

    async def settle(self):
        await self.kernel.drained()
        await self.wait(2)
        while "busy" in await self.flags():
            await self.wait(10)

    def packets(self):
        """Each packet's header fields and data, once its form is checked."""
        for word, *words in unframed(self.link.beats):
            header = fields(DATA_HEADER, word)
            assert (header["kind"], header["route"]) == (PacketKind.DATA, self.route)
            assert header["length"] + 1 == len(words) <= PACKET_WORDS
            assert 4 * len(words) % self.shape.line_bytes == 0
            pad = words[-1] if header["pad"] == LONG_PAD else header["pad"]
            assert header["pad"] == min(pad, LONG_PAD)
            yield header, struct.pack(f"<{len(words)}I", *words)[: 4 * len(words) - pad]

    async def expect(self, *frames):
        """Checks that these frames have been sent, each packet without a gap. The final one may be open."""
        await self.settle()
        received = [b""]
        for header, data in self.packets():
            received[-1] += data
            received += [b""] * header["last"]
        is_open = bool(frames) and not frames[-1][-1][2]
        assert received == [*map(self.shape.to_bytes, frames), *([] if is_open else [b""])]
        cycles = iter(self.link.beat_cycles())
        for packet in unframed(self.link.beats):
            first, *_, final = itertools.islice(cycles, len(packet))
            assert all(valid for valid, _ in self.link.history[first:final])


@bench
@under_all_stalls
async def sends_and_counts_ragged_and_empty_frames(dut, idle, backpressure):
    channel = await Bench.started(dut, idle, backpressure)
    toss(dut, dut.pause, coin if backpressure is coin else never)
    shape = channel.shape
    packet_beats = shape.beats_in(PACKET_WORDS)
    frames = [*shape.ragged_frames(1, 2, packet_beats + 1), shape.frame(packet_beats)]
    frames += [shape.frame(1, kept=0), shape.frame(2, kept=0)]
    channel.kernel.queue += itertools.chain(*frames)
    await channel.expect(*frames)
    assert await channel.counts() == channel.kernel.counts()
    assert await channel.flags() <= {"ready"}


@bench
async def a_ragged_beat_within_a_frame_closes_its_packet(dut):
    channel = await Bench.started(dut)
    shape = channel.shape
    frame = [*shape.frame(2, kept=shape.keep_bits - 1, last=0), *shape.frame(2)]
    await channel.give(frame)
    await channel.expect(frame)


@bench
async def a_steady_kernel_fills_its_packets(dut):
    channel = await Bench.started(dut)
    frame = channel.shape.frame(channel.shape.beats_in(4 * PACKET_WORDS))
    await channel.give(frame)
    await channel.expect(frame)
    assert [len(data) for _, data in channel.packets()] == [4 * PACKET_WORDS] * 4
    assert is_gapless(channel.kernel.beat_cycles())
    assert is_gapless(channel.link.beat_cycles()) or channel.line_beats > 1


@bench
async def a_slow_kernel_is_heard_at_once_and_then_in_batches(dut):
    channel = await Bench.started(dut)
    beats = channel.shape.frame(2, last=0)
    for beat in beats:
        await channel.give([beat])
        await channel.wait(30)
    assert len(list(channel.packets())) == 1
    await channel.wait(PATIENCE_CYCLES)
    assert len(list(channel.packets())) == 2
    await channel.expect(beats)


@bench
async def a_packet_waits_for_credit_for_all_of_it(dut):
    channel = await Bench.started(dut, credit=PACKET_WORDS - 1)
    frame = channel.shape.frame(channel.shape.beats_in(2 * PACKET_WORDS))
    await channel.give(frame)
    await channel.grant(PLENTY, stream=STREAM + 1)
    await channel.arrive(is_data=1, stream=STREAM, word=PLENTY)
    for packets, words in enumerate((1, PACKET_WORDS)):
        await channel.wait(2 * PACKET_WORDS)
        assert len(channel.link.beats) == packets * (1 + PACKET_WORDS)
        assert "busy" in await channel.flags()
        await channel.grant(words)
    await channel.expect(frame)


@bench
@cocotb.parametrize(count=[0, 1, 7])
async def beats_past_the_limit_are_taken_and_discarded(dut, count):
    channel = await Bench.started(dut, coin)
    await channel.registers.write(StreamRegisterMap.LIMIT, count - 1 & 0xFFFF_FFFF)
    beats = channel.shape.frame(20, last=0)
    await channel.give(beats)
    await channel.wait(8 * PACKET_WORDS)
    assert await channel.flags() == {"ready"}
    await channel.expect(*([beats[:count]] if count else []))
    assert (await channel.counts())[0] == count


@bench
async def flags_a_hole_in_keep(dut):
    channel = await Bench.started(dut)
    if channel.shape.keep_bits == 1:
        pytest.skip("one bit has no holes")
    await channel.give([(0, 2**channel.shape.keep_bits - 2, 1)])
    assert "holes" in await channel.flags()
    await channel.flush()
    assert "holes" not in await channel.flags()


@bench
@cocotb.parametrize(cycles_before=[0, 1, 5])
async def flush_finishes_a_packet_with_zeros_and_forgets_the_rest(dut, cycles_before):
    channel = await Bench.started(dut, credit=0)
    beats = channel.shape.frame(channel.shape.beats_in(3 * PACKET_WORDS) + 1, last=0)
    await channel.give(beats)
    await channel.grant(PLENTY)
    await channel.wait(1 + cycles_before)
    await channel.flush()
    assert await channel.counts() == [0, 0, 0]
    frame = channel.shape.frame(1)
    await channel.give(frame)
    await channel.wait(3 * PACKET_WORDS)
    kept = channel.shape.to_bytes(beats)[: 4 * cycles_before]
    assert [data for _, data in channel.packets()] == [kept.ljust(4 * PACKET_WORDS, b"\0")]

    channel.link.beats.clear()
    channel.link.history.clear()
    await channel.grant(PLENTY)
    await channel.expect(frame)
    assert channel.link.beats[1][0] == frame[0][0] % 2**32, "padding holds the last job's data"


@bench
async def keeps_the_cycle_of_its_latest_beat(dut):
    channel = await Bench.started(dut)
    for cycle in (12, 345):
        dut.cycle.value = cycle
        await channel.give(channel.shape.frame(1))
        await channel.wait(1)
        dut.cycle.value = 6789
        await channel.wait(3)
        assert await channel.registers.read(StreamRegisterMap.LATEST) == cycle
    channel.link.is_strict = False
    await channel.flush()
    assert await channel.registers.read(StreamRegisterMap.LATEST) == 0


@bench
async def says_whether_its_latest_beat_ended_a_frame(dut):
    channel = await Bench.started(dut)
    for last in (1, 0, 1):
        await channel.give(channel.shape.frame(2, last=last))
        assert STATUS.get(await channel.registers.read(StreamRegisterMap.STATUS), "last") == last


@bench
async def takes_nothing_from_a_kernel_in_reset(dut):
    channel = await Bench.started(dut)
    channel.tell(running=0)
    channel.kernel.queue += channel.shape.frame(1) * 20
    await channel.wait(10)
    assert await channel.flags() == set()
    assert await channel.counts() == [0, 0, 0]


@bench
async def with_ready_a_full_fifo_of_the_shortest_packets_stalls_the_kernel(dut):
    channel = await Bench.started(dut, credit=0)
    depth = int(dut.DEPTH.value)
    frames = [channel.shape.frame(1) for _ in range(depth + 10)]
    channel.kernel.queue += itertools.chain(*frames)
    await channel.wait(depth + 20)
    assert len(channel.kernel.beat_cycles()) > depth
    assert await channel.flags() == {"valid", "busy"}
    await channel.grant(PLENTY)
    await channel.expect(*frames)


@bench
@cocotb.parametrize(field=["tvalid", "tdata", "tkeep", "tlast"])
async def with_ready_the_first_violation_is_kept_with_its_cycle(dut, field):
    channel = await Bench.started(dut)
    dut.pause.value, dut.cycle.value = 1, 1234
    beat = [1, 1, 1]
    channel.kernel.queue.append(beat)
    await channel.wait(5)
    assert await channel.flags() == {"valid"}
    if field == "tvalid":
        channel.kernel.queue.clear()
    else:
        beat[("tdata", "tkeep", "tlast").index(field)] = 0
    await channel.wait(5)
    dut.cycle.value = 5678
    channel.kernel.queue.clear()
    await channel.wait(5)
    assert await channel.flags() == {"dropped" if field == "tvalid" else "changed"}
    assert await channel.registers.read(StreamRegisterMap.VIOLATION) == 1234


@bench
async def a_full_fifo_stops_the_kernel_which_loses_no_beat_and_is_never_blocked(dut):
    channel = await Bench.started(dut, backpressure=bursts, credit=0)
    await channel.set(stops=channel.has_ready)
    fits = channel.shape.beats_in(FIFO_WORDS)
    frame = channel.shape.frame(2 * fits)
    channel.kernel.queue += frame
    await channel.wait(fits + 20)
    assert "waits" in await channel.flags()
    assert fits <= len(channel.kernel.beat_cycles()) < fits + 20
    channel.others_wait = coin()
    await channel.grant(PLENTY)
    await channel.expect(frame)
    assert is_gapless(channel.kernel.beat_cycles())
    assert await channel.counts() == [len(frame), 0, 0]
    assert await channel.flags() == {"ready"}


@bench
@cocotb.parametrize(idle=[never, coin])
async def a_demand_ends_with_the_beat_that_meets_it(dut, idle):
    channel = await Bench.started(dut, idle)
    channel.others_wait = (not dut.is_demanded.value for _ in itertools.count())
    await channel.wait(2)
    channel.kernel.queue += channel.shape.frame(20, last=0)
    for demand in (1, 2, 9, 9, 4):
        given = len(channel.kernel.beat_cycles())
        await channel.registers.write(StreamRegisterMap.BEATS, demand)
        await channel.wait(80)
        assert len(channel.kernel.beat_cycles()) == max(given, demand)


@pytest.mark.parametrize(
    ("width", "has_ready"), [(1, 1), (8, 1), (16, 0), (24, 1), (64, 0), (100, 1), (512, 1)]
)
def test_an_output_channel_turns_beats_into_packets(width, has_ready):
    depth = 4 * FIFO_WORDS // Shape(width).line_bytes
    place = {"UNIT": UNIT, "CHANNEL": CHANNEL, "STREAM": STREAM, "PACKET_WORDS": PACKET_WORDS}
    kind = {"WIDTH": width, "HAS_READY": has_ready, "MONITOR": 1, "DEPTH": depth}
    simulate_module("output_channel", __name__, suited_to(has_ready), **place, **kind)
