"""The one table of options, and all that follows from it."""

import os
import shutil
import subprocess
import sys

import pytest

import dfe
from dfe.resources import HDL
from dfe.runtime.options import RunOptions

ROW = 'retries: Annotated[int, OptionSpec("Tries.", kinds.WHOLE, check=partial(whole, low=0, high=9))]'
PROGRAM = """
from pathlib import Path
import numpy as np, dfe
from dfe.cli import remote, run
from dfe.manager.jobfile import read_jobs
from dfe.manager.pool import board_specs
from dfe.service.wire.job_parcels import run_fields
from dfe.service.wire.messages import JobSpec, TaskSpec

for command in (run.run, remote.submit):
    assert command.make_context("dfe", ["loopback", "--retries", "3"]).params["retries"] == 3
assert "retries: Tries." in dfe.run.__doc__
np.save("x.npy", np.arange(3))
Path("jobs.toml").write_text('[[job]]\\nkernel = "loopback"\\ninput = "x.npy"\\nretries = 3e0')
request = read_jobs(Path("jobs.toml"), board_specs(1))[0].work.request
assert request.options == {"retries": 3}
for model in (JobSpec, TaskSpec):
    assert model(kernel="loopback", **run_fields(model, request)).retries == 3
    assert model.model_json_schema()["properties"]["retries"]["description"] == "Tries."
try:
    dfe.run("loopback", [1], retries=10)
except dfe.InputError as error:
    print(error)
"""


def test_one_new_row_gives_a_keyword_a_flag_a_key_and_an_http_field(tmp_path):
    shutil.copytree(HDL.with_name("host"), tmp_path / "host")
    (tmp_path / "hdl").symlink_to(HDL)
    table = tmp_path / "host/dfe/runtime/options.py"
    table.write_text(
        table.read_text().replace("    scalars: Annotated[", f"    {ROW}\n    scalars: Annotated[", 1)
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "host"), *sys.path])}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=env, text=True)
    assert printed == "retries must be from 0 to 9, not 10\n"


@pytest.mark.parametrize("function", [dfe.run, dfe.Board.run, dfe.Ring.stage])
def test_help_describes_every_keyword(function):
    assert all(f"\n    {name}: " in function.__doc__ for name in RunOptions.__annotations__)


def test_every_public_name_can_be_imported():
    assert {"Client", "Goal", "StreamStats", "BoardView", "JobView", "Replay"} <= set(dfe.__all__)
    for name in set(dfe.__all__) - {"__version__"}:
        assert getattr(dfe, name).__name__ == name
