"""The input channel, and in it the unpacker and the stream's registers."""

import itertools
import random

import cocotb
import pytest
from cocotb.triggers import FallingEdge

from dfe.protocol.packet import CREDIT_HEADER, LONG_PAD
from dfe.protocol.registers import StreamRegisterMap
from tests.hdl.patterns import bench, bursts, coin, never, under_all_stalls
from tests.hdl.shell import ChannelBench, credit_packet, simulate_module, suited_to, toss, words_of
from tests.hdl.streams import Sink, is_gapless

pytestmark = pytest.mark.slow

UNIT, CHANNEL = 2, 1
WINDOW_WORDS, PACKET_WORDS = 64, 16


class Bench(ChannelBench):
    @classmethod
    async def started(cls, dut, backpressure=never):
        self = cls(dut)
        dut.m_axis_tready.value = dut.has_demand.value = dut.other_is_leading.value = 0
        await self.start()
        fields = ("tdata", "tkeep", "tlast", "tfirst")
        self.kernel = Sink(
            dut, fields=fields, stalls=backpressure, has_ready=self.has_ready, enable=dut.advancing
        )
        self.credits = Sink(dut, "credit", stalls=backpressure)
        self.spent_words = 0
        return self

    @property
    def credited_words(self):
        return sum(CREDIT_HEADER.get(header, "words") for (header,) in self.credits.beats)

    async def send(self, beats, idle=never):
        """Sends a frame, or part of one, as packets of random lengths."""
        pauses = idle() or itertools.repeat(False)
        while beats:
            count = random.randint(1, self.shape.beats_in(PACKET_WORDS))
            packet, beats = beats[:count], beats[count:]
            data = self.shape.to_bytes(packet)
            pad = -len(data) % self.shape.line_bytes if data else self.shape.line_bytes
            *words, final = words_of(data + random.randbytes(pad))
            self.spent_words += len(words) + 1
            while self.spent_words > WINDOW_WORDS + self.credited_words:
                await self.wait(1)
            ending = {
                "word": final if pad < LONG_PAD else pad,
                "pad": min(pad, LONG_PAD),
                "last": packet[-1][2],
            }
            for arrival in [*({"word": word} for word in words), ending]:
                while next(pauses):
                    await self.wait(1)
                await self.arrive(is_data=1, stream=CHANNEL, **arrival)

    async def expect(self, beats):
        """Checks that the kernel has had these beats and no more."""

        def meaningful(data, keep, *marks):
            return data % 256 ** keep.bit_count(), keep, *marks

        await self.kernel.holding(len(beats))
        await self.wait(10)
        firsts = [1, *(last for _, _, last in beats)]
        wanted = [meaningful(*beat, first) for beat, first in zip(beats, firsts, strict=False)]
        assert [meaningful(*beat) for beat in self.kernel.beats] == wanted

    async def forget_cycles(self):
        await FallingEdge(self.dut.clk)
        self.kernel.history.clear()

    def whole_lines(self, count, last=1):
        """A frame, as its lines: each can be sent as a packet that wastes none of the window."""
        step = self.shape.line_bytes // self.shape.beat_bytes
        beats = self.shape.frame(count * step, last=last)
        return [beats[start : start + step] for start in range(0, len(beats), step)]

    async def send_lines(self, lines):
        for line in lines:
            data = self.shape.to_bytes(line)
            for index, word in enumerate(words_of(data), 1):
                last = line[-1][2] and 4 * index == len(data)
                await self.arrive(is_data=1, stream=CHANNEL, word=word, last=last)

    @property
    def depth(self):
        return 4 * WINDOW_WORDS // self.shape.line_bytes


def joined(parts):
    return list(itertools.chain(*parts))


