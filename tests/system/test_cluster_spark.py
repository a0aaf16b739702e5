"""The discovery scripts, and kernels on a real Spark cluster of two workers."""

import contextlib
import json
import os
import pickle
import re
import subprocess
import sys
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyspark
import pytest

import dfe
from dfe.cluster.spark import map_partitions, setup
from dfe.image import Image, find_target
from tests.support.dask_cluster import until
from tests.support.wires import QUICK, needs, virtual

EXAMPLES = Path(__file__).parents[2] / "examples"
ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
needs_java = needs("java", "default-jre-headless")


def lab_of(folder, *addresses):
    lab = folder / "lab.toml"
    lab.write_text("".join(f'[[board]]\naddress = "{address}"\n' for address in addresses))
    return lab


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """One worker gets an emulated board, and the other a board behind a serial port."""
    folder = tmp_path_factory.mktemp("spark")
    image = Image(find_target(QUICK), (pickle.loads(pickle.dumps(dfe.Kernel("scale"))),))
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        for name, value in (ENVIRONMENT | {"PYSPARK_PYTHON": sys.executable}).items():
            patch.setenv(name, value)
        # Only now, because its thread starts a process, which fails if the environment changes meanwhile.
        (board,) = stack.enter_context(virtual(image))
        settings = setup(lab_of(folder, "emu", board.address), folder, each=1)
        settings |= {"spark.ui.enabled": "false", "spark.scheduler.minRegisteredResourcesRatio": "1"}
        settings |= {"spark.cores.max": "4", "spark.task.maxFailures": "1"}
        settings |= {"spark.scheduler.maxRegisteredResourcesWaitingTime": "300s"}
        conf = pyspark.SparkConf().setAll(settings.items())
        with pyspark.SparkContext("local-cluster[2,2,1024]", "tests", conf=conf) as context:
            yield context
        # Java would stay for as long as this process.
        context._gateway.shutdown()
        context._gateway.proc.communicate()
        pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None


@needs_java
def test_both_boards_run_a_job_beside_an_ordinary_one_that_holds_none(spark):
    def with_board(value):
        resources = pyspark.TaskContext.get().resources()
        return value, resources["fpga"].addresses[0] if resources else None

    rows = np.random.default_rng(1).integers(-1000, 1000, (12, 500), np.int32)
    scaled = map_partitions("scale", spark.parallelize(rows, 6), scalars={"gain": 3}).map(with_board)
    ordinary = spark.range(100, numSlices=4).map(with_board)
    with ThreadPoolExecutor() as pool:
        scaled, ordinary = pool.map(pyspark.RDD.collect, [scaled, ordinary])
    np.testing.assert_array_equal(np.stack([row for row, _ in scaled]), 3 * rows, strict=True)
    assert {re.match(r"\d\|[a-z]+", board)[0] for _, board in scaled} == {"0|emu", "1|serial"}
    assert ordinary == [(number, None) for number in range(100)]


@needs_java
def test_partitions_of_numbers_pass_two_kernels_in_one_stage(spark):
    doubled = map_partitions("scale", spark.parallelize([-2, 0, 7], 4), scalars={"gain": 2})
    assert map_partitions("scale", doubled, scalars={"gain": 5}).collect() == [-20, 0, 70]


@needs_java
def test_mistakes_say_what_to_do(spark):
    with pytest.raises(dfe.InputError, match="takes an RDD"):
        map_partitions("scale", [1], scalars={"gain": 1})
    with pytest.raises(dfe.InputError, match="Did you mean 'gain'"):
        map_partitions("scale", spark.range(1), scalars={"gian": 1})
    with pytest.raises(Exception, match=r"InputError: scale has 1 input stream \(s_axis\) but was given 2"):
        map_partitions("scale", spark.parallelize([([1], [2])], 1), scalars={"gain": 1}).collect()


@needs_java
def test_the_example_prints_its_checksums():
    output = output_of(sys.executable, EXAMPLES / "cluster/spark_checksums.py")
    assert output.split() == [f"{zlib.crc32(word):08x}" for word in (b"one", b"two", b"three", b"four")]


def output_of_cluster(settings, *lines):
    """Of a program with a context of its own, `spark`, which has one worker."""
    head = [
        "import numpy as np, pyspark, dfe",
        "from dfe.cluster.spark import map_partitions",
        f"conf = pyspark.SparkConf().setAll({list(settings.items())}).set('spark.ui.enabled', 'false')",
        "with pyspark.SparkContext('local-cluster[1,1,1024]', 'tests', conf=conf) as spark:",
    ]
    program = "\n".join([*head, *(f"    {line}" for line in lines)])
    environment = os.environ | ENVIRONMENT | {"PYSPARK_PYTHON": sys.executable}
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)


