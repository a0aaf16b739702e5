"""Seconds for the whole `dfe run` command, on a copy of `fir`."""

import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import numpy as np

from dfe.resources import HDL
from tests.bench.figure import Figure, seconds


def measure():
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "x.npy"), np.arange(1000, dtype=np.int16))
        command = [Path(sysconfig.get_path("scripts"), "dfe"), "run", "fir.sv", "x.npy", "-o", "y.npy"]

        def run():
            return seconds(lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True))

        def save_and_run():
            text = (HDL / "kernels/dfe_fir.sv").read_text()
            edited = text.replace("endmodule", f"wire [63:0] saved_at = 64'd{time.time_ns()};\nendmodule")
            Path(folder, "fir.sv").write_text(edited)
            return run()

        save_and_run()
        yield Figure("After an edit", statistics.median(save_and_run() for _ in range(5)), most=6)
        yield Figure("Unchanged", statistics.median(run() for _ in range(11)), most=0.7)
