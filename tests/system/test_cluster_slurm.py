"""The files for Slurm, and what a job does with the boards that it is given."""

import json
import os
import subprocess

import pytest

import dfe
from dfe.cluster.slurm import setup
from tests.support.wires import QUICK, image_of, virtual


def lab_of(folder, *tables):
    (lab := folder / "lab.toml").write_text("".join(f"[[board]]\n{table}\n" for table in tables))
    return lab


def test_boards_are_listed_by_type_with_their_targets_and_shared_tags(tmp_path):
    (port := tmp_path / "my port").write_text("untouched")
    lab = lab_of(
        tmp_path,
        f'address = "serial://{port}?baud=9600"\ntarget = "icebreaker"\ntags = ["a", "b"]',
        'address = "emu"\ntags = "a"',
        'address = "emu"\ntarget = "icebreaker"\ntags = "a"',
    )
    for _ in range(2):
        setup({"n1": lab, "n2": 1}, home := tmp_path / "dfe")
    assert (home / "slurm.conf").read_text().splitlines()[-2:] == [
        "NodeName=n1 Gres=fpga:icebreaker:2,fpga:emu:1 Features=a",
        "NodeName=n2 Gres=fpga:emu:1",
    ]
    assert json.loads((home / "boards.json").read_text()) == {
        "n1": [f"serial://{tmp_path}/my%20port?baud=9600&target=icebreaker", "emu:icebreaker", "emu"],
        "n2": ["emu"],
    }
    assert (home / "devices/n1/fpga0").read_text() == "untouched"


@pytest.mark.parametrize(
    ("nodes", "table", "folder", "words"),
    [
        (["n[1-2]"], 'address = "emu"', "dfe", "one node"),
        (["n1"], 'address = "emu"', "a b", "cannot read the path"),
        (["n1"], 'address = "emu"\ntags = "a b"', "dfe", "as a feature"),
        (["n1", "n2"], 'address = "udp://127.0.0.1?target=colorlight-5a-75b"', "dfe", "for n1 and for n2"),
        (["n1"], 'address = "emu"', "lab.toml/dfe", "cannot write"),
    ],
)
def test_setup_refuses_what_slurm_would_get_wrong(tmp_path, nodes, table, folder, words):
    with pytest.raises(dfe.InputError, match=words):
        setup(dict.fromkeys(nodes, lab_of(tmp_path, table)), tmp_path / folder)


def test_a_task_does_not_start_if_the_controller_cannot_be_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    setup({"n1": 1}, tmp_path)
    environment = os.environ | {"SLURM_JOB_ID": "1", "SLURMD_NODENAME": "n1"}
    done = subprocess.run([tmp_path / "task-prolog"], env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.startswith("print dfe: cannot tell which boards")


def test_a_program_that_names_no_board_uses_those_that_it_was_given(monkeypatch):
    monkeypatch.setenv("DFE_BOARDS", "emu:ulx3s-25f emu:ulx3s-25f")
    with dfe.Board() as board, dfe.Ring() as ring, dfe.Manager() as manager:
        assert board._connection.transport.target.name == "ulx3s-25f"
        assert ring.size == 2
        assert [spec.target for spec in manager._specs] == ["ulx3s-25f"] * 2


def test_a_reserved_board_opens_only_if_it_was_given_under_whatever_name(tmp_path, monkeypatch):
    with virtual(image_of(QUICK, "scale")) as (board,):
        port, query = board.address.removeprefix("serial://").split("?")
        (tmp_path / "link").symlink_to(port)
        monkeypatch.setenv("DFE_RESERVED_BOARDS", f"pcie://01:00.0 serial://{tmp_path}/link?{query}")
        with pytest.raises(dfe.BoardError, match="this job was not given it"):
            dfe.run("scale", [2], scalars={"gain": 3}, board=board.address)
        monkeypatch.setenv("DFE_BOARDS", f"serial://{tmp_path}/another?{query}")
        with pytest.raises(dfe.BoardError, match="this job was not given it"):
            dfe.run("scale", [2], scalars={"gain": 3}, board=board.address)
        monkeypatch.setenv("DFE_BOARDS", board.address)
        assert dfe.run("scale", [2], scalars={"gain": 3}).data.tolist() == [6]


@pytest.mark.parametrize(
    ("reserved", "address"),
    [
        ("udp://localhost:9", "udp://127.0.0.1:9?target=colorlight-5a-75b"),
        ("pcie://ff:1f.7", "pcie://0000:FF:1f.7?target=acorn"),
    ],
)
def test_reserved_boards_on_ethernet_and_pcie_are_refused_too(monkeypatch, reserved, address):
    monkeypatch.setenv("DFE_RESERVED_BOARDS", reserved)
    with pytest.raises(dfe.BoardError, match="this job was not given it"):
        dfe.run("scale", [2], scalars={"gain": 3}, board=address)
