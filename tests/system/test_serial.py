"""What goes wrong with ports and loaders. Ports are ptys, USB is a list, and the loader is a script."""

import contextlib
import errno
import json
import os
import resource
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import serial
from click.testing import CliRunner

import dfe
from dfe.bitstream import BitstreamFile
from dfe.cli import app
from dfe.image import find_target
from dfe.manager.lab_file import read_lab
from dfe.transport import loader, open_transport
from dfe.transport.serial_ports import UsbPort
from tests.support.wires import QUICK, image_of, plugged, virtual

pytestmark = pytest.mark.usefixtures("usb")

IMAGE = image_of(QUICK, "loopback")


@pytest.fixture
def board():
    with virtual(IMAGE) as (board,):
        yield board


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Makes the loader a Python program. Its arguments are then in the file that is returned."""

    def make(code):
        path, log = tmp_path / loader.PROGRAM, tmp_path / "arguments"
        path.write_text(
            f"#!/usr/bin/env python3\nimport sys, time\nprint(*sys.argv[1:], file=open({str(log)!r}, "
            f"'w'), flush=True)\n{code}"
        )
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{Path(sys.executable).parent}{os.pathsep}/usr/bin")
        return log

    return make


def flash(address, tmp_path, image_hash="f" * 32, looks_first=False, **options):
    (tmp_path / "x.bin").touch()
    with contextlib.closing(open_transport(address, QUICK)) as transport:
        if looks_first:
            transport.open_session()
        transport.flash(BitstreamFile(tmp_path / "x.bin", image_hash, "quick"), "it", **options)
        return transport


@pytest.mark.parametrize(
    ("address", "error", "message"),
    [
        ("serial:///dev/absent?target=icebreaker", dfe.BoardError, "there is no port /dev/absent. Plug"),
        ("serial:///dev/null?target=icebreaker", dfe.BoardError, "cannot use /dev/null as a serial port"),
        ("serial://usb/K9?target=icebreaker", dfe.BoardError, "no USB port has the serial number K9"),
        ("serial:///dev/absent", dfe.InputError, "say which board"),
        ("serial://dev/ttyUSB0", dfe.InputError, "three slashes"),
        ("serial://[", dfe.InputError, "three slashes"),
        ("serial:///dev/x?baud=fast", dfe.InputError, "baud must be a whole number"),
        ("serial:///dev/x?bauds=1", dfe.InputError, "Did you mean 'baud'"),
        ("serial:///dev/x?target=ulx3s", dfe.InputError, "Did you mean 'ulx3s-"),
    ],
)
def test_a_bad_address_is_explained(address, error, message):
    with pytest.raises(error, match=message):
        dfe.run("loopback", [1], board=address)


def test_no_permission_names_the_cure(monkeypatch):
    def refuse(*_, **__):
        raise serial.SerialException(errno.EACCES, "denied")

    monkeypatch.setattr(serial, "Serial", refuse)
    with pytest.raises(dfe.BoardError, match=r"no permission .* usermod -aG"):
        dfe.run("loopback", [1], board="serial:///dev/absent", target=QUICK)


def test_a_port_has_one_user_at_a_time(board):
    with dfe.Board(board.address) as first:
        first.load("loopback")
        with pytest.raises(dfe.BoardError, match="is in use"):
            dfe.run("loopback", [1], board=board.address)
        assert first.run("loopback", [2]).data.tolist() == [2]
    assert dfe.run("loopback", [3], board=board.address).data.tolist() == [3]


def test_ports_work_at_descriptors_that_select_refuses():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        (blank,) = stack.enter_context(virtual(IMAGE, is_blank=True))
        (board,) = stack.enter_context(virtual(IMAGE))
        assert min(blank.backend.fileno(), board.backend.fileno()) >= 1024
        assert dfe.run("loopback", np.arange(500), board=board.address).data.tolist() == list(range(500))


def test_a_wrong_baud_is_found_out(board):
    with pytest.raises(dfe.BoardError, match="answers at 3,000,000 baud, not 750,000"):
        dfe.run("loopback", [1], board=f"{board.address}&baud=750000")


def test_a_board_that_cannot_be_loaded_says_what_it_holds(board, monkeypatch):
    with pytest.raises(
        dfe.BoardError, match=r"holds another image .* cannot be loaded with scale: its port is not on USB"
    ):
        dfe.run("scale", [1], board=board.address, scalars={"gain": 1})
    with virtual(IMAGE, is_blank=True) as (blank,), pytest.raises(dfe.BoardError, match="does not answer at"):
        dfe.run("loopback", [1], board=blank.address)
    monkeypatch.setattr("dfe.protocol.packet.VERSION", 3)
    with pytest.raises(dfe.BoardError, match="speaks protocol 2, not 3"):
        dfe.run("loopback", [1], board=board.address)


def test_what_only_an_emulator_can_do_is_refused(board, tmp_path):
    with pytest.raises(dfe.InputError, match="no waveform"):
        dfe.run("loopback", [1], board=board.address, wave=tmp_path / "x.fst")
    with pytest.raises(dfe.InputError, match="need the wall clock"):
        dfe.Manager([board.address], clock="virtual")


def test_a_cable_that_is_pulled_in_mid_run_ends_it():
    with contextlib.ExitStack() as plug:
        address = plug.enter_context(virtual(IMAGE))[0].address
        with dfe.Board(address) as opened:
            opened.load("loopback")
            threading.Timer(0.05, plug.pop_all().close).start()
            with pytest.raises(dfe.BoardError, match="was unplugged"):
                opened.run("loopback", np.arange(1_000_000))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("", "reported no error, but .* holds another image"),
        ("time.sleep(600)", "hung, and was stopped"),
        ("sys.exit('unable to open ftdi device: -4')", r"unable to open ftdi device(.|\n)*udev"),
    ],
)
def test_a_loader_that_does_not_load_is_not_believed(
    board, usb, script, tmp_path, monkeypatch, code, message
):
    usb.append(plugged(board.backend.path))
    script(code)
    if "sleep" in code:
        monkeypatch.setattr(
            loader, "run_all", lambda *a, timeout_s, run=loader.run_all: run(*a, timeout_s=0.2)
        )
    with pytest.raises(dfe.BoardError, match=message):
        flash("serial://usb/A1", tmp_path)


def test_a_loader_that_crashes_after_a_good_load_is_forgiven(board, usb, script, tmp_path, capsys):
    usb.append(plugged(board.backend.path))
    log = script("sys.exit('Segmentation fault')")
    assert flash("serial://usb/A1", tmp_path, IMAGE.hash).load_s > 0
    assert "Segmentation fault" in capsys.readouterr().err
    assert log.read_text().split() == ["-b", "ice40_generic", "image.bin"]


def test_a_loader_that_does_nothing_is_found_out_although_the_board_has_the_image(
    board, usb, script, tmp_path
):
    usb.append(plugged(board.backend.path))
    script("")
    with pytest.raises(dfe.BoardError, match="was not loaded"):
        flash("serial://usb/A1", tmp_path, IMAGE.hash, looks_first=True, to_flash=True)


def test_no_other_board_is_loaded_in_place_of_the_one_addressed(board, usb, script, tmp_path):
    usb.append(plugged("/dev/absent"))
    log = script("")
    with pytest.raises(dfe.BoardError, match="its port is not on USB"):
        flash(board.address, tmp_path)
    usb.append(plugged(board.backend.path, "B2", "1-3"))
    usb[-1].pid = 0x6015
    with pytest.raises(dfe.BoardError, match="is USB device 0403:6015"):
        flash(board.address, tmp_path)
    assert not log.exists()


def test_the_wrong_port_of_a_bridge_is_named(board, usb):
    usb += [plugged("/dev/absent", interface=0), plugged(board.backend.path)]
    with pytest.raises(dfe.BoardError, match=f"Use {board.backend.path}"):
        dfe.run("loopback", [1], board="serial:///dev/absent", target=QUICK)


def test_a_program_that_takes_no_lock_is_named(board):
    with os.fdopen(os.open(board.backend.path, os.O_RDONLY | os.O_NOCTTY)) as port:
        other = subprocess.Popen(["sleep", "60"], stdin=port)
    with other:
        try:
            with pytest.raises(dfe.BoardError, match=rf"in use by sleep \(process {other.pid}\)"):
                dfe.run("loopback", [1], board=board.address)
        finally:
            other.kill()


def test_a_missing_loader_is_named(board, usb, tmp_path, monkeypatch):
    usb.append(plugged(board.backend.path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(dfe.BoardError, match="apt install openfpgaloader"):
        flash("serial://usb/A1", tmp_path)


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_port_that_vanishes_in_a_load_is_found_again_by_its_socket(
    board, usb, tmp_path, monkeypatch, script, comes_back
):
    def load(*_):
        serial.Serial(before.backend.path, exclusive=True).close()
        usb.clear()
        if comes_back:
            threading.Timer(0.2, usb.append, [plugged(board.backend.path)]).start()

    script("")
    monkeypatch.setattr(loader, "run", load)
    monkeypatch.setattr("dfe.transport.serial.RETURN_S", 60 if comes_back else 0.2)
    with virtual(IMAGE, is_blank=True) as (before,):
        usb.append(plugged(before.backend.path))
        with (
            contextlib.nullcontext()
            if comes_back
            else pytest.raises(dfe.BoardError, match="did not come back")
        ):
            assert flash(f"serial://{before.backend.path}", tmp_path, IMAGE.hash).load_s


@pytest.mark.parametrize(
    ("target", "own", "twin", "flags"),
    [
        ("ulx3s-85f", {}, {"serial_number": "B"}, "--ftdi-serial A"),
        ("ulx3s-85f", {}, {}, "--busdev-num 1:8"),
        ("ulx3s-85f", {"bus": 0}, {}, None),
        ("icebreaker", {}, {"serial_number": "B"}, "--busdev-num 1:8"),
        ("icebreaker", {"bus": 0}, {"socket": "1-1", "interface": 1}, ""),
        ("tang-nano-9k", {}, {}, "--busdev-num 1:8"),
        ("colorlight-i5", {}, {"serial_number": "B"}, None),
        ("colorlight-i5", {}, {"ids": "1234:5678"}, ""),
    ],
)
def test_the_loader_gets_just_the_right_board_or_none(target, own, twin, flags):
    target = find_target(target)
    port = UsbPort("/dev/a", target.hardware.uart.bridge.ids, "A", "", "1-1", 0, 1, 8)
    ports = [replace(port, **own), replace(port, **{"socket": "1-2", "device": 9} | twin)]
    with (
        pytest.raises(dfe.BoardError, match="Unplug the others")
        if flags is None
        else contextlib.nullcontext()
    ):
        assert loader.usb_choice(target, ports[0], ports) == flags.split()


def test_boards_are_listed_with_what_they_hold_and_written_as_a_lab(usb, tmp_path):
    image = image_of("icebreaker", "loopback")
    with virtual(image) as (board,), virtual(image, is_blank=True) as (blank,):
        usb += [plugged("/dev/absent", interface=0), plugged(board.backend.path)]
        usb.append(plugged(blank.backend.path, "2024122312", "1-3"))
        usb[-1].product = "USB Debugger"
        seen = {
            found["address"]: found for found in json.loads(CliRunner().invoke(app, "boards --json").stdout)
        }
        (tmp_path / "lab.toml").write_text(CliRunner().invoke(app, "boards --toml").stdout)
    assert seen["serial://usb/A1"]["image_hash"] == image.hash
    assert "firmware" in seen["serial://usb/2024122312"]["note"]
    assert {(spec.address, spec.target) for spec in read_lab(tmp_path / "lab.toml")} == {
        ("serial://usb/A1", "icebreaker"),
        ("serial://usb/2024122312", "tang-nano-20k"),
    }


def test_the_doctor_tries_a_board_and_finds_a_missing_permission(usb):
    with virtual(image_of(QUICK, "loopback", "scale")) as (board,):
        done = CliRunner().invoke(app, ["doctor", "--board", board.address])
    assert (done.exit_code, done.stdout.count(": right")) == (0, 4)
    usb.append(plugged("/dev/absent"))
    done = CliRunner().invoke(app, "doctor")
    assert done.exit_code == 1
    assert "FAIL  /dev/absent (0403:6010, serial A1): no permission" in done.stdout


def daplink(folder):
    """A probe whose serial port and USB node may be opened."""
    (folder / "bus/usb/001").mkdir(parents=True)
    (folder / "sys/1-2:1.3/0003:0D28:0204.0001/hidraw/hidraw4").mkdir(parents=True)
    for name, text in {"tty": "", "bus/usb/001/008": "", "sys/busnum": "1", "sys/devnum": "8"}.items():
        (folder / name).write_text(text)
    port = plugged(str(folder / "tty"))
    port.vid, port.pid, port.usb_device_path = 0x0D28, 0x0204, str(folder / "sys")
    return port


def test_the_doctor_wants_a_probes_hid_node_too(usb, script, tmp_path, monkeypatch):
    monkeypatch.setattr("dfe.checking.doctor.DEVICES", tmp_path)
    script("print('openFPGALoader v1.1.1')")
    usb.append(daplink(tmp_path))
    done = CliRunner().invoke(app, "doctor")
    assert (done.exit_code, "hidraw4" in done.stdout, "usermod -aG plugdev" in done.stdout) == (1, True, True)
    (tmp_path / "hidraw4").touch()
    assert CliRunner().invoke(app, "doctor").exit_code == 0


def test_the_loader_that_breaks_cmsis_dap_is_refused_for_such_probes_alone(usb, script, tmp_path):
    script("print('openFPGALoader v1.1.0')")
    for arguments in ("-b colorlight-i9", "-b colorlight -c cmsisdap"):
        with pytest.raises(dfe.BoardError, match=r"Install 1\.1\.1"):
            loader.check_version(arguments.split())
    for arguments in ("-b ulx3s", "-b colorlight-i9 -c ft2232"):
        loader.check_version(arguments.split())
    assert "note  openFPGALoader: 1.1.0 cannot" in CliRunner().invoke(app, "doctor").stdout
    usb.append(daplink(tmp_path))
    assert "FAIL  openFPGALoader: 1.1.0 cannot" in CliRunner().invoke(app, "doctor").stdout
