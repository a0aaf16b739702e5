"""A job of a batch system: job.py [GATE]. It reports what its boards gave, and waits until GATE exists."""

import json
import os
import sys
import time
from pathlib import Path

import dfe

# No call names a board.
result = dfe.run("scale", [1, -2, 3], scalars={"gain": 5})
with dfe.Manager() as manager:
    pool = [spec.address for spec in manager._specs]
with dfe.Board() as board:
    first = board._connection.name
report = {
    "data": result.data.tolist(),
    "first": first,
    "pool": pool,
    "node": os.environ.get("SLURMD_NODENAME"),
}
print(json.dumps(report), flush=True)
while sys.argv[1:] and not Path(sys.argv[1]).exists():
    time.sleep(0.1)
