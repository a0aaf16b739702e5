"""Boards on several hosts, through a system that the user already runs: `dask`, `spark`, `mpi` or `slurm`."""
