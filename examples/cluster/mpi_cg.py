"""Solves Poisson's equation by conjugate gradients: `mpiexec -n 4 python -m mpi4py mpi_cg.py`.

`solve` is plain mpi4py, and runs on `MPI.COMM_WORLD` too.
"""

from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from dfe.cluster.mpi import Communicator


def laplacian(comm: Any, u: NDArray[np.float64]) -> NDArray[np.float64]:
    """The five-point stencil on this rank's rows of a grid whose boundary is zero."""
    above = comm.rank - 1 if comm.rank else MPI.PROC_NULL
    below = comm.rank + 1 if comm.rank < comm.size - 1 else MPI.PROC_NULL
    padded = np.pad(u, 1)
    comm.Sendrecv(padded[1], above, recvbuf=padded[-1], source=below)
    comm.Sendrecv(padded[-2], below, recvbuf=padded[0], source=above)
    return 4 * u - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]


def solve(comm: Any, b: NDArray[np.float64], tolerance: float = 1e-10) -> tuple[NDArray[np.float64], int]:
    """This rank's rows of the solution, and the number of iterations."""
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    first = rr = comm.allreduce(np.vdot(r, r))
    iterations = 0
    while rr > tolerance**2 * first:
        q = laplacian(comm, p)
        pq = np.array(np.vdot(p, q))
        comm.Allreduce(MPI.IN_PLACE, pq)
        r -= rr / pq * q
        new_rr = np.array(np.vdot(r, r))
        request = comm.Iallreduce(MPI.IN_PLACE, new_rr)
        x += rr / pq * p
        request.Wait()
        p, rr, iterations = r + new_rr / rr * p, new_rr, iterations + 1
    return x, iterations


if __name__ == "__main__":
    with Communicator() as comm:
        x, iterations = solve(comm, np.ones((2, 8)))
        peak = comm.reduce(x.max(), MPI.MAX)
        if comm.rank == 0:
            print(f"peak {peak:.6f} after {iterations} iterations on {comm.size} boards")
