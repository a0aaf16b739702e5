"""Reads the user's text files, within limits."""

from pathlib import Path

from dfe.errors import KernelError

MAX_FILES = 1000
MAX_SOURCE_BYTES = 16 << 20


def read_text(path: Path) -> str:
    """A file's text. A byte that is not UTF-8 becomes `\\xNN`, which in a Verilog string is that byte."""
    try:
        if path.is_fifo():
            raise KernelError(f"{path} is a pipe, which can be read only once. Save it in a file")
        with path.open("rb") as file:
            content = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise KernelError(f"cannot read {path}: {error.strerror}") from None
    if b"\0" in content:
        raise KernelError(f"{path} is binary or UTF-16. A kernel's files are plain text, saved as UTF-8")
    check_size(1, len(content), str(path))
    return content.decode("utf-8-sig", "backslashreplace")


def lenient_text(path: Path) -> str:
    """The ASCII in a file, even one in UTF-16, for a scan. It is empty if the file cannot be read."""
    try:
        is_readable = path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES
        return path.read_bytes().replace(b"\0", b"").decode("ascii", "ignore") if is_readable else ""
    except OSError:
        return ""


def check_size(files: int, size_bytes: int, what: str = "the kernel") -> None:
    """Raises `KernelError` for more source than a kernel may have."""
    if files > MAX_FILES:
        raise KernelError(f"{what} has over {MAX_FILES} files. List only those that the top module needs")
    if size_bytes > MAX_SOURCE_BYTES:
        raise KernelError(
            f"{what} has over {MAX_SOURCE_BYTES >> 20} MiB of source. "
            "Leave out unused files, and load large tables with $readmemh"
        )
