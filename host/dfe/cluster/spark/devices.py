"""A host's boards, as Spark reads them from its discovery script."""

import contextlib
import json
import os
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from dfe.cluster import hosts
from dfe.errors import BoardError, InputError
from dfe.image import find_target
from dfe.transport.address import SerialAddress

RESOURCE = "fpga"


class DiscoveredDevice(NamedTuple):
    """One of a host's boards, as a discovery script reports it."""

    number: int
    address: str
    """A board's, or that of the daemon which chooses one."""
    target: str

    def __str__(self) -> str:
        """Spark's address, which holds all that a task needs."""
        return "|".join(quote(str(field), safe=":/?=&") for field in self)

    @classmethod
    def of(cls, text: str) -> "DiscoveredDevice":
        """Parses what `str` gives."""
        with contextlib.suppress(ValueError):
            number, address, target = map(unquote, text.split("|"))
            return cls(int(number), address, target)
        raise InputError(
            f"Spark assigned {RESOURCE} {text!r}, which is not an OpenDFE board. "
            "Use the discovery script from: python -m dfe.cluster.spark setup"
        )

    @property
    def port(self) -> str | None:
        """The device file of a serial board."""
        if not self.address.lower().startswith("serial:"):
            return None
        hardware = find_target(self.target).hardware
        assert hardware
        return SerialAddress.of(self.address).find(hardware.uart.bridge.interface)[0]


def devices_of(boards: str) -> list[DiscoveredDevice]:
    """The boards that this process may open."""
    if hosts.is_daemon(boards):
        return [DiscoveredDevice(number, boards, "") for number, _ in enumerate(hosts.tags_of(boards))]
    devices = [
        DiscoveredDevice(n, spec.address, spec.target) for n, spec in enumerate(hosts.own_boards(boards))
    ]
    if not (usable := list(filter(_is_usable, devices))):
        raise BoardError(f"none of the boards in {boards} is plugged in and open to this user")
    return usable


def for_spark(devices: Sequence[DiscoveredDevice]) -> str:
    """The output of Spark's discovery script."""
    return json.dumps({"name": RESOURCE, "addresses": list(map(str, devices))})


def _is_usable(device: DiscoveredDevice) -> bool:
    try:
        return (port := device.port) is None or os.access(port, os.R_OK | os.W_OK)
    except BoardError:
        return False
