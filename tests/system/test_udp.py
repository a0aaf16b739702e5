"""Boards at `udp://` addresses: virtual ones on loopback, their loads, and what goes wrong."""

import contextlib
import gc
import json
import os
import re
import resource
import socket
import subprocess
import threading
from ipaddress import IPv4Address

import numpy as np
import pytest

import dfe
from dfe.bitstream import BitstreamFile, build, tools
from dfe.bitstream.address_patch import addressed
from dfe.checking import conformance
from dfe.checking.doctor import examine
from dfe.cli.images import flash
from dfe.manager.lab_file import read_lab
from dfe.protocol.datagram import DEFAULT_ADDRESS, NetworkAddress
from dfe.transport import loader, open_transport
from dfe.transport.emulated import design_of
from dfe.transport.serial_ports import usb_ports
from dfe_emu.build import build as build_model
from tests.support import gate_level
from tests.support.networks import ETHERNET
from tests.support.wires import image_of, needs, plugged, virtual
from tests.system.test_command import DFE, command

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("usb")]

IMAGE = image_of(ETHERNET, "loopback")
X = np.random.default_rng(1).integers(0, 1 << 32, 3000, np.uint32)


@pytest.fixture
def board():
    with virtual(IMAGE) as (board,):
        yield board


def without_cable(board):
    return re.sub(r"&xvc=\d+", "", board.address)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("udp://127.0.0.1", "say which board .*: colorlight-5a-75b, [^ ]*-v7, [^ ]*i5-eth, [^ ]*i9-eth$"),
        ("udp://127.0.0.1?target=icebreaker", "icebreaker has no ethernet port"),
        (f"serial:///dev/x?target={ETHERNET}", f"{ETHERNET} has no uart port"),
        ("127.0.0.1:3582", "Write it like udp://127.0.0.1:3582"),
        *(
            (f"udp:{rest}", "like udp://192")
            for rest in ("", "//", "//[::1]", "//a:0", "//a:x", "//a:70000", "//a/b")
        ),
        *(
            (f"udp://{ip}", "not the IPv4 address of one")
            for ip in ("10.0.0.256", "10.1", "224.0.0.1", "0.0.0.0")
        ),
        *((f"udp://a?mac={mac}", "mac must be six bytes") for mac in ("02:00", "01:00:00:00:00:01", "")),
        ("udp://a?cable=--flash", "cable must be one word"),
        ("udp://a?cabel=ft232", "Did you mean 'cable'"),
    ],
)
def test_a_bad_address_is_explained(address, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.Board(address)


@pytest.mark.parametrize("mac", ["02:AB:00:00:00:01", "02-ab-00-00-00-01", "02ab.0000.0001"])
def test_an_address_gives_the_network_address_and_picks_the_ethernet_of_a_board_with_two_ports(mac):
    transport = open_transport(f"UDP://127.0.0.7/?MAC={mac}", "Colorlight-i9")
    assert (transport.target.name, str(transport.net_address)) == (
        "colorlight-i9-eth",
        "127.0.0.7:3582 (02:ab:00:00:00:01)",
    )


def test_silence_and_a_closed_port_are_told_apart(monkeypatch):
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"udp://127.0.0.1:{deaf.getsockname()[1]}?target={ETHERNET}"
        with pytest.raises(
            dfe.BoardError, match=r"does not answer: try `ping 127.0.0.1`(.|\n)*\?cable=ft2232"
        ):
            dfe.run("loopback", X, board=address)
    with pytest.raises(dfe.BoardError, match="does not answer: that port is not open"):
        dfe.run("loopback", X, board=address)


def test_a_board_is_not_loaded_unless_its_address_names_a_cable(board):
    with pytest.raises(
        dfe.BoardError, match=r"holds another image .*\nTo load it with scale, add its JTAG cable"
    ):
        dfe.run("scale", X, board=without_cable(board), scalars={"gain": 1})


def test_a_board_is_held_while_its_host_lives_even_idle_and_no_longer(board, monkeypatch):
    with dfe.Board(board.address) as first:
        first.load("loopback")
        with pytest.raises(
            dfe.BoardError, match=r"is in use by 127\.0\.0\.1:(\d+)\. .*`ss -uap sport = :\1`"
        ):
            dfe.run("loopback", X, board=board.address)
        assert np.array_equal(first.run("loopback", X).data, X)
        # As if its process had been stopped.
        monkeypatch.setattr("dfe.transport.datagrams.KEEPALIVE_S", 600)
        threading.Event().wait(0.5)
        monkeypatch.undo()
        with dfe.Board(board.address) as second:
            assert np.array_equal(second.run("loopback", X).data, X)
            with pytest.raises(dfe.BoardError, match="has been taken by"):
                first.run("loopback", X)


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_board_that_is_closed_or_dropped_is_free_at_once(board, monkeypatch, is_closed):
    transport = open_transport(board.address)
    transport.load(IMAGE)
    if is_closed:
        transport.close()
    del transport
    gc.collect()
    monkeypatch.setattr("dfe.transport.datagrams.LOCK_TIMEOUT_S", 600)
    assert np.array_equal(dfe.run("loopback", X, board=board.address).data, X)


def test_a_board_that_restarts_in_mid_run_fails_that_run_alone(board):
    design = design_of(IMAGE)
    with dfe.Board(board.address) as user:
        future = user.submit("loopback", np.tile(X, 1000))
        user._wait(lambda: user._connection.link_bytes > 100_000)
        board._changes.put((build_model(design), design, board.net_address))
        with pytest.raises(dfe.BoardError, match="has restarted: it lost power, or was loaded"):
            future.result()
        assert np.array_equal(user.run("loopback", X).data, X)


def test_a_loader_that_loads_some_other_board_is_found_out(board, monkeypatch, tmp_path):
    arguments = []
    monkeypatch.setattr("dfe.transport.loader.program", lambda: "it")
    monkeypatch.setattr("dfe.transport.loader.run", lambda given, *_: arguments.extend(given))
    monkeypatch.setattr("dfe.transport.udp.addressed", lambda file, *_: file.path)
    with (
        contextlib.closing(open_transport(f"{without_cable(board)}&cable=ft232&serial=FT1")) as transport,
        pytest.raises(dfe.BoardError, match=r"was not loaded\. Check that the JTAG cable is on this board"),
    ):
        transport.flash(BitstreamFile(tmp_path, IMAGE.hash, ETHERNET), "it")
    assert arguments == ["-b", "colorlight", "-c", "ft232", "--ftdi-serial", "FT1"]


def test_a_program_with_over_a_thousand_open_files_hears_its_board(board):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        # The virtual board is in this process too, and opens its own files at its first run.
        dfe.run("loopback", X, board=without_cable(board))
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        assert np.array_equal(dfe.run("loopback", X, board=without_cable(board)).data, X)


def test_a_board_that_another_host_took_and_left_is_not_said_to_have_lost_power(board, monkeypatch):
    # As if its process had been stopped.
    monkeypatch.setattr("dfe.transport.sockets.UdpWire.keep_sending", lambda *_: None)
    with dfe.Board(without_cable(board)) as first:
        first.load("loopback")
        dfe.run("loopback", X, board=without_cable(board))
        with pytest.raises(dfe.BoardError, match=r"has been used by another program, .* free now"):
            first.run("loopback", X)
        assert np.array_equal(first.run("loopback", X).data, X)


def test_a_board_that_comes_back_without_its_image_gets_the_commands_to_try(board, monkeypatch):
    with dfe.Board(without_cable(board)) as user:
        future = user.submit("loopback", np.tile(X, 1000))
        user._wait(lambda: user._connection.link_bytes > 100_000)
        board.erase()
        monkeypatch.setattr("dfe.transport.link_session.STALL_TIMEOUT_S", 0.5)
        with pytest.raises(dfe.BoardError, match=r"lost power .*: try `ping 127.0.0.1`.*`dfe flash`"):
            future.result()


def test_no_bitstream_is_built_for_a_board_that_has_no_cable(board, monkeypatch):
    built = []
    monkeypatch.setattr("dfe.bitstream.build", lambda image, *_: built.append(image))
    monkeypatch.setattr("dfe.transport.udp.build", lambda image, *_: built.append(image))
    monkeypatch.setattr("dfe.transport.real.build", lambda image, *_: built.append(image))
    with dfe.Manager([without_cable(board)]) as manager:
        assert np.array_equal(manager.submit("loopback", X).result().data, X)
    with pytest.raises(dfe.BoardError, match="To load it with scale, add its JTAG cable"):
        flash.main(["scale", "--board", without_cable(board)], standalone_mode=False)
    assert built == []
    open_transport(board.address).build(IMAGE)
    assert built == [IMAGE]


@pytest.mark.parametrize("kind", ["cmsisdap", "dirtyJtag", "jlink", "usb-blaster"])
def test_a_cable_that_is_not_ftdis_takes_no_serial_number(usb, kind):
    usb += [plugged("/dev/a", "A1", "1-1"), plugged("/dev/b", "B2", "1-2")]
    assert loader.cable_choice(kind, None, usb_ports()) == ["-c", kind]
    with pytest.raises(dfe.BoardError, match=f"leave serial out .* only this board's {kind}"):
        loader.cable_choice(kind, "A1", usb_ports())


def test_a_load_that_changes_the_mac_address_outwaits_the_hosts_arp_cache(
    board, monkeypatch, tmp_path, capsys
):
    design, net_address = (
        design_of(IMAGE),
        NetworkAddress.at(board.net_address.ip, board.net_address.port, 0x02_00_00_00_00_42),
    )
    comeback = threading.Timer(2.5, board._changes.put, [(build_model(design), design, net_address)])

    def load(*_):
        board.erase()
        threading.Event().wait(0.5)
        comeback.start()

    monkeypatch.setattr("dfe.transport.loader.program", lambda: "it")
    monkeypatch.setattr("dfe.transport.loader.run", load)
    monkeypatch.setattr("dfe.transport.udp.addressed", lambda file, *_: file.path)
    monkeypatch.setattr("dfe.transport.udp.STARTUP_S", 0.2)
    with contextlib.closing(open_transport(f"{board.address}&mac=02:00:00:00:00:42")) as transport:
        transport.flash(BitstreamFile(tmp_path, IMAGE.hash, ETHERNET), "it")
        assert transport.net_address == net_address
    assert "`sudo ip neighbour flush to 127.0.0.1`" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["ft232RL", "ft231X", "libgpiod"])
