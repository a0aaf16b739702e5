"""A host's boards, as the lines that Spark and YARN read from their discovery scripts."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from dfe.cluster import hosts
from dfe.errors import BoardError, InputError
from dfe.image import find_target
from dfe.transport.address import SerialAddress

RESOURCE = "fpga"

_SPARE_MAJOR = 60
"""Linux keeps it for local use."""
_FIRST_SPARE_MINOR = 1000
"""YARN denies devices by minor number alone, so these must be none of a real port's."""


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
        """The device file of a serial board, by which YARN can keep other containers out."""
        if not self.address.lower().startswith("serial:"):
            return None
        hardware = find_target(self.target).hardware
        assert hardware
        return SerialAddress.of(self.address).find(hardware.uart.bridge.interface)[0]


def devices_of(boards: str) -> list[DiscoveredDevice]:
    """The boards that this process may open. In a YARN container, the others' ports are denied."""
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


def for_yarn(devices: Sequence[DiscoveredDevice]) -> str:
    """The output of YARN's discovery script.

    YARN's pattern takes only names that end in 0 to 3, and no newline after the last device.
    """
    ports = {device: Path(port).stat().st_rdev for device in devices if (port := device.port)}
    majors = set(map(os.major, ports.values()))
    if len(majors) > 1:
        raise InputError("YARN isolates one kind of port. List only ttyUSB or only ttyACM boards")
    major = next(iter(majors), _SPARE_MAJOR)
    minors = [os.minor(ports[d]) if d in ports else _FIRST_SPARE_MINOR + d.number for d in devices]
    return ",".join(f"dfe{d.number}_0/{major}:{minor}" for d, minor in zip(devices, minors, strict=True))


def _is_usable(device: DiscoveredDevice) -> bool:
    try:
        return (port := device.port) is None or os.access(port, os.R_OK | os.W_OK)
    except BoardError:
        return False
