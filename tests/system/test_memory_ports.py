"""Kernels that reach memory through AXI masters and RAM ports."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.bitstream.comparison import compare
from examples.seismic import seismic
from tests.support.daemons import DFE

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("kernels") / "memory_ports.sv"
RNG = np.random.default_rng(7)
FIXED, INCR, WRAP = range(3)


def kernel(top, **parameters):
    return dfe.Kernel(SOURCE, top=top, parameters=parameters)


def copy(runner, src, dst, beats, parameters=(), **options):
    options |= {"buffers": {"src": src, "dst": dst}, "scalars": {"beats": beats, "step": 1}}
    return runner(kernel("axi_copy", **dict(parameters)), until="done", **options)


@pytest.fixture
def board():
    with dfe.Board() as board:
        yield board


@pytest.mark.parametrize(("width", "burst", "address_bits"), [(32, 16, 32), (64, 1, 16), (512, 256, 64)])
def test_a_master_copies_between_buffers(width, burst, address_bits):
    a = RNG.integers(0, 1 << 31, (50, 48), np.uint32)
    parameters = {"WIDTH": width, "BURST": burst, "ADDRESS_BITS": address_bits}
    result = copy(dfe.run, a, dst := np.zeros_like(a), a.nbytes * 8 // width, parameters)
    assert np.array_equal(result.buffers["dst"], a + 1)
    assert np.array_equal(result.buffers["src"], a)
    assert not dst.any()
    assert 2 * a.size <= result.cycles < 4 * a.size


def test_a_buffer_keeps_what_a_master_wrote_and_cycles_do_not_depend_on_its_place(board):
    a = np.arange(100, dtype=np.int32)
    alone = copy(dfe.run, a, a, 100)
    _, x = board.buffer(12_345, np.uint8), board.buffer(a)
    results = [copy(board.run, x, x, 100) for _ in range(3)]
    # One Buffer under two names is the same bytes, and one array is two copies.
    assert np.array_equal([x.read(), alone.buffers["src"], alone.buffers["dst"]], [a + 3, a, a + 1])
    assert {result.cycles for result in results} == {alone.cycles}


@pytest.mark.parametrize(
    ("lengths", "error"), [((40, 64), "read address 0x100000a0"), ((64, 41), "wrote address 0x200000a4")]
)
def test_an_access_past_a_buffer_fails_the_run_with_its_address_and_no_other(board, lengths, error):
    src, dst, after = (board.buffer(np.full(n, 3, np.int32)) for n in (*lengths, 64))
    board.load(kernel("axi_copy"), "loopback")
    beside = board.submit("loopback", np.arange(50_000))
    with pytest.raises(dfe.RunError, match=f"{error} on m_axi, which is outside"):
        copy(board.run, src, dst, 64)
    assert beside.result().data.tolist() == list(range(50_000))
    assert set(copy(board.run, after, np.zeros(64, np.int32), 64).buffers["dst"]) == {4}


@pytest.mark.parametrize(("lengths", "error"), [((64, 41), "wrote address"), ((1, 64), "read address")])
def test_a_failed_master_fails_the_runs_that_wait_for_its_buffers_written_or_not(board, lengths, error):
    src, dst, other = (board.buffer(np.arange(n, dtype=np.int32)) for n in (*lengths, 3))
    board.load(kernel("axi_copy"), "loopback")
    copy(board.submit, src, dst, 64)
    of_other, of_dst = board.submit("loopback", other), board.submit("loopback", dst)
    assert of_other.result().data.tolist() == [0, 1, 2]
    with pytest.raises(dfe.RunError, match=f"earlier run .* {error}"):
        of_dst.result()


def test_a_reset_in_mid_burst_leaves_nothing_for_the_next_run(board):
    a = np.arange(500, dtype=np.int32)
    for cycles in range(5, 90, 7):
        copy(board.run, -a, 0 * a, 500, cycles=cycles)
        assert np.array_equal(copy(board.run, a, 0 * a, 500).buffers["dst"], a + 1)


def addresses(address, length, size, burst):
    """Of each beat, by the rules of AXI4."""
    step, total = 1 << size, (length + 1) << size
    for beat in range(length + 1):
        place = address if burst == FIXED or not beat else address // step * step + beat * step
        yield address // total * total + place % total if burst == WRAP else place


def random_bursts(count):
    for _ in range(count):
        size, burst = int(RNG.integers(4)), int(RNG.integers(3))
        length = int(RNG.choice([1, 3, 7, 15]) if burst == WRAP else RNG.integers(16))
        address = int(RNG.integers(800))
        yield (
            address >> size << size if burst == WRAP else address,
            length,
            size,
            burst,
            int(RNG.integers(16)),
        )


def columns(rows, *names):
    table = np.array(rows, np.uint64).reshape(-1, len(names))
    return dict(zip(names, table.T, strict=True))


def run_bursts(memory, reads=(), writes=(), beats=(), **options):
    fields = ("addr", "len", "size", "burst", "tag")
    inputs = columns(reads, *fields), columns(writes, *fields), columns(beats, "value", "lanes", "ends")
    return dfe.run(kernel("axi_channels"), *inputs, buffers={"M": memory}, **options)


@pytest.mark.parametrize("stall", [0, 0.6])
def test_every_kind_of_burst_reads_and_writes_the_bytes_that_axi_gives_it(stall):
    memory = RNG.integers(0, 256, 1024, np.uint8)
    bursts, beats, expected = list(random_bursts(200)), [], memory.copy()
    got = run_bursts(memory, reads=bursts, stall=stall).outputs["got"]
    due = [
        (int(memory.view(np.uint64)[place // 8]), tag, beat == burst[1])
        for *burst, tag in bursts
        for beat, place in enumerate(addresses(*burst))
    ]
    assert got.tolist() == due
    for *burst, _ in bursts:
        for beat, place in enumerate(addresses(*burst)):
            value, end = RNG.integers(0, 256, 8, np.uint8), (place >> burst[2]) + 1 << burst[2]
            written = [byte for byte in range(place, end) if RNG.random() < 0.8]
            expected[written] = value[[byte % 8 for byte in written]]
            beats.append(
                (int(value.view(np.uint64)[0]), sum(1 << byte % 8 for byte in written), beat == burst[1])
            )
    result = run_bursts(memory, writes=bursts, beats=beats, stall=stall)
    assert result.outputs["answer"].tolist() == [tag for *_, tag in bursts]
    assert np.array_equal(result.buffers["M"], expected)


@pytest.mark.parametrize(
    ("accesses", "error"),
    [
        ({"reads": [(13, 0, 0, INCR, 0)]}, "read address 0xd on M"),
        ({"reads": [(1 << 28, 0, 3, INCR, 0)]}, "read address 0x10000000"),
        ({"reads": [(1 << 31, 0, 3, INCR, 0)]}, "read address 0x80000000"),
        ({"reads": [(1 << 36, 0, 3, INCR, 0)]}, "read an address above 4 GB"),
        ({"writes": [(8, 0, 3, INCR, 0)], "beats": [(0, 0x20, 1)]}, "wrote address 0xd on M"),
        ({"writes": [(0, 1, 2, INCR, 0)], "beats": [(0, 1, 1)]}, "wlast was not on the beat"),
    ],
)
def test_a_buffer_ends_at_its_last_byte(accesses, error):
    memory = np.arange(13, dtype=np.uint8)
    with pytest.raises(dfe.RunError, match=error):
        run_bursts(memory, **accesses)
    result = run_bursts(memory, [(12, 0, 0, INCR, 0)], [(8, 0, 3, INCR, 0)], [(0, 0x01, 1)])
    assert result.buffers["M"][7:10].tolist() == [7, 0, 9]


@pytest.mark.parametrize(("width", "dtype"), [(8, "u1"), (12, "i8"), (32, "f4"), (64, "i8")])
def test_a_ram_port_is_a_block_ram_to_its_kernel(width, dtype):
    a = RNG.integers(-100, 100, 37).astype(dtype)
    result = dfe.run(kernel("ram_shift", WIDTH=width), buffers={"a": a}, scalars={"n": 37})
    assert (result.buffers["a"].tolist(), result.buffers["a"].dtype) == ([a[0], *a[:-1]], a.dtype)
    assert result.cycles == 37


@pytest.mark.parametrize(
    ("buffers", "kind", "error"),
    [
        ({}, dfe.InputError, "needs an array for a"),
        ({"b": [1]}, dfe.InputError, "'b'"),
        ({"a": [1, 128]}, dfe.InputError, "128 does not fit"),
        ({"a": [0.5]}, dfe.InputError, "was given float64"),
        ({"a": [1, 2, 3]}, dfe.RunError, "read element 3 of a, which has 3"),
    ],
)
def test_an_array_that_does_not_suit_its_ram_port_is_refused(buffers, kind, error):
    with pytest.raises(kind, match=error):
        dfe.run(kernel("ram_shift"), buffers=buffers, scalars={"n": 4})


@pytest.mark.parametrize(("step", "element"), [(1, 5), (-1, 15)])
def test_a_read_beyond_either_end_names_the_padding_that_cures_it(board, step, element):
    a, kernel_ = np.arange(1, 6, dtype=np.uint8), kernel("ram_sum")
    options = {"scalars": {"first": 0 if step > 0 else 4, "step": step & 15, "n": 5}, "until": "done"}
    with pytest.raises(dfe.RunError, match=rf"(?s)element {element} of a.* {element + 1} elements: 16 c"):
        board.run(kernel_, buffers={"a": a}, **options)
    padded = np.pad(a, (0, element + 1 - len(a)))
    assert board.run(kernel_, buffers={"a": padded}, **options).scalars["total"] == a.sum()


def test_a_table_lasts_from_run_to_run_and_can_be_used_beside_an_open_stream(board):
    tally, counts = kernel("bram_tally"), board.buffer(256, np.uint32)
    board.run(tally, [5, 5, 9], buffers={"counts": counts})
    with board.stream(tally, buffers={"counts": counts}) as stream:
        stream.write([5])
        assert stream.read(1).tolist() == [3]
        counts.write(counts.read() * 10)
        stream.write([9])
        assert stream.finish().data.tolist() == [11]
    assert counts.read()[[5, 9]].tolist() == [30, 11]


def test_a_buffer_has_all_that_an_open_stream_was_written(board):
    tally, counts = kernel("bram_tally"), board.buffer(4, np.uint32)
    board.load(tally, "loopback")
    with board.stream(tally, buffers={"counts": counts}) as stream:
        stream.write([0, 0])
        assert counts.read().tolist() == [2, 0, 0, 0]
        stream.write([1])
        counts.write(10)
        stream.write([2])
        assert board.run("loopback", counts).data.tolist() == [10, 10, 11, 10]
        board.submit("loopback", np.uint32([1, 2, 3, 4]), output=counts)
        stream.write([3] * 500)
    assert counts.read().tolist() == [1, 2, 3, 504]


def test_a_source_with_a_buffer_goes_only_as_far_as_it_is_read(board):
    latest = board.buffer(1, np.uint8)
    with board.stream(kernel("logged_count"), buffers={"a": latest}) as stream:
        assert stream.read(40)[-1] == latest.read()[0] == 39
        stream.read(3)
    assert latest.read().tolist() == [42]


def test_values_that_an_open_stream_wrote_are_checked_against_a_narrower_input(board):
    tally, counts = kernel("bram_tally"), board.buffer(1, np.uint32)
    with board.stream(tally, buffers={"counts": counts}) as stream:
        counts.write((1 << 24) - 1)
        stream.write([0])
    with pytest.raises(dfe.InputError, match=r"16,?777,?216"):
        board.run("loopback", counts, parameters={"WIDTH": 24})


def test_a_stream_gives_a_late_write_its_time_and_reports_one_outside_as_it_closes(board):
    store, a = kernel("late_store"), board.buffer(4, np.uint8)
    with board.stream(store, buffers={"a": a}) as stream:
        stream.write([2])
    assert a.read().tolist() == [0, 0, 1, 0]
    with (
        pytest.raises(dfe.RunError, match="wrote element 4"),
        board.stream(store, buffers={"a": a}) as stream,
    ):
        stream.write([4])


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_last_write_is_not_lost_while_a_neighbour_has_the_memory(board, is_stream):
    tally, counts = kernel("bram_tally"), board.buffer(1, np.uint32)
    board.load(tally, "loopback")
    board.submit("loopback", board.buffer(1 << 20, np.uint32), output=board.buffer(1 << 20, np.uint32))
    for _ in range(40):
        if is_stream:
            with board.stream(tally, buffers={"counts": counts}) as stream:
                stream.write([0])
                stream.read(1)
        else:
            board.run(tally, [0, 0], buffers={"counts": counts}, count=1)
    assert counts.read().tolist() == [40]


@pytest.mark.parametrize(("delay", "spins"), [(40, 0), (1000, 0), (60_000, 0), (1000, 1)])
def test_a_write_after_done_is_kept(board, delay, spins):
    late, options = kernel("late_write"), {"buffers": {"m": np.zeros(1, np.uint32)}, "until": "done"}
    for n in [10] if spins else range(10, 2000, 97):
        result = board.run(late, scalars={"n": n, "delay": delay, "spins": spins}, **options)
        assert (result.buffers["m"].tolist(), result.ended) == ([1], "until")


def test_arrays_come_back_from_streams_stages_and_jobs(board):
    tally, x, options = kernel("bram_tally"), [1, 3, 3], {"buffers": {"counts": np.zeros(4, np.uint32)}}
    with board.stream(tally, **options) as stream:
        stream.write(x)
        results = [stream.finish()]
    with dfe.Ring("emu", size=2) as ring:
        stage = ring.stage(1, tally, x, **options)
        results.append(ring.run(stage)[stage])
    with dfe.Manager(1) as manager:
        results += [manager.submit(tally, x, **options).result() for _ in range(2)]
    assert [result.buffers["counts"].tolist() for result in results] == [[0, 1, 0, 2]] * 4


def test_the_command_takes_files_and_zeros_and_writes_what_the_kernel_may_have(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(4, dtype=np.int32))
    command = [
        *DFE,
        "run",
        SOURCE,
        "--top",
        "axi_copy",
        "--until",
        "done",
        "--set",
        "beats=4",
        "--set",
        "step=2",
    ]
    command += ["--buffer", f"src={tmp_path / 'a.npy'}", "--buffer", "dst=int32[4]"]
    assert subprocess.check_output(command, text=True).split("# dst")[1].split() == ["2", "3", "4", "5"]
    subprocess.run([*command, "-o", tmp_path / "y.npy"], check=True)
    assert np.load(tmp_path / "y.dst.npy").tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("top", ["axi_copy", "bram_tally"])
def test_the_comparison_with_the_netlist_covers_what_is_written(top, tmp_path):
    wrong = (
        SOURCE.read_text()
        .replace("+ step", "+ step + `SKEW")
        .replace("Din_A = out_data", "Din_A = out_data + `SKEW")
    )
    (path := tmp_path / "skewed.sv").write_text(
        f"`ifdef SYNTHESIS\n`define SKEW 1\n`else\n`define SKEW 0\n`endif\n{wrong}"
    )
    assert compare(kernel(top)) is None
    assert re.search("m_axi_wdata|counts_Din_A", compare(dfe.Kernel(path, top=top)).text)


@pytest.mark.parametrize(("length", "passes"), [(256, True), (8, False)])
def test_a_check_tries_a_kernel_on_its_buffers(length, passes):
    command = [*DFE, "check", SOURCE, "--top", "bram_tally", "--buffer", f"counts=uint32[{length}]"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode == 0, "of counts, which has 8" in done.stdout) == (passes, not passes), done


def test_a_long_read_is_no_silence():
    grid = RNG.integers(-999, 999, (10, 1024, 2), np.int16)
    wave, nothing = dfe.Kernel(seismic.SOURCE, parameters={"COLUMNS": 1024}), np.empty(0, np.uint32)
    scalars = {"rows": 10, "first_row": 0, "total_rows": 10, "depth": 5, "passes": 1}
    scalars |= {"upper": seismic.UPPER, "lower": seismic.LOWER}
    # Its first write comes after 4,096 cycles of zeros, and then as many of reads.
    result = dfe.run(wave, nothing, nothing, buffers={"grid": grid}, scalars=scalars, idle=6000)
    assert np.array_equal(result.buffers["grid"], seismic.on_the_cpu(grid, 4))


def test_a_kernel_with_many_pointers_has_a_window_for_each(tmp_path):
    names = [f"p{number}" for number in range(15)]
    (path := tmp_path / "gather.sv").write_text(f"""
        module gather (input clk, input [63:0] {", ".join(names)},
                       input s_valid, output s_ready, input [3:0] s_data,
                       output m_valid, input m_ready, output [31:0] m_data,
                       output axi_arvalid, input axi_arready, output [63:0] axi_araddr,
                       input axi_rvalid, output axi_rready, input [31:0] axi_rdata);
          wire [15*64-1:0] pointers = {{{", ".join(reversed(names))}}};
          assign axi_arvalid = s_valid, s_ready = axi_arready, axi_araddr = pointers[64*s_data+:64];
          assign m_valid = axi_rvalid, axi_rready = m_ready, m_data = axi_rdata;
        endmodule""")
    values = RNG.integers(0, 1 << 32, (15, 1), np.uint32)
    result = dfe.run(path, np.arange(15), buffers=dict(zip(names, values, strict=True)))
    assert result.data.tolist() == values.ravel().tolist()
