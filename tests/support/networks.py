"""Emulated networks that lose, repeat and reorder frames."""

import contextlib
import random
from unittest import mock

from dfe.ring.pairings import EthernetSwitch
from dfe.transport.emulated_ethernet import EmulatedNetwork

ETHERNET = "colorlight-5a-75b"


@contextlib.contextmanager
def cables(kind, **settings):
    """Boards that are loaded meanwhile get this kind of cable."""
    with mock.patch(
        "dfe.transport.emulated_ethernet.EmulatedNetwork", type(kind.__name__, (kind,), settings)
    ):
        yield


class LossyCable(EmulatedNetwork):
    """Each way, a frame has that `chance` to be lost, as much to come again, and as much to come late."""

    chance = 0.01

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.random = random.Random(1)
        self.harmed = 0
        self._late = {"in": [], "out": []}

    def deliver(self, frame):
        for one in self._passed("in", frame):
            super().deliver(one)

    def route(self, frame):
        if frame[:6] in self.others:
            super().route(frame)
            return
        for one in self._passed("out", frame):
            super().route(one)

    def _passed(self, way, frame):
        late = self._late[way]
        due = [one for wait, one in late if wait == 0]
        late[:] = [(wait - 1, one) for wait, one in late if wait]
        (fate,) = self.random.choices(
            ["lost", "again", "late", ""], [self.chance] * 3 + [1 - 3 * self.chance]
        )
        self.harmed += bool(fate)
        if fate in ("again", "late"):
            late.append((self.random.choice([0, 0, 1, 3, 40]), frame))
        return [frame] * (fate in ("again", "")) + due


def along_the_chain():
    """Meanwhile no block goes straight through the switch."""
    return mock.patch.object(EthernetSwitch, "is_faster", return_value=False)


def through_the_switch():
    """Meanwhile blocks go straight through the switch, even where that is slower."""
    return mock.patch.object(EthernetSwitch, "is_faster", return_value=True)
