"""The manifests of package managers, as sources of a kernel. Nothing is downloaded, and no script is run."""

from pathlib import Path

from dfe.kernel.verilog.filelist import SourceListing, is_list
from dfe.kernel.verilog.source_text import lenient_text


def is_manifest(path: Path) -> bool:
    """Whether it is named like FuseSoC's or Bender's. `Flist.core` is a file list."""
    is_core = path.suffix == ".core" and path.stem.lower() not in ("flist", "filelist")
    return (is_core and not _is_list(path)) or path.name.lower() == "bender.yml"


def read_manifest(path: Path, listing: SourceListing) -> None:
    """Adds a package's sources and settings, and those of its dependencies."""
    # Both are slow to import.
    if path.suffix == ".core":
        from dfe.kernel.manifests.fusesoc_core import read_core

        read_core(path, listing)
    else:
        from dfe.kernel.manifests.bender import read_bender

        read_bender(path, listing)


def _is_list(path: Path) -> bool:
    return path.is_file() and "CAPI=" not in lenient_text(path) and is_list(path)
