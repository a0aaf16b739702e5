"""`make bench`, or `make bench ONLY="speed edit"`. Prints each figure beside its target."""

import os
import platform
import sys

from tests.bench import (
    applications,
    boards,
    cluster,
    collectives,
    daemon,
    decisions,
    edit,
    ethernet,
    exactness,
    fidelity,
    goals,
    graphs,
    kernels,
    lab,
    link,
    memory,
    netlist,
    pcie,
    policies,
    prediction,
    prices,
    scaling,
    seismic,
    shortcuts,
    size,
    soak,
    speed,
    workflows,
)

MODULES = (link, size, kernels, shortcuts, speed, scaling, edit)
MODULES += (policies, workflows, goals, fidelity, decisions, daemon)
MODULES += (collectives, applications, prices, boards, netlist, exactness, ethernet, pcie)
MODULES += (memory, cluster, prediction, graphs, seismic, soak, lab)
GROUPS = {module.__name__.rpartition(".")[2]: module for module in MODULES}

print(
    f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Nothing is from silicon."
)
missed = 0
for name in sys.argv[1:] or GROUPS:
    print(f"\n{name}: {GROUPS[name].__doc__.splitlines()[0]}")
    for figure in GROUPS[name].measure():
        print(f"  {figure}", flush=True)
        missed += not figure.is_met
sys.exit(bool(missed))