@needs_java
def test_under_dynamic_allocation_executors_are_started_with_a_board(tmp_path):
    settings = setup(1, tmp_path) | {"spark.executor.cores": "1"}
    settings |= {f"spark.dynamicAllocation.{key}": "true" for key in ("enabled", "shuffleTracking.enabled")}
    line = "print(map_partitions('scale', spark.parallelize([1, 2], 1), scalars={'gain': 3}).collect())"
    assert output_of_cluster(settings, line) == "[3, 6]\n"


@needs_java
def test_records_may_have_a_whole_input_and_may_read_a_buffer_but_not_change_it(tmp_path):
    tally, weigh = EXAMPLES / "tally.sv", Path(__file__).with_name("kernels") / "weigh.sv"
    source = tally.read_text().replace("{out_valid, out_data};", "{1'b0, out_data};")
    (reader := tmp_path / "look_up.sv").write_text(source)
    output = output_of_cluster(
        setup(1, tmp_path) | {"spark.task.maxFailures": "1"},
        "w, x = np.arange(16, dtype=np.int8), np.arange(64, dtype=np.int8).reshape(2, 2, 16)",
        "records = spark.parallelize([(dfe.Whole(w), rows) for rows in x], 1)",
        f"print([y.ravel().tolist() for y in map_partitions('{weigh}', records).collect()])",
        "indices, buffers = spark.parallelize([3, 1, 0, 2], 2), {'counts': np.uint32([0, 10, 20, 30])}",
        f"print(map_partitions('{reader}', indices, buffers=buffers).collect())",
        f"try: map_partitions('{tally}', indices, buffers=buffers).collect()",
        "except Exception as error: print(error)",
    )
    weighed, looked_up, error = output.split("\n", 2)
    assert json.loads(weighed) == (np.arange(64).reshape(2, 2, 16) @ np.arange(16)).tolist()
    assert json.loads(looked_up) == [31, 11, 1, 21]
    assert "changed buffer 'counts'" in error


def test_a_board_is_claimed_until_its_owner_ends(tmp_path):
    output_of(sys.executable, "-m", "dfe.cluster.spark", "setup", "3", tmp_path / "a b", "--each", "2")
    script = tmp_path / "a b/spark-discover"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", '"$0"; read -r _', script], **pipes) as owner:
        assert json.loads(owner.stdout.readline()) == {
            "name": "fpga",
            "addresses": ["0|emu|emu", "1|emu|emu"],
        }
        refused = subprocess.run([script], capture_output=True, text=True)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert "1 are free" in refused.stderr
    until(lambda: subprocess.run(["sh", "-c", '"$0"; exit', script], capture_output=True).returncode == 0)


def test_yarn_reads_every_board_that_is_plugged_in(tmp_path):
    """YARN matches each piece between commas whole, and the last character of a name against `[0-31]`."""
    ends = os.openpty()
    try:
        ports = [f"serial://{path}?target=icebreaker" for path in (os.ttyname(ends[1]), tmp_path / "gone")]
        setup(lab_of(tmp_path, *ports, *["emu"] * 9), tmp_path)
        pieces = output_of(tmp_path / "yarn-discover").split(",")
        assert output_of(tmp_path / "aocl", "diagnose") == "DIAGNOSTIC_PASSED\n"
        device = os.fstat(ends[1]).st_rdev
    finally:
        for end in ends:
            os.close(end)
    names, majors, minors = zip(
        *(re.fullmatch(r"(\w+[0-3])/(\d+):(\d+)", p).groups() for p in pieces), strict=True
    )
    assert len(set(names)) == len(set(minors)) == 10
    assert (set(majors), minors[0]) == ({str(os.major(device))}, str(os.minor(device)))


def test_yarns_settings_are_ones_that_hadoop_knows(tmp_path):
    (jar,) = Path(pyspark.__file__).parent.glob("jars/hadoop-client-api-*.jar")
    with zipfile.ZipFile(jar) as hadoop:
        known = {name.text for name in ElementTree.fromstring(hadoop.read("yarn-default.xml")).iter("name")}
    setup(1, tmp_path / "a&b")
    names = [
        name.text for file in tmp_path.glob("a&b/*.xml") for name in ElementTree.parse(file).iter("name")
    ]
    assert len(names) == 4
    assert set(names) <= known


@pytest.mark.parametrize(
    ("boards", "each", "words"),
    [(0, None, "number of boards"), (2, 3, "each must"), ("no.toml", 1, "no.toml")],
)
def test_setup_refuses_boards_that_are_not_there(tmp_path, boards, each, words):
    with pytest.raises(dfe.InputError, match=words):
        setup(boards, tmp_path, each=each)
