"""Bitstreams from the open tools: what they do, how they are loaded, and what is said when there is none."""

import contextlib
import json
import subprocess

import numpy as np
import pytest

import dfe
from dfe.bitstream import BitstreamFile, build
from dfe.bitstream.file import labelled
from dfe.bitstream.report import reached_mhz
from dfe.image import Image, find_target
from dfe.transport import loader, open_transport
from tests.support import gate_level
from tests.support.random_kernels import outcome
from tests.support.wires import QUICK, image_of, needs, virtual
from tests.system.conftest import KERNELS
from tests.system.test_command import DFE, command
from tests.system.test_exactness import FREE_PORTS

pytestmark = pytest.mark.slow

ECP5 = "ulx3s-25f"
X = np.random.default_rng(1).integers(-1000, 1000, 300, np.int16)
needs_loader = needs("openFPGALoader", "openfpgaloader")


@needs("icebox_vlog", "fpga-icestorm")
def test_the_icebreakers_bitstream_filters_as_numpy_does(tmp_path, monkeypatch):
    # Gate by gate, on a busy machine, one frame can take longer than a real board may be silent.
    monkeypatch.setattr("dfe.transport.link_session.STALL_TIMEOUT_S", 120)
    image = image_of("icebreaker", "fir")
    built, taps = build(image), [1] * 8
    assert built.report.mhz >= 24
    assert built.report.luts.used <= 3500
    with virtual(image, design=gate_level.decompiled(built, image, tmp_path)) as (board,):
        assert dfe.run("fir", X, board=board.address).data.tolist() == np.convolve(X, taps)[: len(X)].tolist()


@needs("icebox_vlog", "fpga-icestorm")
def test_the_icebreakers_bitstream_has_the_emulators_cycles_with_no_handshake(tmp_path, monkeypatch):
    monkeypatch.setattr("dfe.transport.link_session.STALL_TIMEOUT_S", 120)
    # A falling edge has half a cycle for its enable, which this part meets only with some seeds.
    kernel = dfe.Kernel(
        KERNELS / "gapless.sv", top="every_register", ports=FREE_PORTS, parameters={"FALLS": 0}
    )
    image = Image(find_target("icebreaker"), (kernel,))
    x = np.random.default_rng(1).integers(0, 1 << 16, 2 * image.target.window_words + 200, np.uint16)
    # A count spares the board its grace for late beats, which is long gate by gate.
    with virtual(image, design=gate_level.decompiled(build(image), image, tmp_path)) as (board,):
        found = dfe.run(kernel, x, count=len(x), board=board.address)
    assert outcome(found) == outcome(dfe.run(kernel, x, count=len(x)))
    assert found.cycles == len(x) + 1


def test_the_ecp5s_netlist_returns_its_input(tmp_path):
    image = image_of(ECP5, "loopback")
    built = build(image)
    assert built.report.mhz >= 60
    assert built.report.luts.used <= 3500
    x = np.random.default_rng(1).integers(0, 1 << 32, 600, np.uint32)
    with virtual(image, design=gate_level.netlist(built, tmp_path)) as (board,):
        assert dfe.run("loopback", x, board=board.address).data.tolist() == x.tolist()


@needs_loader
def test_a_manager_loads_each_of_two_images_once_and_learns_how_long_that_takes():
    with (
        virtual(image_of(ECP5, "loopback"), is_blank=True) as (board,),
        dfe.Manager([board.address]) as manager,
    ):
        assert manager.clock == "wall"
        assert (manager.submit("loopback", X, chunk=100).result().data == X).all()
        assert (manager.submit("scale", X, scalars={"gain": 3}, chunk=100).result().data == 3 * X).all()
        assert board.loads == manager.reloads == 2
        (worker,) = manager._workers
        assert worker.spec.reload_s == worker.transport.load_s != worker.transport.target.reload_s
        manager.close()
        assert (dfe.run("scale", X, scalars={"gain": 2}, board=board.address).data == 2 * X).all()
        assert board.loads == 2


@needs_loader
def test_a_bitstream_for_another_part_or_with_a_flipped_bit_is_not_started(tmp_path):
    image = image_of(ECP5, "loopback")
    good = build(image).bitstream
    content = bytearray(good.path.read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "bad.bit").write_bytes(content)
    with virtual(image_of("ulx3s-12f", "loopback"), is_blank=True) as (small,), virtual(image) as (board,):
        for address, file, error, message in (
            (small.address, good, dfe.InputError, "is for ulx3s-25f, not ulx3s-12f"),
            (small.address.replace("12f", "25f"), good, dfe.BoardError, "for another part"),
            (board.address, BitstreamFile.at(tmp_path / "bad.bit"), dfe.BoardError, "openFPGALoader failed"),
        ):
            with (
                contextlib.closing(open_transport(address)) as transport,
                pytest.raises(error, match=message),
            ):
                transport.flash(file, "it")
        assert small.loads == board.loads == 0


