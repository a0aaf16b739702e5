"""Under `mpiexec`, each rank drives one board, and buffers travel through the boards' collective units."""

from dfe.cluster.extras import MissingExtraError, require

try:
    require("mpi", "mpi4py.MPI")
except RuntimeError:
    raise MissingExtraError(
        "mpi4py finds no MPI library. Install your cluster's, or: pip install mpich"
    ) from None

from dfe.cluster.mpi.communicator import Communicator
from dfe.cluster.mpi.request import Request

__all__ = ["Communicator", "Request"]
