"""The files that describe boards."""

import re

import pytest

import dfe
from dfe.bitstream.file import BitstreamFile, labelled
from dfe.image import Image, find_target
from dfe.image.target import board_names
from dfe.manager.lab_file import read_lab
from dfe.protocol.identity import target_code


@pytest.mark.parametrize("name", board_names())
def test_every_port_of_a_top_has_a_pin_of_its_own(name):
    hardware = find_target(name.upper()).hardware
    # A Gowin's SDRAM is inside its package.
    has_pins = hardware.memory and hardware.family != "gowin"
    top = hardware.top[-1] if has_pins else re.sub(r"(?s)`ifdef DFE_MEMORY.*?`endif", "", hardware.top[-1])
    ports = re.findall(r"(?:input|output|inout) +\w+ +(?:\[(\d+):0\])? *(\w+)", top)
    wanted = {port for high, port in ports if not high}
    wanted |= {f"{port}[{index}]" for high, port in ports if high for index in range(int(high) + 1)}
    pins = dict(
        re.findall(r'COMP "(.*)" SITE "(.*)"', hardware.pins)
        or [found[::-1] for found in re.findall(r"PACKAGE_PIN (\w+) \[get_ports (\w+)\]", hardware.pins)]
        or re.findall(r'IO_LOC "(.*)" (\d+);', hardware.pins)
        or re.findall(r"(?m)(\S+) (\d+)$", hardware.pins)
    )
    assert pins.keys() == wanted
    assert len(set(pins.values())) == len(pins)


def test_a_board_can_tell_which_target_it_is():
    assert len(set(map(target_code, board_names()))) == len(board_names())


@pytest.mark.parametrize("packed", [b"\xff\0Part: LFE5U\0\xff\xff", b"\x7e\xaa\x99\x7e", b"1111\n0101\n"])
def test_a_bitstream_is_refused_once_its_targets_pins_have_changed(tmp_path, packed):
    def target(pins):
        (tmp_path / "mine.toml").write_text(f'like = "colorlight-5a-75b"\npins = "{pins}.lpf"')
        return find_target(tmp_path / "mine.toml")

    file, built_for = tmp_path / "x.bit", target("colorlight-5a-75b")
    file.write_bytes(labelled(packed, "a" * 32, built_for))
    BitstreamFile.at(file).check_target(built_for)
    with pytest.raises(dfe.InputError, match="may drive the wrong pins"):
        BitstreamFile.at(file).check_target(target("colorlight-5a-75b-v7"))
    file.write_bytes(b"\xff\0OpenDFE: 1 %s mine\0Part: LFE5U\0\xff" % (b"a" * 32))
    with pytest.raises(dfe.InputError, match=r"speaks protocol 1, .* Build it again"):
        BitstreamFile.at(file)


def test_rgmii_delays_are_counted_in_steps_of_25_ps(tmp_path):
    (tmp_path / "mine.toml").write_text('like = "colorlight-5a-75b"\nrx_delay_ns = 0\ntx_delay_ns = 1.5')
    for name, steps in (("colorlight-5a-75b", ["80", "0"]), (tmp_path / "mine.toml", ["0", "60"])):
        assert (
            re.findall(r"`define DFE_RGMII_.X_STEPS (\d+)", "".join(find_target(name).hardware.top)) == steps
        )


def test_a_users_target_has_its_own_files_and_is_found_from_a_lab(tmp_path):
    def image_hash():
        return Image(find_target(tmp_path / "mine.toml"), (dfe.Kernel("loopback"),)).hash

    (tmp_path / "mine.toml").write_text('like = "ulx3s-45f"\npins = "mine.lpf"\nbaud = 1_000_000')
    (tmp_path / "lab.toml").write_text('[[board]]\naddress = "emu"\ntarget = "mine.toml"')
    (tmp_path / "mine.lpf").write_text("# one")
    before = image_hash()
    (tmp_path / "mine.lpf").write_text("# two")
    assert image_hash() != before
    (spec,) = read_lab(tmp_path / "lab.toml")
    assert (find_target(spec.target).hardware.uart.baud, spec.resources.multipliers) == (1_000_000, 72)


