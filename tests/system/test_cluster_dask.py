"""Kernels over Dask arrays, on a real scheduler and workers."""

import hashlib
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import futures_of, get_task_stream, wait

import dfe
from dfe.cluster.dask import map_blocks
from dfe.library import twins
from tests.support.dask_cluster import DASK, LOOPBACK, Cluster, until

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
SAMPLES = np.random.default_rng(1).integers(-30_000, 30_000, 6000, np.int16)
BYTES = SAMPLES.view(np.uint8)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    for name, tags in {"both": [["a", "b"]], "apart": [["a"], ["b"]]}.items():
        (folder / name).write_text("".join(f'[[board]]\naddress = "emu"\ntags = {own}\n' for own in tags))
    with Cluster(folder) as cluster:
        cluster.add(both=folder / "both", apart=folder / "apart", none=None)
        yield cluster


def moving_sum(x):
    return np.convolve(x, np.ones(8, np.int32))[: len(x)]


def test_workers_advertise_their_boards_and_tags(cluster):
    resources = {name: worker["resources"] for name, worker in cluster.by_name().items()}
    assert resources["both"] == {"fpga": 1, "fpga:a": 1, "fpga:b": 1, "fpga:a:b": 1}
    assert resources["apart"] == {"fpga": 2, "fpga:a": 1, "fpga:b": 1}
    assert resources["none"] == {}


@pytest.mark.parametrize("chunks", [500, ((3, 2, 0, 1, 5000, 994),), -1])
def test_a_filter_gives_the_same_however_the_array_is_cut(cluster, chunks):
    smooth = map_blocks("fir", da.from_array(SAMPLES, chunks))
    assert (smooth.shape, smooth.dtype) == (SAMPLES.shape, np.int32)
    np.testing.assert_array_equal(smooth.compute(), moving_sum(SAMPLES), strict=True)


def test_each_block_gets_the_writes_to_its_registers(cluster):
    x, kernel = da.arange(100, chunks=40, dtype=np.uint32), EXAMPLES / "axil_gain.sv"
    assert map_blocks(kernel, x, registers=zip([0, 0], [9, 3], strict=True)).compute().tolist() == [
        *range(0, 300, 3)
    ]
    with pytest.raises(dfe.InputError, match="cannot return the registers"):
        map_blocks(kernel, x, read=[4])


def test_every_block_gets_a_whole_input_and_a_halo(cluster):
    w, x = np.arange(16, dtype=np.int8), BYTES[:160].view(np.int8).reshape(10, 16)
    kernel = Path(__file__).with_name("kernels") / "weigh.sv"
    y = map_blocks(kernel, dfe.Whole(w), da.from_array(x, 3), overlap=(1, 4), chunks=((3, 3, 3, 1), 1))
    assert np.array_equal(y.compute(), x.astype(int) @ w[:, None])


def test_blocks_may_read_a_buffer_and_not_change_it(cluster, tmp_path):
    x, counts = da.from_array(np.array([3, 1, 0, 2], np.uint16), 2), np.arange(4, dtype=np.uint32) * 10
    source = (EXAMPLES / "tally.sv").read_text().replace("{out_valid, out_data};", "{1'b0, out_data};")
    (reader := tmp_path / "look_up.sv").write_text(source)
    assert map_blocks(reader, x, buffers={"counts": counts}).compute().tolist() == [31, 11, 1, 21]
    with pytest.raises(dfe.RunError, match="changed buffer 'counts'"):
        map_blocks(EXAMPLES / "tally.sv", x, buffers={"counts": counts}).compute()


def test_a_block_with_a_bad_frame_warns_the_client(cluster, recwarn):
    kernel = Path(__file__).with_name("cores") / "bad_frame.v"
    assert map_blocks(kernel, da.from_array(np.array([2, 3], np.uint8))).compute().tolist() == [2, 3]
    until(lambda: any("m_axis_tuser was set" in str(one.message) for one in recwarn))
    with pytest.raises(dfe.InputError, match="give s_tdest one value"):
        map_blocks(kernel.with_name("tagged_stage.sv"), da.from_array(BYTES), sidebands={"s_tdest": [1, 2]})


@pytest.mark.parametrize(("tags", "allowed"), [((), {"both", "apart"}), (["b", "a"], {"both"})])
def test_blocks_run_only_where_one_board_has_all_of_their_tags(cluster, tags, allowed):
    x = da.arange(3000, chunks=100, dtype=np.int32)
    with get_task_stream() as stream:
        total = (map_blocks("scale", x + 1, scalars={"gain": 3}, tags=tags) - 3).sum().compute()
    assert total == 3 * sum(range(3000))
    ran = [task["worker"] for task in stream.data if task["key"][0].startswith("dfe-scale")]
    assert len(ran) == 30
    assert set(ran) <= {cluster.by_name()[name]["address"] for name in allowed}


def test_rows_stay_whole_and_overlap_too(cluster):
    image = BYTES.reshape(100, 120)
    edges = map_blocks("sobel", da.from_array(image, (30, 50)))
    np.testing.assert_array_equal(edges.compute(), twins.sobel(image), strict=True)


def test_two_inputs_are_cut_at_the_same_places(cluster):
    x = SAMPLES.astype(np.int32)
    total = map_blocks("add", da.from_array(x, 2000), da.from_array(x[::-1], 700))
    np.testing.assert_array_equal(total.compute(), x + x[::-1], strict=True)


