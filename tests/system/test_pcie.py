"""PCIe targets: `emu:acorn`, and the project that `dfe build` writes."""

import json
import re

import pytest

import dfe
from dfe.bitstream import vivado
from dfe.checking import conformance
from dfe.image import find_target
from dfe.transport import LinkTiming
from dfe_emu.pcie import PcieLinkSettings
from tests.support.pcie_rate import bound_bytes_per_s, loopback_bytes_per_s
from tests.support.wires import image_of
from tests.system.test_command import command

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("payload", [128, 256])
def test_loopback_reaches_nine_tenths_of_what_headers_allow(payload):
    assert 0.9 <= loopback_bytes_per_s(PcieLinkSettings(payload), 500_000) / bound_bytes_per_s(payload) < 1


def test_cycles_repeat_and_follow_the_hosts_latency():
    near, again, far = (
        loopback_bytes_per_s(PcieLinkSettings(latency_cycles=n), 20_000) for n in (75, 75, 3000)
    )
    assert near == again > 2 * far


def test_a_read_that_times_out_fails_the_run_and_the_next_one_works():
    with dfe.Board("emu:acorn") as board:
        transport = board._connection.transport
        transport.slot, transport.pace = (
            PcieLinkSettings(latency_cycles=1 << 22),
            LinkTiming(silence_cycles=1 << 20),
        )
        with pytest.raises(dfe.BoardError, match="got no answer to a read"):
            board.load(*conformance.KERNELS)
        transport.slot = PcieLinkSettings()
        board.load(*conformance.KERNELS)
        conformance.one_word(board)


def test_a_ring_or_edges_are_refused():
    with pytest.raises(dfe.InputError, match="acorn has no edges"):
        dfe.Ring("emu:acorn", size=2)
    with pytest.raises(dfe.InputError, match="litefury has no edges"):
        image_of("litefury", "loopback", edges=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("flash loopback --target acorn", "does not load PCIe boards"),
        ("emulate loopback --target acorn", "emu:acorn"),
        ("build loopback --target acorn -o .", "has other contents"),
        ("build loopback --target acorn -o x.txt", "has other contents"),
        ("build loopback --target acorn -o absent/project", "cannot write"),
    ],
)
def test_what_a_pcie_board_cannot_do_is_explained(tmp_path, arguments, message):
    (tmp_path / "x.txt").write_text("1")
    done = command(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["x.txt"]


@pytest.mark.parametrize(
    "line",
    ['device = "xc7a100t}; exit"', 'package = "[exit]"', "clock_mhz = 100", "speed = 1", "baud = 9600"],
)
def test_a_bad_pcie_target_is_refused(tmp_path, line):
    (tmp_path / "mine.toml").write_text(f'like = "acorn"\n{line}')
    with pytest.raises(dfe.InputError, match=line.split()[0]):
        find_target(tmp_path / "mine.toml")


def test_yosys_synthesizes_all_but_the_hard_block_and_the_project_is_whole(tmp_path):
    folder = tmp_path / "my [project]"
    done = command("build", "scale", "--target", "litefury", "-o", folder, "--json")
    assert done.returncode == 0, done.stderr
    report, script = json.loads(done.stdout), (folder / "build.tcl").read_text()
    assert 1000 < report["luts"]["used"] < 4000
    assert 1024 < report["ram_kbit"]["used"] < 1500
    assert report["multipliers"]["used"] > 0
    assert "set part {xc7a100tfgg484-2}" in script
    sources = re.search(r"set sources \{(.*?)\}", script, re.DOTALL)[1].split()
    assert {path.name for path in folder.iterdir()} == {*sources, "build.tcl", "pins.xdc"}
    assert report["hash"] in (folder / "dfe_image.sv").read_text()

    (folder / "image.bit").touch()
    vivado.copy_project(image := image_of("acorn", "loopback"), folder)
    assert image.hash in (folder / "build.tcl").read_text()
    assert not (folder / "image.bit").exists()


def test_a_project_does_not_hide_the_library_kernel_that_it_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dfe.InputError, match=r"would hide the library's fir, .* such as fir-project"):
        vivado.copy_project(image_of("acorn", "fir"), tmp_path / "fir")
    vivado.copy_project(image_of("acorn", "fir"), tmp_path / "fir-project")
    assert dfe.Kernel("fir").spec.library_name == "fir"


def test_a_pool_gives_pcie_boards_no_neighbours(tmp_path):
    with (
        dfe.Manager(["emu:acorn"] * 2) as manager,
        pytest.raises(dfe.InputError, match="neighbouring boards"),
    ):
        manager.lease(boards=2)
    (lab := tmp_path / "lab.toml").write_text(
        '[[board]]\naddress="emu"\neast=1\n[[board]]\naddress="emu:acorn"'
    )
    with pytest.raises(dfe.InputError, match="a PCIe board has no neighbours"):
        dfe.Manager(lab)
