"""Streams from board to board, and partitions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfe
from dfe.library import twins
from dfe.protocol.registers import PLACE
from tests.system.conftest import KERNELS

X = np.arange(8, dtype=np.int32)


@pytest.fixture(scope="module")
def ring():
    with dfe.Ring("emu", size=4) as ring:
        yield ring


def host_bytes(ring):
    return np.array([member.connection.link_bytes for member in ring._chain.members])


def test_a_pipeline_takes_a_word_a_cycle_and_spares_the_host(ring, rng):
    x, before = rng.integers(-99, 99, 100_000, np.int32), host_bytes(ring)
    result = ring.pipeline(
        ["scale", ("scale", {"scalars": {"gain": 5}}), "loopback", "scale"], x, scalars={"gain": 2}
    )
    np.testing.assert_array_equal(result.data, 20 * x, strict=True)
    assert 0.95 <= len(x) / result.cycles < 1
    assert ((host_bytes(ring) - before) // x.nbytes).tolist() == [1, 0, 0, 1]
    assert [stage.streams["m_axis"].beats for stage in result.stages.values()] == [len(x)] * 4


@pytest.mark.parametrize(("bits", "latency"), [(32, 1), (8, 64), (1, 4096)])
def test_a_link_has_its_width_and_latency(bits, latency):
    with dfe.Ring(["emu"] * 2, link_bits=bits, link_latency=latency) as ring:
        short, long = (ring.pipeline(["loopback"] * 2, np.arange(n), idle=50).cycles for n in (1, 2561))
    assert latency < short < latency + 40 + 2 * 32 // bits
    assert (long - short) / 2560 == pytest.approx(32 / bits, rel=0.11)


def test_frames_dtypes_and_emptiness_pass_along(ring, rng):
    rows = rng.normal(size=(7, 30)).astype(np.float32)
    for x in (rows, rows[0], rows[0, :0], -X):
        result = ring.pipeline(["loopback"] * 3, x, stall=0.4, formats=x.dtype)
        np.testing.assert_array_equal(result.data, x, strict=True)
        assert {stage.ended for stage in result.stages.values()} == {"frames"}
    assert ring.pipeline(["loopback"] * 2, b"ragged!").data.tobytes() == b"ragged!"
    assert ring.pipeline(["loopback"] * 2, X, count=3, dtype="u4").data.tolist() == [0, 1, 2]


def test_a_source_without_input_and_a_narrow_stream(ring):
    darts = ring.stage(3, "montecarlo", count=20, scalars={"seed": 4})
    np.testing.assert_array_equal(
        ring.run(ring.stage(2, "loopback", darts)).data, twins.montecarlo(count=20, seed=4)
    )
    assert (
        ring.pipeline(["montecarlo", "loopback"], count=4).data.tolist() == twins.montecarlo(count=4).tolist()
    )
    bytewise = ("loopback", {"parameters": {"WIDTH": 8}})
    assert ring.pipeline([bytewise, "histogram"], np.uint8([5, 5, 9])).data[[5, 9]].tolist() == [2, 1]


def test_streams_fork_join_and_pass_boards_in_both_directions(ring, rng):
    x, y = rng.integers(-99, 99, (2, 5000), np.int32)
    fork = ring.stage(3, KERNELS / "fork.sv", x, stall=0.2)
    tripled = ring.stage(0, "scale", fork["negated"], scalars={"gain": 3}, stall=0.2)
    total = ring.stage(2, "add", tripled, ring.stage(3, "loopback", y))
    for _ in range(2):
        result = ring.run(ring.stage(2, "loopback", total), total)
        np.testing.assert_array_equal(result.data, y - 3 * x, strict=True)
        assert list(result[fork].outputs) == ["same"]
        np.testing.assert_array_equal(result[fork].data, x, strict=True)


def test_results_go_to_files_and_each_board_has_its_waveform(ring, tmp_path):
    ring.pipeline(["loopback"] * 2, X, output=tmp_path / "y.npy", wave=tmp_path / "run.vcd")
    assert np.load(tmp_path / "y.npy").tolist() == X.tolist()
    assert all("s_axis_tdata" in (tmp_path / f"run.{rank}.vcd").read_text() for rank in range(2))


def test_a_partition_is_deaf_to_its_neighbours_traffic_faults_and_reloads(ring, unruly, rng):
    left, right = ring.split([2, 2])
    x = rng.integers(14, 99, (2, 4000), np.int32)
    with dfe.Ring("emu", size=2) as alone:
        expected = alone.allreduce(x, stall=0.3).cycles

    def disturb():
        for _ in range(3):
            right.alltoall(x)
            with pytest.raises(dfe.RunError, match="board 2 stopped"):
                right.pipeline([unruly, "loopback"], [13], scalars={"fault": 3})

    with ThreadPoolExecutor(1) as pool:
        noise = pool.submit(disturb)
        while True:
            result = left.allreduce(x, stall=0.3)
            assert (result.cycles, result.data[1].tolist()) == (expected, x.sum(axis=0).tolist())
            if noise.done():
                break
        noise.result()
    assert right.allreduce(x, stall=0.3).cycles == expected
    assert ring.allgather([[0], [1], [2], [3]]).data[3].tolist() == [0, 1, 2, 3]


def test_edges_are_closed_between_runs(ring):
    ring.pipeline(["scale", "scale", "loopback", "scale"], X, scalars={"gain": 1})
    places = [member.connection.driver.place_word for member in ring._chain.members]
    assert [place & PLACE.mask("west", "east") for place in places] == [0] * 4


def test_closing_a_partition_leaves_the_ring_and_closing_the_ring_ends_all():
    with dfe.Ring("emu", size=3) as ring:
        left, right = ring.split([1, 2])
        left.close()
        assert right.bcast(X).data[1].tolist() == X.tolist()
    for closed in (ring, left, right):
        with pytest.raises(dfe.InputError, match="closed"):
            closed.barrier()


def twice(ring):
    source = ring.stage(0, "loopback", X)
    return ring.run(ring.stage(1, "add", source, source), *(ring.stage(0, "loopback", X) for _ in range(3)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: dfe.Ring("emu"), "size=4"),
        (lambda r: dfe.Ring(4), "size=4"),
        (lambda r: dfe.Ring("emu", size=17), "from 1 to 16"),
        (lambda r: dfe.Ring([]), "from 1 to 16"),
        (lambda r: dfe.Ring(["emu"], size=2), "Leave out size"),
        (lambda r: dfe.Ring("emu", 2, link_bits=12), "link_bits"),
        (lambda r: dfe.Ring("emu", 2, link_latency=0), "link_latency"),
        (lambda r: dfe.Ring("emu", 2, collective="double"), "collective must"),
        (lambda r: r.split([2, 1]), "add up to 3"),
        (lambda r: r.split([4, 0]), "from 1 to 4"),
        (lambda r: r.split(2), "list of sizes"),
        (lambda r: r.pipeline("fir", X), "list of kernels"),
        (lambda r: r.pipeline(["loopback"] * 5, X), "5 do not fit on 4"),
        (lambda r: r.pipeline(["loopback", "crc32"], X), "crc32 has 8 bits, and cannot read .* that has 32"),
        (lambda r: r.pipeline(["loopback", "add"], X), "add has 2 input streams"),
        (lambda r: r.pipeline(["scale"], X, scalars={"gian": 1}), "Did you mean 'gain'"),
        (lambda r: r.pipeline(["fir"], X, parameters={"TAPS": 4}), "belongs to one kernel"),
        (lambda r: r.stage(4, "loopback", X), "rank must be from 0 to 3"),
        (lambda r: r.stage(0, "loopback", X)["out"], "unknown output stream"),
        (lambda r: r.stage(0, "montecarlo"), "count"),
        (lambda r: r.run(), "one or more stages"),
        (lambda r: r.run("loopback"), "expected a stage"),
        (lambda r: r.run(*(r.stage(1, "loopback", X) for _ in range(5))), "rank 1 has 5 kernels"),
        (lambda r: r.split([2, 2])[0].stage(0, "loopback", r.stage(3, "loopback", X)), "another ring"),
        (lambda r: dfe.RingResult([], 0)[0], "Arrays are in .data"),
        (twice, "rank 0 has 5 kernels, with one for each output that has several readers"),
    ],
)
def test_bad_input_is_refused_with_its_cause(ring, call, message):
    before = host_bytes(ring)
    with pytest.raises(dfe.InputError, match=message):
        call(ring)
    assert (host_bytes(ring) == before).all()


def test_formats_pass_along_a_pipeline_unless_a_reader_would_misread_them():
    passing, fir = (
        dfe.Kernel("loopback", parameters={"WIDTH": 16}),
        dfe.Kernel("fir", parameters={"COEFFS": [2]}),
    )
    with dfe.Ring("emu", size=2) as ring:
        with pytest.warns(dfe.RunWarning, match="q17.15"):
            assert ring.pipeline([passing, fir], [0.75], formats="q1.15").data.tolist() == [1.5]
        with pytest.raises(dfe.InputError, match="would misread"):
            ring.stage(1, fir, ring.stage(0, passing, [200], formats="uq8.8"))