def test_a_cable_without_fixed_pins_needs_them_from_the_target(kind):
    with pytest.raises(dfe.BoardError, match="no fixed JTAG pins"):
        loader.cable_choice(kind, None, [], ["-b", "colorlight"])
    assert loader.cable_choice(kind, None, [], ["--pins", "0:1:2:3"]) == ["-c", kind]


@pytest.mark.parametrize(("target", "other"), [(ETHERNET, f"{ETHERNET}-v7"), (f"{ETHERNET}-v7", ETHERNET)])
def test_a_silent_5a_75b_may_be_of_another_revision(target, other):
    with (
        virtual(image_of(target, "loopback"), is_blank=True) as (blank,),
        pytest.raises(dfe.BoardError, match=rf"revision .* may need {other}\."),
    ):
        dfe.run("loopback", X, board=without_cable(blank))


def test_one_of_several_cables_is_not_guessed(board, usb):
    usb += [plugged("/dev/a", "A1", "1-1"), plugged("/dev/b", "B2", "1-2")]
    with pytest.raises(dfe.BoardError, match="&serial=NUMBER: A1, B2"):
        dfe.run("scale", X, board=f"{without_cable(board)}&cable=ft2232", scalars={"gain": 1})


def test_the_doctor_gives_a_boards_addresses_and_counts():
    with virtual(image_of(ETHERNET, *conformance.KERNELS)) as (board,):
        *_, last = examine(board.address, None)
    assert (last.state, last.subject) == ("ok", f"127.0.0.1:{board.net_address.port} (02:df:7f:00:00:01)")
    assert re.search(r"0 damaged, \d+ overflowed, 0 refused", last.detail)


