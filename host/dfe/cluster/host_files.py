"""What the commands that set a host up for Slurm, Spark or YARN share."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import click

from dfe.errors import Error, InputError


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Turns a failure to write into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}. Choose another folder") from None


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    """Writes files that every user may read, and run if they are scripts."""
    with writing():
        for name, text in files.items():
            path = folder / name
            for parent in reversed([parent for parent in path.parents if not parent.exists()]):
                parent.mkdir()
                parent.chmod(0o755)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)


def run_command(app: click.Group, module: str) -> None:
    """Runs a module's command line, and exits as `dfe` does."""
    try:
        app(prog_name=f"python -m {module}")
    except (Error, OSError) as error:
        print(f"dfe: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