def test_a_result_of_another_shape_needs_chunks(cluster):
    x, blocks = da.from_array(BYTES, 4000), np.split(BYTES, 3)
    with pytest.raises(dfe.RunError, match=r"shape \(1,\), and Dask expects \(4000,\)"):
        map_blocks("crc32", x).compute()
    for chunks in (1, np.nan):
        assert map_blocks("crc32", x, chunks=chunks).compute().tolist() == list(map(zlib.crc32, blocks))
    digests = map_blocks("sha256", x, chunks=(1, 32))
    assert digests[2].compute().tobytes() == hashlib.sha256(blocks[2]).digest()


def test_a_list_of_scalars_makes_the_blocks_of_a_kernel_without_input(cluster):
    with pytest.raises(dfe.InputError, match="all would give the same data"):
        map_blocks("montecarlo", count=20, scalars={"seed": [5, 5]})
    hits = map_blocks("montecarlo", count=20, scalars={"seed": [5, 6, 7]})
    assert hits.chunks == ((20, 20, 20),)
    assert np.array_equal(
        hits.compute(), np.concatenate([twins.montecarlo(count=20, seed=n) for n in (5, 6, 7)])
    )


def test_workers_need_none_of_the_kernels_files(cluster, tmp_path):
    source = Path(shutil.copy(EXAMPLES / "running_max.v", tmp_path))
    peaks = map_blocks(source, da.from_array(abs(SAMPLES), 3000))
    source.unlink()
    assert np.array_equal(peaks.compute(), np.maximum.accumulate(abs(SAMPLES).reshape(2, -1), axis=1).ravel())


def test_killing_a_worker_loses_nothing(cluster, tmp_path):
    """The blocks wait for a first worker with their tag, and then for a second."""
    lab = tmp_path / "lab.toml"
    lab.write_text('[[board]]\naddress = "emu"\ntags = "late"\n')
    x = np.tile(SAMPLES, 500)
    smooth = map_blocks("fir", da.from_array(x, 100_000), tags="late").persist()
    cluster.add(doomed=lab)
    until(lambda: any(future.done() for future in futures_of(smooth)))
    cluster.workers["doomed"].kill()
    until(lambda: "doomed" not in cluster.by_name())
    cluster.add(heir=lab)
    wait(smooth)
    assert np.array_equal(smooth.compute(), moving_sum(x))


@pytest.mark.parametrize(
    ("values", "gain", "dtype"),
    [([1, 2, 3, 4], 2, "uint32"), ([1, 2, 3, -4], 2, "int32"), ([1.0, 2.0, 3.0, 4.0], [2, -2], "int32")],
)
def test_every_block_has_the_dtype_of_one_run(cluster, values, gain, dtype):
    scaled = map_blocks("scale", da.from_array(np.array(values), chunks=2), scalars={"gain": gain})
    expected = np.array(values) * np.repeat(np.broadcast_to(gain, 2), 2)
    assert scaled.dtype == scaled.blocks[0].compute().dtype == dtype
    np.testing.assert_array_equal(scaled.compute(), expected.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        ([SAMPLES], {}, "must be Dask arrays"),
        ([], {}, "1 input stream"),
        ([da.ones(9, dtype=complex)], {}, "complex"),
        ([da.ones(9, dtype="i2")], {"chunk": 3}, "unknown option"),
        ([da.ones(9, dtype="i2")], {"wave": "a.fst"}, "Leave it out"),
        ([da.ones(9, dtype="i2")], {"stream": "y"}, "unknown output stream"),
        ([da.ones(9, dtype="i2")], {"overlap": -1}, "overlap must be"),
        ([da.ones(9, dtype="i2", chunks=4)], {"overlap": 6}, "needs an overlap of 7"),
        ([da.ones(9, dtype="i2", chunks=4)[da.arange(9, chunks=4) > 3]], {"overlap": 0}, "needs an overlap"),
        ([da.ones(9, dtype="i2")], {"chunks": [(1, 2)]}, "2 lengths for axis 0"),
        ([da.ones(9, dtype="i2")], {"tags": 3}, "tags must be"),
        ([da.ones(9, dtype="i2")[da.arange(9) > 3]], {}, "compute_chunk_sizes"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(inputs, options, words):
    with pytest.raises(dfe.InputError, match=words):
        map_blocks("fir", *inputs, **options)


def test_a_scheduler_without_workers_says_how_to_get_boards():
    with pytest.raises(dfe.InputError, match=r"--preload dfe\.cluster\.dask"):
        map_blocks("fir", da.from_array(SAMPLES)).compute(scheduler="threads")


def test_a_worker_with_a_wrong_lab_does_not_start(cluster):
    command = [
        DASK,
        "worker",
        cluster.address,
        *LOOPBACK,
        "--preload",
        "dfe.cluster.dask",
        "--boards",
        "no.toml",
    ]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 2
    assert "no.toml" in ended.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("extra", "module"), [("dask", "distributed"), ("mpi", "mpi4py"), ("spark", "pyspark")]
)
def test_a_missing_extra_is_named(extra, module):
    use = f"import dfe.cluster.{extra} as it" + "; it.map_partitions('fir', None)" * (extra == "spark")
    code = f"import sys, dfe\nsys.modules[{module!r}] = None\ntry: {use}\nexcept dfe.Error as e: print(e)"
    assert f"pip install 'opendfe[{extra}]'" in subprocess.check_output(
        [sys.executable, "-c", code], text=True
    )


def test_the_example_filters_its_signal():
    output = subprocess.check_output([sys.executable, EXAMPLES / "cluster/dask_filter.py"], text=True)
    assert output == f"peak {sum(range(92, 100))}\n"
