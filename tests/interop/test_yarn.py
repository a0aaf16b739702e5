"""Two serial boards as a resource of a real YARN, for plain containers and for Spark."""

import json
import sys
from pathlib import Path

import pyspark
import pytest

from tests.interop.namespace import needs_root
from tests.interop.yarn_cluster import HERE, QUICK_JAVA, Application, YarnCluster
from tests.support.daemons import until
from tests.support.wires import needs

pytestmark = [needs_root, needs("javac", "default-jdk-headless"), needs("mvn", "maven")]


@pytest.fixture(scope="module")
def yarn(tmp_path_factory, serial_boards):
    folder = tmp_path_factory.mktemp("yarn")
    tags = (["ice40", "big"], ["ice40"])
    tables = (f'[[board]]\naddress = "{a}"\ntags = {t}\n' for a, t in zip(serial_boards, tags, strict=False))
    (folder / "lab.toml").write_text("".join(tables))
    with YarnCluster(folder, "lab.toml") as cluster:
        cluster.start_servers()
        yield cluster


@pytest.fixture(scope="module")
def application(yarn):
    return Application(yarn, "fpga")


@pytest.fixture(scope="module")
def ordinary(yarn):
    return Application(yarn, "default")


def job(yarn, boards, *gate):
    return [yarn.folder / "dfe/yarn-run", boards, sys.executable, HERE / "job.py", *gate]


def boards_of(application, number):
    until(lambda: application.output(number).endswith("\n"))
    report = json.loads(application.output(number))
    assert report["data"] == [5, -10, 15]
    return [address.partition("?")[0] for address in report["pool"]]


def test_containers_get_a_board_each_beside_an_ordinary_job_and_a_third_waits(
    yarn, application, ordinary, serial_boards
):
    gate = yarn.folder / "gate"
    for number in (1, 2):
        application.start(number, 1, job(yarn, 1, gate))
        application.wait_for(f"started {number}")
    held = [boards_of(application, number) for number in (1, 2)]
    assert sorted(held) == sorted([address.partition("?")[0]] for address in serial_boards[:2])

    application.start(3, 1, job(yarn, 1))
    application.heartbeats(2)
    ordinary.start(4, 0, ["echo", "ordinary"])
    assert (ordinary.status(4), ordinary.output(4)) == (0, "ordinary\n")
    application.heartbeats(5)
    assert "started 3" not in application.events

    application.stop(2)
    assert application.status(3) == 0
    assert boards_of(application, 3) == held[1]
    gate.touch()
    assert application.status(1) == 0


def test_a_container_cannot_open_a_board_that_it_did_not_take(application, serial_boards):
    program = "import dfe, sys; dfe.Board(sys.argv[1]).load(sys.argv[2])"
    application.start(5, 0, [sys.executable, "-c", program, serial_boards[0], "scale"])
    assert application.status(5) == 1
    assert "is handed out by the batch system" in application.output(5)


def test_a_tag_that_all_of_a_nodes_boards_have_is_its_attribute(yarn, application, ordinary):
    ordinary.start(6, 0, ["true"], attribute="nm.yarn.io/fpga-big")
    application.start(7, 2, job(yarn, 2), attribute="nm.yarn.io/fpga-ice40")
    assert application.status(7) == 0
    assert len(boards_of(application, 7)) == 2
    ordinary.heartbeats(5)
    assert "started 6" not in ordinary.events


DYNAMIC = {
    "dynamicAllocation.enabled": "true",
    "dynamicAllocation.shuffleTracking.enabled": "true",
    "dynamicAllocation.minExecutors": "1",
    "dynamicAllocation.maxExecutors": "1",
}


@pytest.mark.parametrize(
    ("more", "is_assigned"),
    [
        pytest.param({"executor.instances": "1"}, True, id="fixed"),
        pytest.param(DYNAMIC, False, id="dynamic"),
        pytest.param(DYNAMIC | {"executor.resource.fpga.amount": "0"}, True, id="dynamic, boards on demand"),
    ],
)
def test_spark_runs_a_kernel_after_a_shuffle_beside_an_ordinary_job(yarn, more, is_assigned):
    spark = Path(pyspark.__file__).parent
    own = {
        "yarn.queue": "fpga",
        "ui.enabled": "false",
        "task.maxFailures": "1",
        "python.authenticate.socketTimeout": "120s",
        "executor.cores": "2",
        "executor.memory": "512m",
        "yarn.jars": f"local:{spark}/jars/*",
        "yarn.stagingDir": (yarn.folder / "staging").as_uri(),
        "yarn.scheduler.heartbeat.interval-ms": "200",
        "yarn.report.interval": "200ms",
        **{f"{role}.extraJavaOptions": " ".join(QUICK_JAVA) for role in ("driver", "executor", "yarn.am")},
    }
    lines = (yarn.folder / "dfe/spark-defaults.conf").read_text().splitlines()
    settings = dict(line.split(" ", 1) for line in lines) | {f"spark.{k}": v for k, v in (own | more).items()}
    command = [sys.executable, HERE / "spark_job.py", json.dumps(settings)]
    scaled, ordinary = json.loads(yarn.output(*command, environment={"PYSPARK_PYTHON": sys.executable}))
    assert sorted(value for value, _ in scaled) == [3 * sum(range(rest, 20, 4)) for rest in range(4)]
    assert ["serial:" in (board or "") for _, board in scaled] == [is_assigned] * 4
    assert ordinary == [[number, None] for number in range(4)]
