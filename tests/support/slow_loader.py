"""`dfe`, with no synthesis and no JTAG. A load lasts until the test makes the file that `LOADED` names."""

import os
from pathlib import Path
from types import SimpleNamespace

from dfe.bitstream import BitstreamFile
from dfe.cli import main
from dfe.transport import loader, real, serial
from tests.support.daemons import until


def build(image, _):
    return SimpleNamespace(bitstream=BitstreamFile(Path("image.bin"), image.hash, image.target.name))


def load(_arguments, _file, _target, closed):
    loaded = Path(os.environ["LOADED"])
    loaded.with_suffix(".begun").touch()
    until(lambda: loaded.exists() or closed.is_set())


if __name__ == "__main__":
    real.build = serial.build = build
    loader.run, loader.program, loader.check_version = load, lambda: loader.PROGRAM, lambda _: None
    main()