SDRAM = 'memory = { kind = "sdram", width = 32, banks = 4, rows = 2048, columns = 256, byte_masks = false }'


@pytest.mark.parametrize(
    ("text", "kilobytes"),
    [
        ('like = "ulx3s-45f"\nbaud = 1_000_000\ndevice = "25k"', 32768),
        ('like = "ulx3s-45f"\ntop = ["dfe_ecp5_clock.sv", "colorlight.sv"]', 0),
        ('like = "ulx3s-45f"\npins = "colorlight-i5.lpf"', 0),
        ('like = "ulx3s-45f"\nclock_mhz = 120', 0),
        ('like = "colorlight-i5"', 4096),
        (f'like = "colorlight-i5"\n{SDRAM}', 8192),
        ('like = "icebreaker"\nloader = ["-m"]', 128),
        ('like = "icebreaker"\ndevice = "hx8k"', 0),
        ('like = "tang-nano-20k"\npackage = "GW2A-LV18PG256C8/I7"', 0),
    ],
)
def test_a_target_inherits_only_a_memory_that_it_can_reach(tmp_path, text, kilobytes):
    (tmp_path / "mine.toml").write_text(text)
    assert find_target(tmp_path / "mine.toml").memory_bytes == kilobytes << 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "family must be"),
        ('like = "mine.toml"', "circle"),
        ('like = "ulx3s"', "unknown target"),
        ('version = 2\nlike = "icebreaker"', "Upgrade"),
        ('like = "icebreaker"\nbaud = 7_000_000', "lasts 3.43 cycles"),
        ('like = "icebreaker"\nwindow_words = 300', "power of two"),
        ('like = "icebreaker"\ndevice = "up5k; rm"', "nextpnr's name"),
        ('like = "icebreaker"\ntop = ["absent.sv"]', "absent.sv"),
        ('like = "icebreaker"\ntop = "icebreaker.sv"', "a list of Verilog files"),
        ('like = "icebreaker"\nport = "ethernet"', 'family must be "ecp5"'),
        ('like = "colorlight-i5"\nport = "Ethernt"', "Did you mean 'ethernet'"),
        ('like = "colorlight-5a-75b"\nclock_mhz = 25', "from 50 to 1000"),
        ('like = "colorlight-5a-75b"\nbaud = 9600', "baud is not for port ethernet"),
        ('like = "colorlight-5a-75b"\nrx_delay_ns = 4', "from 0 to 3.175"),
        ('like = "tang-nano-9k"\ntx_delay_ns = 1', "tx_delay_ns is not for port uart"),
        ('like = "icebreaker"\nmin_clock_mhz = 12', "min_clock_mhz is for an ECP5"),
        ('like = "ulx3s-25f"\nmin_clock_mhz = 1', "a number from 12"),
        ('like = "colorlight-5a-75b"\nmin_clock_mhz = 50', "not for port ethernet"),
        ('like = "icebreaker"\nbauds = 1', "Did you mean 'baud'"),
        ('like = "icebreaker"\nmemory = "spram"', "memory must be a table"),
        ('like = "ulx3s-25f"\nmemory = { kind = "spram" }', "SPRAM is for an iCE40"),
        ('like = "ulx3s-25f"\nmemory = { kind = "ddr3" }', 'kind must be "sdram" or "spram"'),
        ('like = "ulx3s-25f"\nmemory = { kind = "sdram", width = 8 }', "16 or 32"),
        (f'like = "icebreaker"\n{SDRAM}', "for an ECP5 or a Gowin"),
        (f'like = "ulx3s-25f"\nclock_mhz = 120\n{SDRAM}', "12 to 100 MHz"),
        (f'like = "tang-nano-9k"\n{SDRAM}', "no pins for SDRAM"),
    ],
)
def test_a_bad_target_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(dfe.InputError, match=message):
        find_target(tmp_path / "mine.toml")
