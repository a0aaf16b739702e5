"""Run by test_vfio.py in the guest, where Linux's VFIO has the board: in_guest.py FUNCTION. Prints JSON."""

import contextlib
import json
import os
import resource
import sys
from pathlib import Path

import numpy as np

import dfe
from dfe.checking import conformance
from dfe.transport.pcie.function import IDS
from dfe.transport.pcie.rings import RING_BYTES

FUNCTION = sys.argv[1]
NOBODY = 65534
KERNELS = list(map(dfe.Kernel, conformance.KERNELS))

assert "QEMU" in Path("/sys/class/dmi/id/sys_vendor").read_text(), "this binds a PCI device"


def board_at(function=FUNCTION):
    return dfe.Board(f"pcie://{function}", "acorn")


def error_of(action):
    try:
        action()
    except dfe.BoardError as error:
        return str(error)


def load(function=FUNCTION):
    with board_at(function) as board:
        board.load(*KERNELS)


@contextlib.contextmanager
def as_nobody():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


errors = {"absent": error_of(lambda: load("0000:00:1e.0")), "unbound": error_of(load)}
Path("/sys/bus/pci/drivers/vfio-pci/new_id").write_text(IDS.replace(":", " "))
with board_at() as board:
    board.load(*KERNELS)
    trials = [trial(board) or trial.__name__ for trial in conformance.ALL]
    words = np.random.default_rng(1).integers(0, 1 << 32, RING_BYTES // 2, np.uint32)
    wraps = np.array_equal(board.run("loopback", words).data, words)
    errors["in use"] = error_of(load)
with as_nobody():
    errors["permission"] = error_of(load)
group = Path(f"/sys/bus/pci/devices/{FUNCTION}/iommu_group").readlink().name
os.chown(f"/dev/vfio/{group}", NOBODY, 0)
Path("/dev/vfio/vfio").chmod(0o666)  # As udev would.
with as_nobody():
    errors["as a user"] = error_of(load)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (RING_BYTES, RING_BYTES))
    errors["locked memory"] = error_of(load)
print("\nfound", json.dumps({"trials": trials, "wraps": wraps, "errors": errors}))
