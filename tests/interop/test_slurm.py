"""Boards as a generic resource of a real Slurm: two nodes of serial boards, and one of emulated ones."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

import dfe
from dfe.traces.sacct import COMMAND
from tests.interop.namespace import needs_root
from tests.interop.slurm_cluster import SlurmCluster
from tests.support.daemons import until
from tests.support.wires import needs

pytestmark = [
    needs_root,
    *(needs(name, name) for name in ("slurmctld", "slurmd", "slurmdbd", "munge")),
    needs("srun", "slurm-client"),
    needs("mariadbd", "mariadb-server-core"),
]

JOB = [sys.executable, Path(__file__).with_name("job.py")]
PRINT = ["sh", "-c", 'echo "$DFE_BOARDS"']
HOLD = """echo "$DFE_BOARDS"; until [ -e "$0" ]; do sleep 0.1; done"""


def place(address):
    return address.partition("?")[0]


def places(line):
    return list(map(place, line.split()))


@pytest.fixture(scope="module")
def pools(serial_boards):
    return {"n1": list(map(place, serial_boards[:2])), "n2": list(map(place, serial_boards[2:]))}


@pytest.fixture(scope="module")
def slurm(tmp_path_factory, serial_boards):
    folder = tmp_path_factory.mktemp("slurm")
    for node, addresses, tag in (("n1", serial_boards[:2], "old"), ("n2", serial_boards[2:], "new")):
        tables = (f'[[board]]\naddress = "{address}"\ntags = ["{tag}"]\n' for address in addresses)
        (folder / f"{node}.toml").write_text("".join(tables))
    kinds = ("icebreaker", "ulx3s-25f", "icebreaker")
    (folder / "n3.toml").write_text("".join(f'[[board]]\naddress = "emu:{kind}"\n' for kind in kinds))
    with SlurmCluster(folder, {node: f"{node}.toml" for node in ("n1", "n2", "n3")}) as cluster:
        cluster.start_servers()
        # Only a job that names it gets the node with boards of two types.
        cluster.output("scontrol", "create", "PartitionName=mixed", "Nodes=n3")
        cluster.output("scontrol", "update", "PartitionName=all", "Nodes=n1,n2")
        yield cluster


def srun(slurm, name, *arguments):
    return slurm.start("srun", "--quiet", f"--job-name={name}", *arguments, stdout=subprocess.PIPE)


def report_of(job):
    report = json.loads(job.stdout.readline())
    assert report["data"] == [5, -10, 15]
    assert report["first"] == report["pool"][0]
    return report["node"], list(map(place, report["pool"]))


def test_concurrent_jobs_get_different_boards_and_one_waits_until_another_is_killed(slurm, pools):
    counts = {"pair": 2, "left": 1, "right": 1}
    jobs, held = {}, {}
    for name, count in counts.items():
        jobs[name] = srun(slurm, name, f"--gres=fpga:{count}", *JOB, "first-gate")
        until(lambda name=name: slurm.state(name)[:1] == ["RUNNING"])
    for name, count in counts.items():
        node, held[name] = report_of(jobs[name])
        assert len(held[name]) == count
        assert set(held[name]) <= set(pools[node])
    assert sorted(itertools.chain(*held.values())) == sorted(pools["n1"] + pools["n2"])

    late = srun(slurm, "late", "--gres=fpga:2", *JOB)
    until(lambda: slurm.state("late") == ["PENDING", "Resources"])
    assert slurm.output("srun", "echo", "ordinary") == "ordinary\n"
    assert slurm.state("late")[0] == "PENDING"
    slurm.output("scancel", "--signal=KILL", "--name=pair")
    assert report_of(late)[1] == held["pair"]
    (slurm.folder / "first-gate").touch()
    assert [job.wait() == 0 for job in (*jobs.values(), late)] == [False, True, True, True]


def test_a_job_that_is_killed_with_its_board_open_frees_it(slurm):
    program = "import dfe, time; b = dfe.Board(); b.load('scale'); print(b._connection.name); time.sleep(900)"
    holder = srun(slurm, "holder", "-w", "n1", "--gres=fpga:2", sys.executable, "-u", "-c", program)
    address = holder.stdout.readline().strip()
    slurm.output("scancel", "--signal=KILL", "--name=holder")
    assert report_of(srun(slurm, "heir", "-w", "n1", "--gres=fpga:1", *JOB)) == ("n1", [place(address)])


def test_a_job_cannot_use_a_board_that_it_was_not_given(slurm, serial_boards):
    inherited = {"DFE_BOARDS": serial_boards[0]}
    assert slurm.output("srun", "-w", "n1", *PRINT, environment=inherited) == "\n"
    program = "import dfe, sys; dfe.run('scale', [1], scalars={'gain': 1}, board=sys.argv[1])"
    for gres, address in (("none", serial_boards[0]), ("fpga:1", serial_boards[1])):
        command = ["srun", "-w", "n1", f"--gres={gres}", sys.executable, "-c", program, address]
        done = slurm.run(*command, environment=inherited)
        assert done.returncode
        assert f"{place(address)} is handed out by the batch system" in done.stderr


def test_the_tasks_of_a_job_on_two_nodes_get_the_boards_of_their_own(slurm, pools):
    lines = slurm.output("srun", "-N2", "-n4", "--ntasks-per-node=2", "--gres=fpga:2", *PRINT).splitlines()
    assert sorted(map(places, lines)) == sorted([pools["n1"], pools["n2"]] * 2)


def test_the_steps_of_a_job_divide_its_boards(slurm, pools):
    (slurm.folder / "hold").write_text(HOLD)
    step = 'srun --exact -n1 --gres=fpga:1 sh -c "$(cat hold)"'
    script = f"""
        echo "$DFE_BOARDS" >batch.out
        srun -n1 --gres=none sh -c 'echo "$DFE_BOARDS"' >none.out
        for name in a b; do {step} $name.gate >$name.out & done
        until [ -s a.out ] && [ -s b.out ]; do sleep 0.1; done
        touch b.gate
        {step} b.gate >c.out
        touch a.gate
        wait
    """
    slurm.output("sbatch", "--wait", "-w", "n2", "-n2", "--gres=fpga:2", "--wrap", script)
    got = {name: places((slurm.folder / f"{name}.out").read_text()) for name in ("batch", "none", *"abc")}
    assert (got["batch"], got["none"]) == (pools["n2"], [])
    assert sorted(got["a"] + got["b"]) == sorted(pools["n2"])
    assert got["c"] == got["b"]


def test_the_jobs_of_an_array_get_a_board_each(slurm, pools):
    (slurm.folder / "hold").write_text(HOLD)
    script = 'srun sh -c "$(cat hold)" array-gate'
    slurm.output("sbatch", "--array=0-3", "--output=array-%a", "--gres=fpga:1", "--wrap", script)
    files = [slurm.folder / f"array-{index}" for index in range(4)]
    until(lambda: all(file.exists() and file.read_text() for file in files))
    (slurm.folder / "array-gate").touch()
    assert sorted(places(file.read_text()) for file in files) == sorted(
        [one] for one in pools["n1"] + pools["n2"]
    )


def test_a_step_in_an_array_gets_only_what_it_asked_for(slurm):
    script = """srun --gres=fpga:1 sh -c 'echo "$DFE_BOARDS"'"""
    slurm.output("sbatch", "--wait", "--array=0-1", "--output=part-%a", "--gres=fpga:2", "--wrap", script)
    assert [len((slurm.folder / f"part-{index}").read_text().split()) for index in range(2)] == [1, 1]


def test_a_job_asks_by_tag_or_by_type(slurm, pools):
    assert places(slurm.output("srun", "--constraint=new", "--gres=fpga:2", *PRINT)) == pools["n2"]
    for kind, count in (("ulx3s-25f", 1), ("icebreaker", 2)):
        line = slurm.output("srun", "-p", "mixed", f"--gres=fpga:{kind}:{count}", *PRINT)
        assert line.split() == [f"emu:{kind}"] * count
    step = ["srun", "--gres=fpga:ulx3s-25f:1", *PRINT]
    assert (
        slurm.output("salloc", "-p", "mixed", "--gres=fpga:icebreaker:2,fpga:ulx3s-25f:1", *step)
        == "emu:ulx3s-25f\n"
    )


def test_the_boards_of_a_lease_reach_a_job(slurm):
    leased = {"DFE_BOARDS": "dfe://127.0.0.1:1/1/0"}
    assert slurm.output("srun", "-L", "dfe:1", *PRINT, environment=leased) == "dfe://127.0.0.1:1/1/0\n"


def test_the_output_of_sacct_is_replayed(slurm, tmp_path):
    def submit(*arguments):
        return slurm.output("sbatch", "--parsable", "--output=/dev/null", *arguments).strip()

    ran = {
        submit("--gres=fpga:2", "--time=5", "--wrap", "srun sleep 2"): 2,
        submit("-N2", "--gres=fpga:2", "--wrap", "sleep 2; false"): 4,
    }
    ordinary = submit("--wrap", "true")
    pending, dropped = (submit("--begin=now+1hour", "--gres=fpga:1", "--wrap", "true") for _ in range(2))
    slurm.output("scancel", dropped)
    chosen = f"--jobs={','.join([*ran, ordinary, pending, dropped])}"

    def column(name):
        return slurm.output("sacct", chosen, "-XnP", "-o", name).split("\n")[:-1]

    ends = ["COMPLETED", "FAILED", "COMPLETED", "PENDING", "CANCELLED by 0"]
    until(lambda: column("State") == ends)
    expected = dict(zip(ran, zip(map(int, column("ElapsedRaw")), ran.values(), strict=False), strict=True))
    forms = [
        COMMAND.split()[1:],
        ["--parsable", "--format=ALL"],
        ["--format=JobID,JobName,Submit,Elapsed,State,AllocTRES%60"],
        ["-X", "--delimiter=;", "-P", "--format=JobIDRaw,Submit,ElapsedRaw,TimelimitRaw,State,ReqTRES"],
    ]
    trace = tmp_path / "jobs.txt"
    for form in forms:
        for times in ("standard", "%s"):
            trace.write_text(slurm.output("sacct", chosen, *form, environment={"SLURM_TIME_FORMAT": times}))
            done = dfe.replay(trace, boards=4, policy="backfill")
            assert {one.job: (one.end - one.start, one.boards) for one in done.schedule} == expected
            assert (done.jobs, done.skipped) == (2, 3)
    for form, words in (([], "needs the columns Submit"), (COMMAND.split()[2:], "short to fit its column")):
        trace.write_text(slurm.output("sacct", chosen, *form))
        with pytest.raises(dfe.InputError, match=words):
            dfe.replay(trace, boards=4)