def test_a_ring_works_over_loopback_in_any_order_and_names_a_missing_switch():
    x, image = X.view(np.int32).reshape(3, -1), image_of(ETHERNET, edges=True, collective="int")
    with virtual(image, count=3) as boards, virtual(image) as (far,):
        for order in ([2, 0, 1], [0, 1, 2]):
            with dfe.Ring([boards[index].address for index in order], collective="int") as ring:
                assert np.array_equal(ring.scan(x).data, x.cumsum(axis=0, dtype=np.int32))
        apart = dfe.Ring([boards[1].address, far.address], collective="int")
        with apart, pytest.raises(dfe.BoardError, match=r"does not hear board 1 .* one switch"):
            apart.barrier()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('address = "udp://a"\ntarget = "colorlight-i5"\neast = 0', "Leave out east"),
        ('address = "emu"\nswitch = "a"', "only an Ethernet board"),
    ],
)
def test_a_lab_gives_ethernet_boards_a_switch_and_others_a_neighbour(tmp_path, keys, message):
    lab, first = tmp_path / "lab.toml", f'[[board]]\naddress = "udp://b?target={ETHERNET}"\n'
    lab.write_text(f'{first * 2}{first}switch = "upstairs"')
    assert [spec.switch for spec in read_lab(lab)] == ["ethernet", "ethernet", "ethernet upstairs"]
    lab.write_text(f"{first}[[board]]\n{keys}")
    with pytest.raises(dfe.InputError, match=message):
        read_lab(lab)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("edge_words = 1024", 'edge_words is not for port uart. Leave it out, or write port = "ethernet"'),
        (
            'port = "ethernet"\nbaud = 9600',
            'baud is not for port ethernet. Leave it out, or write port = "uart"',
        ),
    ],
)
def test_a_targets_key_of_another_port_names_that_port(tmp_path, keys, message):
    (tmp_path / "mine.toml").write_text(f'version = 1\nlike = "colorlight-i5"\n{keys}')
    with pytest.raises(dfe.InputError, match=message):
        dfe.Board("emu", str(tmp_path / "mine.toml"))


