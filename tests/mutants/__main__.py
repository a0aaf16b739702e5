"""`python -m tests.mutants [NAME...]` plants each fault in a copy of the tree, where a test must fail."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from dfe.errors import unknown_name
from tests.mutants.faults import FAULTS, ROOT

HANG_S = 120
"""For each test."""
TESTS_FAILED = 1
"""pytest's status. Any other failure is of the run itself, such as a test that is not there."""


def run_tests(tree, tests):
    """pytest's status and output."""
    packages = os.pathsep.join(str(tree / folder) for folder in ("host", "emu", ""))
    environment = {**os.environ, "PYTHONPATH": packages, "DFE_NO_SHORTCUTS": "1"}
    command = [sys.executable, "-m", "pytest", "-xq", "-rfEs", f"--timeout={HANG_S}", *tests]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            command, cwd=tree, env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            process.wait()
        finally:
            # A fault can leave a simulator spinning.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        return process.returncode, log.read()


def rewrite(path, text):
    path.write_text(text)
    # Python tells stale bytecode by size and second, which a fault need not change.
    shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)


def catcher(tree, fault):
    """The test that fails with the fault planted, if one does."""
    path = tree / fault.file
    source = path.read_text()
    rewrite(path, fault.planted_in(source))
    status, output = run_tests(tree, fault.tests)
    rewrite(path, source)
    if status == 0:
        return None
    # A source that does not compile fails every test, and proves nothing.
    if status != TESTS_FAILED or re.search(r"%Error|%Warning|SyntaxError|IndentationError", output):
        sys.exit(f"{output}\nThe tests could not run with the fault in {fault.file}")
    return re.findall(r"^(?:FAILED|ERROR) (tests/\S+)", output, re.MULTILINE)[-1]


def main(names):
    for name in names:
        if name not in FAULTS:
            sys.exit(unknown_name("fault", name, FAULTS))
    with tempfile.TemporaryDirectory(prefix="dfe-mutants-") as folder:
        tree = Path(folder) / "tree"
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
        status, output = run_tests(tree, sorted({test for name in names for test in FAULTS[name].tests}))
        if status or "SKIPPED" in output:
            sys.exit(f"{output}\nThese tests must all pass before any fault is planted")
        survivors = 0
        for name in names:
            test = catcher(tree, FAULTS[name])
            survivors += not test
            print(f"{name:40} {test or 'SURVIVED'}", flush=True)
    print(f"{len(names) - survivors} of {len(names)} faults caught")
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(FAULTS)))
