"""Virtual boards behind TAP devices, with Linux as their peer and its bridge as their switch."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dfe.checking import conformance
from dfe_emu import toolchain
from tests.support.wires import needs

pytestmark = pytest.mark.slow

UNSHARE = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]


@needs("ip", "iproute2")
@needs("ping", "iputils-ping")
def test_linux_pings_a_board_runs_the_suite_on_it_and_bridges_four_for_an_allreduce():
    trial = subprocess.run(
        [*UNSHARE, "ip", "tuntap", "add", "dfe0", "mode", "tap"], capture_output=True, text=True
    )
    if trial.returncode and not os.environ.get("CI"):
        pytest.skip(f"needs a TAP device in a network namespace: {trial.stderr.strip()}")
    # The namespace has no way out, so the toolchain is fetched first.
    toolchain.find()
    command = [*UNSHARE, sys.executable, "-m", "tests.system.in_namespace"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=500, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert len(found["pings"]) == 3
    for ping in found["pings"]:
        # It goes on sending until three have come back, so a slow board gets more.
        assert int(re.search(r"(\d+) received", ping)[1]) >= 3
        assert not re.search("wrong data|BAD|DUP", ping)
    assert "lladdr 02:df:0a:01:00:02" in found["neighbour"]
    assert found["trials"] == [trial.__name__ for trial in conformance.ALL]
    assert found["sums"] == [True] * 4
    assert "not on its subnet. Run `sudo ip address add 10.1.0.1/24 dev" in found["no route"]
    assert "not on its subnet. Run `sudo ip address add 10.2.0.1/24 dev" in found["routed"]
    assert "`sudo ip link set INTERFACE mtu 1500`" in found["narrow"]
    assert "does not answer: try `ping 10.1.0.99`" in found["nobody"]
