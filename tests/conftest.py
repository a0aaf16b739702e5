import os
import signal
import sys
import tempfile

# A shell starts background commands with Ctrl-C ignored, and the tests of interrupts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may find the user's own daemon, or leave one to be found.
_CONFIG = tempfile.TemporaryDirectory(prefix="dfe-tests-")
os.environ["XDG_CONFIG_HOME"] = _CONFIG.name
for _name in ("DFE_SERVER", "DFE_TOKEN", "DFE_BOARDS"):
    if "--board" not in " ".join(sys.argv):
        os.environ.pop(_name, None)


def pytest_addoption(parser):
    parser.addoption("--board", metavar="ADDRESS", help="Run just the conformance suite, on this board.")
    parser.addoption("--target", metavar="NAME", help="The kind of that board.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--board"):
        items[:] = [item for item in items if item.path.name == "test_conformance.py"]