def test_the_netlist_finds_its_address_and_returns_its_input(tmp_path, monkeypatch):
    design = gate_level.netlist(build(IMAGE), tmp_path, "ethernet")
    monkeypatch.setattr("dfe.transport.emulated.design_of", lambda _: design)
    with dfe.Board(f"emu:{ETHERNET}") as board:
        board._connection.transport.net_address = DEFAULT_ADDRESS
        assert np.array_equal(board.run("loopback", X).data, X)


@needs("openFPGALoader", "openfpgaloader")
def test_one_bitstream_meets_timing_and_serves_boards_at_any_address(tmp_path):
    file, x = tmp_path / "it.bit", tmp_path / "x.npy"
    np.save(x, X)
    built = json.loads(command("build", "loopback", "--target", ETHERNET, "-o", file, "--json").stdout)
    assert built["mhz"] >= 60
    assert built["phy_mhz"] >= 125
    with subprocess.Popen(
        [*DFE, "emulate", "--target", ETHERNET], stdout=subprocess.PIPE, text=True
    ) as emulator:
        try:
            address = emulator.stdout.readline().strip()
            flashed = command("flash", file, "--board", f"{address}&mac=02:00:00:00:00:42")
            assert flashed.returncode == 0, flashed.stderr
            with dfe.Board(address) as board:
                assert np.array_equal(board.run("loopback", X).data, X)
                assert board._connection.transport.net_address.mac == 0x02_00_00_00_00_42
        finally:
            emulator.terminate()

    # Only three words of one block RAM differ, which has 36 bits in each four of its 9-bit values.
    net_address = NetworkAddress.at(IPv4Address("10.20.30.40"), 5000)
    layouts = []
    for path in (file, addressed(build(IMAGE).bitstream, net_address)):
        (tmp_path / "a.bit").write_bytes(path.read_bytes())
        assert not tools.find("ecpunpack").run(tmp_path, "a.bit", "a.txt")
        layouts.append(
            [
                line
                for line in (tmp_path / "a.txt").read_text().splitlines()
                if not line.startswith(".comment")
            ]
        )
    values = [
        int(value, 16) for old, new in zip(*layouts, strict=True) if old != new for value in new.split()
    ]
    assert len(values) == 16
    assert [
        sum(values[4 * word + part] << 9 * part for part in range(4)) for word in range(3)
    ] == net_address.words


@pytest.mark.parametrize("pool", [dfe.Manager, dfe.Ring])
def test_a_board_cannot_be_listed_twice(pool):
    with pytest.raises(dfe.InputError, match="is listed 2 times"):
        pool([f"udp://127.0.0.1:9?target={ETHERNET}"] * 2)


def test_the_case_of_a_switchs_name_does_not_matter(tmp_path):
    board = f'[[board]]\naddress = "emu:{ETHERNET}"\nswitch = '
    (lab := tmp_path / "lab.toml").write_text(f'{board}"Upstairs"\n{board}"upstairs"')
    with dfe.Manager(lab) as manager, manager.lease(boards=2) as ring:
        assert ring.size == 2
