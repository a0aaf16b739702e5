import pytest


@pytest.fixture
def tree(tmp_path):
    """Writes files by their paths in a new folder, and returns that."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "project" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "project"

    return write
