"""Sources that grow without end are refused, and the process that reads them lives."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dfe.errors import InputError, KernelError
from dfe.kernel import Kernel, unseal
from dfe.kernel.verilog import fork_server, limited_process, screening
from dfe_emu.sandbox import Sandbox

DOUBLING = "`define M0 1\n" + "".join(f"`define M{n + 1} (`M{n}+`M{n})\n" for n in range(40))
HALVES = "module r #(N = 0); if (N < 60) begin r #(N + 1) a(); r #(N + 1) b(); end endmodule\n"


def long_sum(terms):
    return "wire [7:0] y = " + "+\n".join(["in_data"] * terms) + ";"


@pytest.fixture
def source(tmp_path):
    def source(body, before=""):
        path = tmp_path / "k.sv"
        path.write_text(f"{before}module k(input in_valid, input [7:0] in_data);\n{body}\nendmodule\n")
        return path

    return source


@pytest.fixture
def small_limits(monkeypatch):
    """A forked child has these too. One of the fork server has the usual ones, and takes longer."""
    monkeypatch.setattr(limited_process, "MEMORY_BYTES", 128 << 20)
    monkeypatch.setattr(limited_process, "CPU_S", 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "before", "message"),
    [
        (long_sum(50_000), "", "nested too deeply"),
        (f"`ifdef SYNTHESIS\n{long_sum(50_000)}\n`endif", "", "nested too deeply"),
        ("wire y = " + "(" * 50_000 + "1" + ")" * 50_000 + ";", "", "too deeply nested"),
        ("wire y = `M40;", DOUBLING, "too much memory"),
        ("", '`include "twice.vh"\n', "too (much memory|long)"),
        ("", '`include "/dev/zero"\n', "too much memory"),
        ("r u();", HALVES, "too (much memory|long)"),
        ("for (genvar i = 0; i >= 0; i++) wire x;", "", "generate loop"),
        ("for (genvar i = 0; i < 2; i = i) wire x;", "", "k.sv:2"),
        ("localparam [8000000:0] A = '1, B = A ** A;", "", "too long"),
        ("reg [31:0] m[65536][65536][256];", "", "object size"),
        ("wire [1999999999:0] x;", "", "too large"),
    ],
    ids=lambda text: text[:24],
)
def test_a_source_that_grows_without_end_is_refused(source, tmp_path, small_limits, body, before, message):
    (tmp_path / "twice.vh").write_text('`include "twice.vh"\n' * 2)
    with pytest.raises(KernelError, match=message):
        Kernel(source(body, before))


def test_it_is_refused_beside_other_threads_without_a_fork(source, monkeypatch):
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("forked beside a thread"))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(Kernel, source(long_sum(3))).result().top == "k"
        with pytest.raises(KernelError, match="nested too deeply"):
            pool.submit(Kernel, source(long_sum(50_000))).result()


def test_one_fork_server_follows_the_folder_and_the_environment_and_is_replaced(
    source, tmp_path, monkeypatch
):
    monkeypatch.setattr(limited_process, "_can_fork", lambda: False)
    Kernel(source(""))
    server = fork_server.call(os.getpid)
    source(long_sum(50_000))
    (tmp_path / "k.f").write_text("$SOURCE_NAME.sv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOURCE_NAME", "k")
    for is_same in (True, False):
        with pytest.raises(KernelError, match="nested too deeply"):
            Kernel("k.f")
        assert (fork_server.call(os.getpid) == server) is is_same
        if is_same:
            os.kill(server, signal.SIGKILL)
            os.waitid(os.P_PID, server, os.WEXITED | os.WNOWAIT)


def test_a_parameter_that_makes_it_endless_is_refused(source, small_limits):
    path = source("parameter N = 59; r #(N) u();", HALVES)
    assert Kernel(path).top == "k"
    with pytest.raises(KernelError, match=r"too (much memory|long)"):
        Kernel(path, parameters={"N": 0})


def test_a_kernel_is_tried_again_only_when_a_file_has_changed(source, tmp_path, monkeypatch):
    tried = []
    monkeypatch.setattr(screening, "limited", lambda name, work, _: tried.append(name) or work())
    path = source('`include "body.vh"')
    for text, trials in (("wire a;", 1), (None, 1), ("wire longer;", 2)):
        if text:
            (tmp_path / "body.vh").write_text(text)
        Kernel(path)
        assert len(tried) == trials


def test_a_kernel_that_a_forked_child_has_read_is_not_read_again(source):
    program = """
import sys, dfe
from dfe.kernel.verilog import frontend
reads, read_design = [], frontend.read_design
frontend.read_design = lambda *given: reads.append(1) or read_design(*given)
first = dfe.Kernel(sys.argv[1])
assert not reads
assert dfe.Kernel(sys.argv[1]).sealed == first.sealed and reads"""
    subprocess.run([sys.executable, "-c", program, source(long_sum(3))], check=True)


def test_a_large_ordinary_kernel_loads(source):
    grid = "for (genvar i = 0; i < 64; i++) for (genvar j = 0; j < 64; j++) pe #(i, j) u(in_data);"
    cell = "module pe #(A = 0, B = 0) (input [7:0] x); wire [7:0] y = x * A + B; endmodule\n"
    assert Kernel(source(grid + long_sum(4096), cell)).spec.code.verilog().count("in_data") == 4098


def test_a_huge_memory_file_is_refused_unread(source, tmp_path):
    with (tmp_path / "rom.hex").open("wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(KernelError, match=r"over 256 MiB.*rom\.hex"):
        Kernel(source('reg m[2]; initial $readmemh("rom.hex", m);'))


def test_a_deleted_current_folder_is_named(source, tmp_path, monkeypatch):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    with pytest.raises(InputError, match="folder has been deleted"):
        Kernel(source(""))


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "k.v")
    with pytest.raises(KernelError, match="is a pipe"):
        Kernel(tmp_path / "k.v")


@pytest.mark.skipif(bool(Sandbox().fault()), reason="needs bubblewrap")
@pytest.mark.parametrize(
    ("text", "message"),
    [(long_sum(50_000), "nested too deeply"), (f"\n{DOUBLING}wire y = `M40;", "too much memory")],
    ids=["sum", "macros"],
)
def test_an_upload_is_refused_before_it_is_built(source, text, message):
    seal = json.loads(Kernel(source("")).sealed)
    assert "endmodule" in unseal(json.dumps(seal).encode(), Sandbox()).spec.code.verilog()
    seal["simulated"] = seal["simulated"].replace("endmodule", f"{text}\nendmodule")
    with pytest.raises(KernelError, match=message):
        unseal(json.dumps(seal).encode(), Sandbox()).spec.code.verilog()
