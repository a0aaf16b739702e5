"""The discovery scripts, and kernels on a real Spark cluster of two workers."""

import contextlib
import json
import os
import pickle
import re
import subprocess
import sys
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
from tests.support.daemons import Served
from tests.support.dask_cluster import until
from tests.support.wires import QUICK, needs, virtual

pytestmark = pytest.mark.slow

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
def test_under_dynamic_allocation_an_executor_that_stays_does_not_keep_the_board_from_a_kernel(tmp_path):
    settings = setup(1, tmp_path) | {"spark.executor.cores": "1", "spark.dynamicAllocation.minExecutors": "1"}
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


def test_a_container_gets_boards_that_no_other_has(tmp_path):
    setup(lab_of(tmp_path, "emu", "emu:icebreaker", "emu:ulx3s-25f"), tmp_path)
    command = ["sh", "-c", 'echo "$DFE_BOARDS"; read -r _; exit 3']
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([tmp_path / "yarn-run", "2", *command], **pipes) as first:
        assert first.stdout.readline() == "emu emu:icebreaker\n"
        assert output_of(tmp_path / "yarn-run", "1", "printenv", "DFE_BOARDS") == "emu:ulx3s-25f\n"
    assert first.returncode == 3
    assert len(output_of(tmp_path / "yarn-run", "3", "printenv", "DFE_BOARDS").split()) == 3


def test_a_container_leases_its_boards_from_a_daemon(tmp_path):
    with Served(tmp_path, "--boards", 4) as daemon:
        setup(daemon.url, tmp_path)
        addresses = output_of(tmp_path / "yarn-run", "2", "printenv", "DFE_BOARDS").split()
        assert [address.startswith("dfe://") for address in set(addresses)] == [True, True]


def test_a_container_whose_command_is_missing_says_so(tmp_path):
    setup(1, tmp_path)
    done = subprocess.run([tmp_path / "yarn-run", "1", "./absent"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "dfe: cannot run ./absent: No such file or directory\n")


def test_yarn_is_told_of_the_boards_and_of_the_tags_that_they_share(tmp_path):
    lab = lab_of(tmp_path, "serial:///no$port?baud=9600&target=icebreaker", "emu")
    lab.write_text(lab.read_text().replace("address", 'tags = ["big", "a,b"]\naddress'))
    setup(lab, tmp_path)
    found = {name.text: value.text for name, value in ElementTree.parse(tmp_path / "yarn-site.xml").getroot()}
    assert {name.removeprefix("yarn.nodemanager."): value for name, value in found.items()} == {
        "resource-type.yarn.io/fpga": "2",
        "admin-env.DFE_RESERVED_BOARDS": "serial:///no%24port?baud=9600&target=icebreaker",
        "node-attributes.provider": "config",
        "node-attributes.provider.configured-node-attributes": "fpga-a_2cb,STRING,true:fpga-big,STRING,true",
    }


@pytest.mark.parametrize(
    ("boards", "each", "words"),
    [(0, None, "number of boards"), (2, 3, "each must"), ("no.toml", 1, "no.toml")],
)
def test_setup_refuses_boards_that_are_not_there(tmp_path, boards, each, words):
    with pytest.raises(dfe.InputError, match=words):
        setup(boards, tmp_path, each=each)
