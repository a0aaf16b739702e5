"""Whatever a board or a file says, a parser gives a result or a `dfe.Error`, in little memory.

Inputs are valid ones with a few things changed, and noise. `DFE_FUZZ=100` tries that many times as many.
"""

import contextlib
import gzip
import json
import os
import re
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import dfe
from dfe.protocol import frame, packet
from dfe.protocol.bulk import PacketParser
from dfe.protocol.datagram import LOCK_STATE, DatagramPurpose, envelope
from dfe.protocol.pcie import PcieRegisterMap
from dfe.protocol.registers import SHAPE
from dfe.runtime.driver import BoardDriver
from dfe.runtime.run_session import RunSession
from dfe.transport import ExchangeResult, LinkTiming, identify
from dfe.transport.datagrams import DatagramFraming
from dfe.transport.link import HostLink, LinkMedium
from dfe.transport.pcie.rings import DmaRings
from tests.host.traces.test_trace_files import SWF
from tests.support.mock_slots import (
    RESULTS,
    ROUTE,
    counters,
    output_packet,
    small_request,
    started_run,
    words,
)

EXAMPLES = Path(__file__).parents[2] / "examples/trace"
MAX_BYTES = 32 << 20

fuzzed = settings(
    max_examples=60 * int(os.environ.get("DFE_FUZZ", "1")),
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],  # an input is a few changes already, and shrinking one takes minutes
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
any_word = st.integers(0, 0xFFFF_FFFF)


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MAX_BYTES
    finally:
        tracemalloc.stop()


@contextlib.contextmanager
def result_or_error():
    with little_memory(), contextlib.suppress(dfe.Error):
        yield


@st.composite
def spliced(draw, valid, novelties):
    """The items of `valid`, with one to three of them replaced, dropped, repeated or made the last."""
    items = list(valid)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.sampled_from(range(len(items) or 1)))
        old = items[at : at + 1]
        match draw(st.sampled_from(["replace"] * 4 + ["insert", "drop", "repeat", "end"])):
            case "replace":
                items[at : at + 1] = [draw(novelties)]
            case "insert":
                items.insert(at, draw(novelties))
            case "drop":
                del items[at : at + 1]
            case "repeat":
                items[at:at] = old
            case "end":
                del items[at:]
    return items


def flipped(valid):
    def flip(bits):
        return (int.from_bytes(valid, "little") ^ sum(1 << bit for bit in bits)).to_bytes(
            len(valid), "little"
        )

    return st.sets(st.sampled_from(range(8 * len(valid))), min_size=1, max_size=3).map(flip)


def damaged(valid):
    return (
        flipped(valid) | spliced(valid, st.integers(0, 255)).map(bytes) | st.binary(max_size=2 * len(valid))
    )


PACKETS = [
    packet.credit(ROUTE, 64),
    output_packet(last=1),
    RESULTS,
    counters(),
    packet.write(packet.ROUTE.pack(host=1, unit=packet.IDENTITY_UNIT), 2, [0]),
]


@st.composite
def with_another_header(draw):
    """A whole packet, since noise after a header would mostly leave the parser waiting for the rest."""
    header = int.from_bytes(draw(st.sampled_from(PACKETS).flatmap(lambda one: flipped(one[:4]))), "little")
    return words(header, *[draw(any_word)] * ((header & 0xFF) + 1) * (header >> 30 & 1))


@fuzzed
@given(st.binary(max_size=300) | damaged(b"".join(PACKETS)), st.integers(1, 40))
def test_packets_are_the_same_however_the_bytes_are_cut(data, step):
    def parsed(pieces):
        parser = PacketParser()
        return [
            (head, row) for piece in pieces for head, rows in parser.parse(piece) for row in rows.tolist()
        ]

    assert parsed(data[at : at + step] for at in range(0, len(data), step)) == parsed([data])


@settings(fuzzed, max_examples=3 * fuzzed.max_examples)
@given(spliced(PACKETS, with_another_header()).map(b"".join) | damaged(b"".join(PACKETS)))
def test_the_driver_takes_any_packets(data):
    driver, _ = started_run()
    with result_or_error():
        driver.receive(ExchangeResult(data, 100, 0))
        driver.transmit()


