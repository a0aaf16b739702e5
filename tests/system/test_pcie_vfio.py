"""The way to a real PCIe board, on a mock kernel. Nothing here touches this machine's devices."""

import ctypes
import errno
import os
import re
import resource
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.checking import conformance
from dfe.protocol.pcie import PCIE_STATUS, PcieRegisterMap
from dfe.transport import open_transport
from dfe.transport.address import PcieAddress
from dfe.transport.pcie import rings, vfio
from dfe_emu import toolchain
from tests.support.mock_vfio import ADDRESS, NAME, Kernel
from tests.support.wires import image_of

HEADER = Path("/usr/include/linux/vfio.h")
X = np.arange(3000, dtype=np.uint32)


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    kernel = Kernel(tmp_path, monkeypatch)
    yield kernel
    if kernel.model:
        kernel.model.kill()
    assert not kernel.files


@pytest.fixture(scope="module")
def model():
    return open_transport("emu:acorn").build(image_of("acorn", *conformance.KERNELS))


@pytest.fixture
def board(kernel, model):
    kernel.power_up(model)
    with dfe.Board(ADDRESS) as board:
        board.load(*conformance.KERNELS)
        yield board


@pytest.mark.skipif(not (HEADER.exists() or os.environ.get("CI")), reason="needs Debian's linux-libc-dev")
def test_the_calls_are_those_of_the_kernels_header(tmp_path):
    facts = {f"VFIO_{name}": value for name, value in vars(vfio).items() if re.match("[A-Z]{3}", name)}
    for name, kind in vars(vfio).items():
        if isinstance(kind, type) and issubclass(kind, ctypes.Structure):
            struct = "vfio" + re.sub("([A-Z])", r"_\1", name).lower()
            facts[f"sizeof({struct})"] = ctypes.sizeof(kind)
            for field, _ in kind._fields_:
                facts[f"__builtin_offsetof({struct}, {field})"] = getattr(kind, field).offset
                facts[f"sizeof({struct}::{field})"] = getattr(kind, field).size
    assert {"VFIO_IOMMU_MAP_DMA", "VFIO_TYPE1v2_IOMMU", "sizeof(vfio_region_info::offset)"} <= facts.keys()
    checks = [f"static_assert({fact} == {value});" for fact, value in facts.items()]
    (tmp_path / "check.cpp").write_text("\n".join([f'#include "{HEADER}"', *checks]))
    folders = [f"-idirafter{path}" for path in ("/usr/include", *Path("/usr/include").glob("*-linux-gnu"))]
    command = [toolchain.find().compiler, "-std=c++17", "-fsyntax-only", *folders, tmp_path / "check.cpp"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("trial", conformance.ALL)
def test_a_board_conforms_through_vfio(board, trial):
    trial(board)


@pytest.mark.parametrize(
    ("ranges", "address"),
    [
        (None, 1 << 28),
        ([(0, (1 << 27) - 1), ((1 << 28) + 4096, (1 << 39) - 1)], (1 << 28) + (1 << 19)),
        ([(1 << 59, (1 << 64) - 1)], 1 << 59),
    ],
)
def test_the_rings_are_where_the_iommu_allows(kernel, model, ranges, address):
    kernel.ranges, kernel.bus_address = ranges, address
    kernel.power_up(model)
    with dfe.Board(ADDRESS) as board:
        board.load(*conformance.KERNELS)
        assert np.array_equal(board.run("loopback", X).data, X)


def test_a_new_host_finds_the_shell_reset_after_one_that_died_inside_a_packet(kernel, model):
    kernel.power_up(model)
    dead = open_transport(ADDRESS)
    dead.load(image_of("acorn", *conformance.KERNELS))
    dead.send([np.array([0x4000_00FF, 1, 2], np.uint32).tobytes()], 3000)
    assert dead.receive().backlog_words == 0
    dead._device.close()
    with dfe.Board(ADDRESS) as board:
        board.load(*conformance.KERNELS)
        conformance.scalars_and_counters(board)


@pytest.mark.parametrize(
    ("text", "function"),
    [("pcie://3B:00.1", "0000:3b:00.1"), ("PCIE://10000:01:1f.7/?Target=acorn", "10000:01:1f.7")],
)
def test_an_address_is_spelled_as_the_kernel_does(text, function):
    assert PcieAddress.of(text).function == function


@pytest.mark.parametrize(
    ("address", "target", "message"),
    [
        *(
            (f"pcie:{rest}", "acorn", "like pcie://0000:01:00.0")
            for rest in ("", "//", "0000:01:00.0", "//01:00", "//01:20.0", "//01:00.8", "//../01:00.0")
        ),
        ("pcie://01:00.0\n", "acorn", "like pcie://"),
        ("pcie://01:00.0?targt=acorn", None, "Did you mean 'target'"),
        ("pcie://01:00.0", None, "--target or target=: acorn, litefury$"),
        ("pcie://01:00.0", "icebreaker", "icebreaker has no pcie port"),
        ("0000:01:00.0", "acorn", "like pcie://0000:01:00.0$"),
        ("pcie://01:00.0?target=acorn", "litefury", "disagree"),
    ],
)
def test_a_bad_address_is_explained(kernel, address, target, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.Board(address, target)


def rebind(kernel, driver):
    (kernel.devices / NAME / "driver").unlink()
    if driver:
        (kernel.devices / NAME / "driver").symlink_to(f"../../drivers/{driver}")


def share_group(kernel):
    kernel.add_function("0000:3a:00.0", "pcieport")
    kernel.add_function("0000:3c:00.0", "nvme")
    kernel.is_viable = False


MISHAPS = {
    "absent": (lambda k: (k.devices / NAME).rename(k.devices / "other"), "no PCI device.*lspci.*/rescan"),
    "unbound": (lambda k: rebind(k, None), "no driver.*ids=10ee:0dfe disable_idle_d3=1.*modprobe vfio"),
    "taken": (lambda k: rebind(k, "xdma"), "bound to xdma.*ids=10ee:0dfe.*unbind.*modprobe vfio"),
    "no IOMMU": (lambda k: (k.devices / NAME / "iommu_group").unlink(), "no IOMMU.*intel_iommu=on"),
    "unsafe": (lambda k: (k.nodes / "12").rename(k.nodes / "noiommu-12"), "without an IOMMU.*firmware"),
    "no node": (lambda k: (k.nodes / "vfio").unlink(), "there is no .*modprobe vfio-pci"),
    "no type 1": (lambda k: setattr(k, "has_type1", False), "modprobe vfio_iommu_type1"),
    "forbidden": (
        lambda k: k.errors.update({"12": errno.EACCES}),
        r"no permission.*udev/rules.d.*chown \$USER \S*/12$",
    ),
    "shared": (share_group, r"not viable: the kernel drives 0000:3c:00.0 \(nvme\) in.*3c:00.0/driver/unbind"),
    "no remapping": (lambda k: k.errors.update({vfio.SET_IOMMU: errno.EPERM}), "remap interrupts"),
    "locked": (lambda k: k.errors.update({vfio.IOMMU_MAP_DMA: errno.ENOMEM}), "512 kB.* 64 kB.*prlimit"),
    "no room": (lambda k: setattr(k, "ranges", [(4096, (1 << 19) + 4095)]), "no free range of 512 kB"),
    "odd": (lambda k: k.errors.update({vfio.GROUP_GET_DEVICE_FD: errno.ENODEV}), "No such device.*dmesg"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_board_that_cannot_be_opened_gets_its_cause_and_cure(kernel, monkeypatch, mishap):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (65536, 65536))
    spoil, message = MISHAPS[mishap]
    spoil(kernel)
    with pytest.raises(dfe.BoardError, match=f"(?s){message}"):
        dfe.run("loopback", X, board=ADDRESS)


def test_a_board_in_use_is_left_to_its_user(board):
    with board.stream("loopback") as stream:
        stream.write(X, last=False)
        with pytest.raises(dfe.BoardError, match=r"in use\. `sudo fuser"):
            dfe.run("loopback", X, board=ADDRESS)
        assert np.array_equal(stream.read(len(X)), X)


@pytest.mark.parametrize(
    ("spoil", "finding"),
    [
        (lambda k: None, "holds another image"),
        (lambda k: (k.devices / NAME / "device").write_text("0x7021\n"), "has the ids 10ee:7021"),
        (lambda k: k.registers.update({PcieRegisterMap.VERSION: 0}), "does not hold an OpenDFE image"),
        (lambda k: k.registers.update({PcieRegisterMap.VERSION: 0xDFE00002}), "version 2, not 1"),
    ],
)
def test_another_image_gets_the_commands_that_replace_it(kernel, model, spoil, finding):
    kernel.power_up(model)
    spoil(kernel)
    with pytest.raises(dfe.BoardError, match=finding) as caught:
        dfe.run("crc32", b"abcd", board=ADDRESS)
    build, remove, load, rescan = map(shlex.split, str(caught.value).splitlines()[1:])
    assert (build[0], load[0]) == ("vivado", "openFPGALoader")
    assert image_of("acorn", "crc32").hash in Path(build[-1]).read_text()
    assert Path(load[-1]).parent == Path(build[-1]).parent
    assert (remove[-1], rescan[-1]) == (f"/sys/bus/pci/devices/{NAME}/remove", "/sys/bus/pci/rescan")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda k, _: k.registers.update(dict.fromkeys(PcieRegisterMap, 2**32 - 1)),
            "all ones.*remove.*rescan",
        ),
        (lambda k, _: k.errors.update(bar=errno.EIO), "gone from the bus.*remove.*rescan"),
        (lambda k, model: k.power_up(model), "restarted in mid-run"),
        (
            lambda k, _: k.registers.update({PcieRegisterMap.WRITTEN: 1 << 20}),
            "more words transferred than is possible",
        ),
    ],
)
def test_a_board_lost_in_mid_run_fails_that_run_and_serves_the_next(board, kernel, model, spoil, message):
    with board.stream("loopback") as stream:
        stream.write(X, last=False)
        stream.read(10)
        spoil(kernel, model)
        with pytest.raises(dfe.BoardError, match=f"(?s){message}"):
            stream.finish()
    kernel.registers.clear()
    kernel.errors.clear()
    assert np.array_equal(board.run("loopback", X).data, X)


def test_waits_for_a_board_that_neither_moves_nor_stops_end(board, kernel, monkeypatch):
    monkeypatch.setattr(rings, "STALL_TIMEOUT_S", 0.001)
    board._connection.unload()
    board.load(*conformance.KERNELS)
    kernel.registers = {register: kernel.root.read(register) for register in PcieRegisterMap}
    assert kernel.registers[PcieRegisterMap.STATUS] == PCIE_STATUS.pack(running=1)
    with pytest.raises(dfe.BoardError, match="has accepted no data"):
        board.run("loopback", X)
    with pytest.raises(dfe.BoardError, match="has not stopped"):
        board.run("loopback", X)
