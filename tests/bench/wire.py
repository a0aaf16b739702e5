"""The emulator's image of `loopback`, and the words that run an array through it with no driver."""

import numpy as np

from dfe.board.stream_session import StreamSession
from dfe.image import Image, find_target
from dfe.image.image import TOP
from dfe.kernel import Kernel
from dfe.protocol import packet
from dfe.protocol.bulk import WORD, PacketParser, packetise
from dfe.protocol.identity import BoardIdentity
from dfe.runtime.driver import BoardDriver
from dfe.runtime.preparation import prepare
from dfe.transport import LinkTiming
from dfe_emu.build import VerilogDesign

TARGET = find_target("emu")
IMAGE = Image(TARGET, (Kernel("loopback"),))
DESIGN = VerilogDesign(IMAGE.hash, IMAGE.label, TOP, IMAGE.files)


def opening():
    """The words that reset and start the slot, and the route to its streams."""
    identity = BoardIdentity(IMAGE.hash, 1, TARGET.packet_words, TARGET.window_words, TARGET.stalls)
    driver = BoardDriver("emu", identity, TARGET.clock_hz, LinkTiming())
    session = driver.open(StreamSession, prepare(IMAGE.kernels[0], {}), 0)
    session.is_finishing = True  # so that the kernel is not stopped for input that no driver will end
    return b"".join(driver.transmit()[0]), session.place.route()


def data_words(x, route):
    rows = x.astype(WORD).view(np.uint8).reshape(1, -1)
    return packetise(rows, route, beat_bytes=4, packet_words=TARGET.packet_words, last=True).words


def script(x):
    """All that a peer must send, with credit mixed in ahead of need, so that it never waits or parses."""
    start, route = opening()
    words, packets = data_words(x, route), 32
    stride = packets * (TARGET.packet_words + 1)
    credit = packet.credit(route, packets * TARGET.packet_words)
    parts = (words[at : at + stride].tobytes() + credit for at in range(0, len(words), stride))
    return np.frombuffer(start + b"".join(parts), WORD)


def cycles_for(words):
    """Long enough for all of a script's data to come back."""
    return len(words) + 2 * TARGET.packet_words


def payload(words):
    runs = PacketParser().parse(np.asarray(words, WORD).tobytes())
    data = [
        rows.ravel()
        for header, rows in runs
        if packet.DATA_HEADER.get(header, "kind") == packet.PacketKind.DATA
    ]
    return np.concatenate([np.empty(0, WORD), *data])