@needs_loader
def test_the_jtag_model_takes_a_sound_design_of_somebody_elses(monkeypatch):
    image = image_of(ECP5, "loopback")
    file = build(image).bitstream.path
    monkeypatch.setattr("dfe.transport.virtual.emulation_of", lambda _: None)
    with virtual(image, is_blank=True) as (board,):
        subprocess.run([loader.PROGRAM, *loader.xvc_choice(board._cable.port), file], check=True, timeout=120)
        assert board.loads == 1


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("unreal", r"unreal cannot be synthesized:\n.*unbuildable.sv:3: root is a real"),
        ("torn", r"sum, declared at .*sv:\d+, has more than one driver"),
        ("latching", "it has a latch"),
        ("ending", r"ending cannot be synthesized:\n.*unbuildable.sv:\d+: .*\$finish"),
        (
            "greedy",
            r"not fit quick: .* needs \d+ kbit of block RAM of 120, which is \d+ too many",
        ),
        (
            "sluggish",
            r"reaches [\d.]+ MHz on quick, .* 24: [\d.]+ ns too slow(.|\n)*held, declared at .*sv:\d+"
            r"(.|\n)*starts at a register of /.*unbuildable.sv:\d+\n  ends at .*unbuildable.sv",
        ),
        ("polynomial", r"reaches (\d|1\d)\.\d MHz on quick(.|\n)*ends at a register of .*unbuildable.sv:\d+"),
        ("circular", r"combinational loop.*\n  passes sum, declared at .*unbuildable.sv:\d+"),
    ],
)
def test_a_design_that_cannot_be_built_is_explained(top, message):
    image = dfe.image.Image(dfe.image.find_target(QUICK), (dfe.Kernel(KERNELS / "unbuildable.sv", top=top),))
    with pytest.raises(dfe.KernelError, match=message):
        build(image)


def test_a_clock_that_the_top_does_not_make_is_refused():
    timing = [(98.3, 60.002)]
    assert reached_mhz(image_of(ECP5, "fir"), timing, 60) == 98.3
    with pytest.raises(dfe.InputError, match="clock_mhz = 30, but its top makes 60 MHz"):
        reached_mhz(image_of(ECP5, "fir"), timing, 30)


def test_synthesis_leaves_out_what_is_for_simulation_and_takes_memory_files_along(tmp_path):
    (tmp_path / "rom.hex").write_text("1 2")
    (tmp_path / "k.v").write_text("""
        module k(input clk, input [7:0] s_tdata, input s_tvalid, output [7:0] m_tdata, output m_tvalid);
          reg [7:0] rom[0:1];
          initial $readmemh("rom.hex", rom);
          assign {m_tdata, m_tvalid} = {rom[s_tdata[0]], s_tvalid};
          /* synopsys translate_off */ wire first; /* synopsys translate_on */ wire kept;
          // synthesis translate_off
          wire second;
          // synthesis translate_on
          `ifndef SYNTHESIS wire third; `endif
          `ifdef VERILATOR wire fourth; `endif
        endmodule""")
    kernel = dfe.Kernel(tmp_path / "k.v")
    text, memories = kernel.spec.code.for_synthesis()
    names = ("first", "second", "third", "fourth", "kept")
    assert [name in text for name in names] == [False] * 4 + [True]
    assert all(name in kernel.spec.code.verilog() for name in names)
    assert [(f'"{name}"' in text, path.name) for name, path in memories.items()] == [(True, "rom.hex")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xff\0Part: LFE5U\0\xff\xff", "not a bitstream from dfe build"),
        (
            labelled(b"", "a" * 32, dfe.image.find_target(ECP5)).replace(b": 2", b": 3"),
            "protocol 3.* Upgrade",
        ),
    ],
)
def test_a_file_that_is_not_ours_is_refused(tmp_path, content, message):
    (tmp_path / "x.bit").write_bytes(content)
    with pytest.raises(dfe.InputError, match=message):
        BitstreamFile.at(tmp_path / "x.bit")


@needs_loader
def test_the_commands_build_flash_and_run_on_a_virtual_board(tmp_path):
    file, x = tmp_path / "my image.bit", tmp_path / "x.npy"
    np.save(x, X)
    built = json.loads(command("build", "loopback", "--target", ECP5, "-o", file, "--json").stdout)
    assert built["luts"]["used"] < built["luts"]["available"] == 24288
    with subprocess.Popen([*DFE, "emulate", "--target", ECP5], stdout=subprocess.PIPE, text=True) as emulator:
        try:
            address = emulator.stdout.readline().strip()
            assert (
                json.loads(command("flash", file, "--board", address, "--json").stdout)["hash"]
                == built["hash"]
            )
            done = command("run", "loopback", x, "--board", address)
        finally:
            emulator.terminate()
    assert [int(line) for line in done.stdout.split()] == X.tolist()
    assert "the link is the limit" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build fir --target emu", "has no bitstream"),
        ("build --target icebreaker", "name 1 to 4 kernels"),
        ("build fir scale --param TAP=4 --target icebreaker", "Did you mean 'TAPS'"),
        ("build fir --target icebreaker -o /absent/x.bin", "cannot write"),
        ("flash absent.bit --board serial:///dev/absent", "cannot read absent.bit"),
        ("emulate --target icebreaker", "Name its kernels"),
    ],
)
def test_a_mistake_in_a_command_is_explained(arguments, message):
    done = command(*arguments.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
