"""Writes the tables by which `harness/observer.cpp` restores and watches each kernel of a model."""

from dfe_emu.observer.generated import GeneratedModel
from dfe_emu.observer.idle_cycles import idle_tables
from dfe_emu.observer.tables import tables_of

__all__ = ["GeneratedModel", "idle_tables", "tables_of"]
