"""The PCIe driver on a real Linux kernel under QEMU, against the RTL of target acorn."""

import contextlib
import json
import os
import re
import select
import socket
import sys
from pathlib import Path

import pytest

from dfe.checking import conformance
from dfe.transport import open_transport
from dfe.transport.pcie.rings import BUS_ADDRESS, RING_BYTES
from dfe_emu.process import ModelProcess
from tests.interop import guest
from tests.interop.namespace import Namespace, needs_root
from tests.interop.vfio_user import BoardFunction, serve
from tests.support.wires import image_of

pytestmark = [
    needs_root,
    pytest.mark.skipif(not guest.has_qemu(), reason=f"needs {guest.QEMU} 10.1 or newer"),
    pytest.mark.skipif(
        not guest.kernel() and not os.environ.get("CI"), reason="needs a kernel for the guest: run .ci/guest"
    ),
]

SLOT = "05.0"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vfio")
    executable = open_transport("emu:acorn").build(image_of("acorn", *conformance.KERNELS))
    program = [sys.executable, Path(__file__).with_name("in_guest.py"), f"0000:00:{SLOT}"]
    with (
        contextlib.closing(ModelProcess(executable)) as model,
        socket.socket(socket.AF_UNIX) as listener,
        Namespace(folder) as namespace,
    ):
        listener.bind(str(folder / "device"))
        listener.listen()
        namespace.serve("qemu", *guest.qemu_command(folder, "device", SLOT, program))
        namespace.until(lambda: select.select([listener], [], [], 0)[0])
        function = BoardFunction(model, BUS_ADDRESS)
        with listener.accept()[0] as peer:
            serve(peer, function)
    console = (folder / "qemu.log").read_text(errors="replace")
    report = re.search(r"(?m)^found (.*)", console)
    assert report, console
    return json.loads(report[1]) | {"moved bytes": function.moved_bytes}


def test_the_board_conforms(found):
    assert found["trials"] == [trial.__name__ for trial in conformance.ALL]


def test_data_goes_twice_round_each_ring(found):
    assert found["wraps"]
    assert found["moved bytes"] > 4 * RING_BYTES


def test_a_user_who_owns_its_group_can_open_the_board(found):
    assert found["errors"]["as a user"] is None


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("absent", "there is no PCI device"),
        ("unbound", "is bound to no driver, not vfio-pci"),
        ("in use", "is in use"),
        ("permission", "no permission for /dev/vfio/"),
        ("locked memory", "needs 512 kB of locked memory"),
    ],
)
def test_what_the_kernel_refuses_is_explained(found, case, words):
    assert words in found["errors"][case]