FRAMES = [(0, bytes(range(0x70, 0x80))), (4, b""), (4, bytes(8))]


@fuzzed
@given(damaged(b"".join(frame.encode(*one) for one in FRAMES)))
def test_only_frames_that_were_sent_are_found(data):
    framing = frame.ByteFraming()
    assert all(one in FRAMES for one in framing.frames(data))
    assert list(framing.frames(frame.encode(9, b"next")))[-1] == (9, b"next")


def test_a_frame_without_an_end_is_not_hoarded():
    framing, noise = frame.ByteFraming(), bytes(MAX_BYTES // 16)
    with little_memory():
        assert not any(list(framing.frames(noise)) for _ in range(17))


FRAME_HEADERS = any_word | st.builds(
    frame.FRAME_HEADER.pack,
    first=st.integers(0, 3),
    ack=st.integers(0, 30),
    attempt=st.integers(0, 1),
    wanted_attempt=st.integers(0, 1),
    signal=st.integers(0, 3),
)


@fuzzed
@given(st.lists(st.tuples(FRAME_HEADERS, st.integers(0, 2)), max_size=8))
def test_whatever_the_link_hears_each_word_goes_out_under_its_own_number(heard):
    link, wire = HostLink(LinkMedium.uart(1_000_000), frame.ByteFraming(), None, 0.0), frame.ByteFraming()
    for turn, (header, length) in enumerate(heard):
        link.queue(words(*range(10 * turn, 10 * turn + 10)))
        sent = list(wire.frames(b"".join(link.transmit(turn))))
        assert sent
        for own, payload in sent:
            first = frame.FRAME_HEADER.get(own, "first")
            assert payload == words(*range(first, first + len(payload) // 4))
        assert first + len(payload) // 4 == 10 * turn + 10
        link.receive([frame.encode(header, bytes(4 * length))], turn)


DATAGRAM = words(envelope(DatagramPurpose.HOST, 7), 1, 0, 11, 12)
STATUS = words(envelope(DatagramPurpose.STATUS, 7), 1, LOCK_STATE.pack(is_held=1, port=9), *range(8))


@fuzzed
@given(damaged(DATAGRAM) | damaged(STATUS))
def test_a_datagram_gives_a_frame_only_in_its_own_envelope_and_only_once(data):
    envelopes = DatagramFraming("b", 7)
    with result_or_error():
        for _, payload in envelopes.frames(data):
            assert (data[:4], len(payload) % 4) == (DATAGRAM[:4], 0)
        assert not list(envelopes.frames(data))
        envelopes.status(data)


class Babbler:
    """A PCIe board whose registers say what they are told to, with rings of 1,024 words."""

    bus_address, memory_bytes = 0, 8192

    def __init__(self):
        self.now_cycles = 0
        self.registers = {PcieRegisterMap.VERSION: 0xDFE0_0001, PcieRegisterMap.STATUS: 2}

    def read(self, register):
        return self.registers[register]

    def write(self, register, value):
        assert 0 <= value <= 0xFFFF_FFFF

    def load(self, offset, size):
        assert 4096 <= offset < offset + size <= 8192
        return bytes(size)

    def store(self, offset, data):
        assert 0 <= offset < offset + len(data) <= 4096

    def pause(self, cycles):
        self.now_cycles += cycles


@fuzzed
@given(spliced([1, 900, 0, 1, 1000, 900, 1, 2024, 1500, 1, 2100, 2100], st.integers(0, 3000) | any_word))
def test_no_counter_leads_the_host_outside_its_rings(readings):
    device = Babbler()
    rings = DmaRings(device, 1000, "b", "")
    with result_or_error():
        for status, fetched, written in zip(*[iter(readings)] * 3, strict=False):
            rings.send([bytes(4000)], 0)
            device.registers = {
                PcieRegisterMap.STATUS: status,
                PcieRegisterMap.FETCHED: fetched,
                PcieRegisterMap.WRITTEN: written,
            }
            exchange = rings.receive()
            assert len(exchange.data) <= 4096
            assert exchange.backlog_words >= 0


def test_words_that_the_board_has_not_fetched_are_not_overwritten():
    device, stored = Babbler(), bytearray()
    device.store = lambda _, data: stored.extend(data)
    rings = DmaRings(device, 1000, "b", "")
    for _ in range(2):
        rings.send([bytes(4000)], 0)
    assert len(stored) == 4096


def identity_reply(shape, units=1):
    route = packet.ROUTE.pack(host=1, unit=packet.IDENTITY_UNIT)
    return packet.write(route, 0, [0xDFE0_0000 | packet.VERSION, shape, 0, 0, 1, 2, 3, 4, units, *[0] * 7])


IDENTITY = identity_reply(SHAPE.pack(packet_log2=6, window_log2=9))


def identified(reply):
    replies = iter([reply])
    board = SimpleNamespace(
        pace=LinkTiming(), send=lambda *_: 1, receive=lambda: ExchangeResult(next(replies, b""), 1, 0)
    )
    return identify("b", board)


@fuzzed
@given(damaged(IDENTITY) | st.builds(identity_reply, any_word, any_word))
def test_an_identity_that_is_believed_is_one_that_a_run_can_start_on(reply):
    request, identity = small_request(), None
    with result_or_error():
        identity = identified(reply)
    if identity:
        with little_memory():
            driver = BoardDriver("b", identity, 1_000_000, LinkTiming())
            for unit in range(identity.slots):
                driver.open(RunSession, request, unit)
            driver.transmit()
        assert all(channel.is_drained for run in driver.sessions for channel in run.in_channels)
        assert identity.slots <= packet.MAX_SLOTS


ODD_NUMBERS = [
    "0",
    "-1",
    "1",
    "3",
    "0.5",
    "1e-320",
    "1e-30",
    "1e9",
    "1e14",
    "1e29",
    "1e400",
    "nan",
    "9" * 400,
]
ODD_CELLS = st.sampled_from([*ODD_NUMBERS, "", '"', "\r", "\n", ",", ";", "\t", "#", "\0", "²"]) | st.text(
    max_size=3
)
TRACES = {
    "t.csv": (EXAMPLES / "jobs.csv").read_text(),
    "curves/filter.csv": (EXAMPLES / "curves/filter.csv").read_text(),
    "t.swf": SWF,
}


def with_odd_cells(text):
    cells = spliced(re.findall(r"[^,\s]+|,|\s+", text), ODD_CELLS)
    return cells.map(lambda parts: "".join(parts).encode())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "curves").mkdir()
    for name, text in TRACES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("name", TRACES)
@fuzzed
@given(data=st.data(), policy=st.sampled_from(["goal", "backfill", "fair"]))
def test_any_trace_is_replayed_or_refused(folder, name, data, policy):
    (folder / name).write_bytes(data.draw(with_odd_cells(TRACES[name]) | damaged(TRACES[name].encode())))
    with result_or_error():
        dfe.replay(folder / f"t{Path(name).suffix}", boards=4, policy=policy)


@fuzzed
@given(damaged(gzip.compress(SWF.encode(), mtime=0)))
def test_a_damaged_archive_gives_its_own_jobs_or_none(folder, content):
    (folder / "t.swf.gz").write_bytes(content)
    with result_or_error():
        assert dfe.replay(folder / "t.swf.gz", boards=4) == dfe.replay(folder / "t.swf", boards=4)


WORKFLOW = (EXAMPLES / "workflow.json").read_text()
ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1e-320,
        1e9,
        1e18,
        10**400,
        "",
        "\ud800",
        [],
        {},
        [[]],
        *re.findall(r'"(\w+)"[,\]]', WORKFLOW),
    ]
)


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@st.composite
def odd_workflows(draw):
    document = json.loads(WORKFLOW)
    places = list(places_in(document["workflow"]))
    for at in draw(st.sets(st.sampled_from(range(len(places))), min_size=1, max_size=2)):
        holder, key = places[at]
        holder[key] = draw(ODD_VALUES)
    return json.dumps(document).encode()


@fuzzed
@given(odd_workflows() | damaged(WORKFLOW.encode()))
def test_any_workflow_is_replayed_or_refused(tmp_path, content):
    (tmp_path / "w.json").write_bytes(content)
    with result_or_error():
        dfe.replay(tmp_path / "w.json", boards=2)
