"""An Ethernet board's top level under Verilator, on a model of a switched network. Its time is virtual."""

import itertools
from collections import deque
from collections.abc import Sequence
from ipaddress import IPv4Address

from dfe.errors import BoardError
from dfe.image import Target
from dfe.protocol.datagram import NetworkAddress
from dfe.transport import datagrams
from dfe.transport.emulated import EmulatedPortTransport
from dfe.transport.link_session import LinkSession
from dfe_emu import phy, udp
from dfe_emu.process import ModelProcess

ROUND_TRIP_S = 100e-6
"""To the host and back, beside the time that frames take to send."""
SLICE_S = 10e-6

_HOST = udp.UdpEndpoint(udp.HOST_MAC, IPv4Address("10.0.0.1").packed, 50_000)
_SILENCE_S = 400e-6
_HANDSHAKE_S = 0.01
_NUMBERS = itertools.count(2)


def plus_arguments(net_address: NetworkAddress) -> list[str]:
    """The plusargs that give a model its addresses."""
    return [f"+address={net_address.bits:x}"]


class EmulatedNetwork:
    """A model's Ethernet link to the host, and through a switch to the boards in `others`, by MAC address."""

    medium = datagrams.gigabit(SLICE_S)

    def __init__(self, name: str, model: ModelProcess, net_address: NetworkAddress, clock_hz: int) -> None:
        self.name = name
        self.own = udp.UdpEndpoint(net_address.mac.to_bytes(6), net_address.ip.packed, net_address.port)
        self.others: dict[bytes, EmulatedNetwork] = {}
        self.arrivals = [phy.clock(clock_hz)]
        """Words for the model's next slice."""
        self._model = model
        self._slice_cycles = round(SLICE_S * clock_hz)
        self._slices = 0
        slices = round(ROUND_TRIP_S / 2 / SLICE_S)
        self._going: deque[Sequence[bytes]] = deque([()] * slices)
        self._coming: deque[list[bytes]] = deque([] for _ in range(slices))

    @property
    def now_s(self) -> float:
        return self._slices * SLICE_S

    def write(self, frames: Sequence[bytes]) -> None:
        self._going.append(frames)
        for datagram in self._going.popleft():
            self.deliver(udp.wrapped(_HOST, self.own, datagram))
        arrivals, self.arrivals = self.arrivals, []
        self._model.begin(self._slice_cycles, arrivals)

    def read(self) -> list[bytes]:
        self._coming.append([])
        for frame in phy.from_phy(self._model.finish()[0]):
            self.route(frame)
        self._slices += 1
        return self._coming.popleft()

    def deliver(self, frame: bytes) -> None:
        """Gives the board an Ethernet frame, in its next slice."""
        self.arrivals.append(phy.to_phy(phy.with_fcs(frame)))

    def route(self, frame: bytes) -> None:
        """Passes a frame from the board to another board or to the host, or else drops it."""
        if other := self.others.get(frame[:6]):
            other.deliver(frame)
        elif (found := udp.unwrapped(frame)) and found[0] == _HOST:
            self._coming[-1].append(found[1])


class EmulatedEthernetTransport(EmulatedPortTransport):
    """The transport to an emulated board, through its RGMII pins."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.pace = datagrams.link_timing(target, _SILENCE_S)
        self.net_address = NetworkAddress.at(IPv4Address("10.0.0.0") + next(_NUMBERS))
        self.cable: EmulatedNetwork | None = None
        self._model_arguments = plus_arguments(self.net_address)

    def _connect(self, name: str) -> LinkSession:
        self.cable = cable = EmulatedNetwork(
            name, self._running_model(), self.net_address, self.target.clock_hz
        )
        framing = datagrams.DatagramFraming(name, session=1)
        if not datagrams.claim(cable, framing, _HANDSHAKE_S):
            raise BoardError(
                f"{name} does not answer. Check how its top-level module connects the clock and the PHY"
            )
        return LinkSession(cable, self.target.clock_hz, framing=framing)
