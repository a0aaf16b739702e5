"""`mpiexec python mpi_peer.py CALLS RESULTS` makes pickled calls with a real MPI."""

import pickle
import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI

OPS = {"sum": MPI.SUM, "min": MPI.MIN, "max": MPI.MAX, "and": MPI.BAND, "or": MPI.BOR, "xor": MPI.BXOR}
world = MPI.COMM_WORLD


def received(name, buffers, op, root, dest, counts):
    rank, size, op = world.rank, world.size, OPS[op]
    mine = buffers[rank].copy()
    lengths = {
        "scatter": len(mine) // size,
        "reduce_scatter": len(mine) // size,
        "allgather": len(mine) * size,
    }
    lengths |= {"gather": len(mine) * size * (rank == root), "reduce": len(mine) * (rank == root)}
    lengths |= {"send": len(mine) * (rank == dest), "alltoallv": counts[:, rank].sum()}
    out = mine if name == "bcast" else np.empty(lengths.get(name, len(mine)), mine.dtype)
    to, source = dest if rank == root else MPI.PROC_NULL, root if rank == dest else MPI.PROC_NULL
    {
        "send": lambda: world.Sendrecv(mine, to, recvbuf=out, source=source),
        "bcast": lambda: world.Bcast(out, root),
        "scatter": lambda: world.Scatter(mine, out, root),
        "gather": lambda: world.Gather(mine, out, root),
        "allgather": lambda: world.Allgather(mine, out),
        "alltoall": lambda: world.Alltoall(mine, out),
        "alltoallv": lambda: world.Alltoallv([mine, counts[rank].tolist()], [out, counts[:, rank].tolist()]),
        "reduce": lambda: world.Reduce(mine, out, op, root),
        "allreduce": lambda: world.Allreduce(mine, out, op),
        "reduce_scatter": lambda: world.Reduce_scatter_block(mine, out, op),
        "scan": lambda: world.Scan(mine, out, op),
    }[name]()
    return out


if __name__ == "__main__":
    calls, results = map(Path, sys.argv[1:])
    by_rank = world.gather([received(*call) for call in pickle.loads(calls.read_bytes())])
    if by_rank:
        results.write_bytes(pickle.dumps(list(zip(*by_rank, strict=True))))
