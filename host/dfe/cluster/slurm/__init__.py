"""Boards as Slurm's generic resource `fpga`. `python -m dfe.cluster.slurm setup` writes its files."""

from dfe.cluster.slurm.config_files import setup

__all__ = ["setup"]