@bench
@under_all_stalls
async def delivers_counts_and_credits_more_than_a_window(dut, idle, backpressure):
    channel = await Bench.started(dut, backpressure)
    toss(dut, dut.pause, coin if idle is coin else never)
    shape = channel.shape
    frames = [*shape.ragged_frames(1, 2, 3, shape.beats_in(WINDOW_WORDS) + 1), shape.frame(1, kept=0)]
    frames += [shape.frame(1), shape.frame(2)]
    for frame in frames:
        await channel.send(frame, idle)
    await channel.expect(joined(frames))
    beats, *waiting = channel.kernel.counts()
    assert await channel.counts() == [beats, *([0, 0] if dut.LEAN.value else waiting)]
    assert "overflow" not in await channel.flags()

    batch_words = max(WINDOW_WORDS // 8, shape.line_bytes // 4)
    batches = channel.spent_words // batch_words
    await channel.credits.holding(batches)
    await channel.wait(20)
    assert channel.credits.beats == [tuple(credit_packet(channel.route, batch_words))] * batches


@bench
async def holds_a_window_until_the_slot_feeds_then_gives_a_beat_a_cycle(dut):
    channel = await Bench.started(dut)
    channel.tell(feeding=0)
    lines = channel.whole_lines(channel.depth)
    await channel.send_lines(lines)
    assert not channel.kernel.beats
    assert not channel.credits.beats
    channel.tell()
    await channel.expect(joined(lines))
    assert is_gapless(channel.kernel.beat_cycles())
    assert channel.credited_words == WINDOW_WORDS


@bench
async def flags_words_that_come_without_credit(dut):
    channel = await Bench.started(dut)
    channel.tell(feeding=0)
    await channel.send_lines(channel.whole_lines(channel.depth + 1))
    assert "overflow" not in await channel.flags()
    await channel.send_lines(channel.whole_lines(1))
    assert "overflow" in await channel.flags()
    await channel.flush()
    assert "overflow" not in await channel.flags()


@bench
async def ignores_what_is_meant_for_others(dut):
    channel = await Bench.started(dut)
    for _ in range(16):
        await channel.arrive(is_data=1, stream=CHANNEL + 1, last=1)
        await channel.arrive(is_credit=1, stream=CHANNEL, last=1)
    await channel.registers.write(StreamRegisterMap.ROUTE, channel.route ^ 1, unit=UNIT + 1)
    await channel.registers.write(StreamRegisterMap.ROUTE + 8, channel.route ^ 1)
    lines = channel.whole_lines(channel.depth // 2)
    await channel.send_lines(lines)
    await channel.expect(joined(lines))
    assert CREDIT_HEADER.get(channel.credits.beats[0][0], "route") == channel.route
    assert await channel.registers.read(StreamRegisterMap.BEATS, unit=UNIT + 1) == 0
    assert await channel.registers.read(StreamRegisterMap.BEATS + 8) == 0


@bench
async def flush_forgets_half_a_packet_with_its_counts_and_credit(dut):
    channel = await Bench.started(dut)
    channel.credits.is_paused, channel.credits.is_strict = True, False
    await channel.send_lines(channel.whole_lines(channel.depth // 2 + 2, last=0))
    await channel.kernel.holding(1)
    await channel.arrive(is_data=1, stream=CHANNEL)
    channel.kernel.is_strict = False
    await channel.flush()
    assert await channel.counts() == [0, 0, 0]
    channel.credits.is_paused = False
    await channel.wait(3)
    assert not channel.credits.beats
    channel.kernel.beats.clear()
    frame = channel.shape.frame(2)
    await channel.send(frame)
    await channel.expect(frame)


@bench
async def the_word_that_held_a_long_pad_reaches_the_kernel_as_zeros(dut):
    channel = await Bench.started(dut)
    words = channel.shape.line_bytes // 4
    if words == 1:
        pytest.skip("a narrow beat's pad fits the header")
    for word in [0xAB, *[0] * (words - 2)]:
        await channel.arrive(is_data=1, stream=CHANNEL, word=word)
    await channel.arrive(is_data=1, stream=CHANNEL, word=4 * words - 1, pad=LONG_PAD, last=1)
    await channel.kernel.holding(1)
    assert channel.kernel.beats == [(0xAB, 1, 1, 1)]


async def stopping(dut, backpressure=never, **setting):
    if dut.LEAN.value:
        pytest.skip("a lean channel never stops its kernel")
    channel = await Bench.started(dut, backpressure)
    await channel.set(**setting)
    await channel.forget_cycles()
    return channel


@bench
async def with_ready_a_pause_stops_new_beats_but_withdraws_none(dut):
    channel = await Bench.started(dut)
    channel.kernel.is_paused = True
    frame = channel.shape.frame(3)
    await channel.send(frame)
    await channel.wait(4)
    dut.pause.value = 1
    assert await channel.flags() == {"valid"}
    channel.kernel.is_paused = False
    await channel.expect(frame[:1])
    assert await channel.flags() == {"ready"}
    dut.pause.value = 0
    await channel.expect(frame)


@bench
@cocotb.parametrize(backpressure=[never, coin])
async def a_kernel_that_is_stopped_has_a_beat_in_each_of_its_cycles(dut, backpressure):
    channel = await stopping(dut, backpressure, stops=1)
    channel.others_wait = bursts()
    frames = channel.shape.ragged_frames(1, channel.shape.beats_in(WINDOW_WORDS) + 1, 2)
    for frame in frames:
        await channel.send(frame, bursts)
    await channel.expect(joined(frames))
    assert all(valid for valid, _ in channel.kernel.history)
    assert await channel.counts() == channel.kernel.counts()
    assert "waits" in await channel.flags()


@bench
async def words_that_came_before_the_end_of_stopping_have_no_gap(dut):
    channel = await stopping(dut, stops=1)
    channel.tell(feeding=0)
    lines = channel.whole_lines(3)
    await channel.send_lines(lines)
    await channel.set()
    channel.tell()
    await channel.forget_cycles()
    await channel.expect(joined(lines))
    assert channel.kernel.beat_cycles() == list(range(len(joined(lines))))
    assert await channel.flags() == {"ready"}
    assert dut.m_axis_tdata.value == 0


@bench
async def a_paced_kernel_goes_on_without_input_only_for_a_demand(dut):
    channel = await stopping(dut, paced=1)
    frame = channel.shape.frame(2)
    await channel.send(frame)
    await channel.expect(frame)
    dut.has_demand.value = 1
    await channel.wait(5)
    dut.has_demand.value = 0
    await channel.wait(10)
    assert [valid for valid, _ in channel.kernel.history] == [1] * 2 + [0] * 5


@pytest.mark.parametrize(
    ("width", "has_ready"), [(1, 1), (8, 0), (12, 1), (24, 1), (32, 0), (100, 1), (512, 0)]
)
def test_an_input_channel_turns_words_into_beats(width, has_ready):
    parameters = {"UNIT": UNIT, "CHANNEL": CHANNEL, "WINDOW_WORDS": WINDOW_WORDS}
    simulate_module(
        "input_channel", __name__, suited_to(has_ready), WIDTH=width, HAS_READY=has_ready, **parameters
    )


def test_a_lean_channel_gives_the_same_beats():
    parameters = {"UNIT": UNIT, "CHANNEL": CHANNEL, "WINDOW_WORDS": WINDOW_WORDS, "LEAN": 1}
    simulate_module("input_channel", __name__, suited_to(has_ready=True), **parameters)
