"""Gives a finished bitstream a board's MAC address, IP address and port, by rewriting one block RAM."""

import json
import shutil
import threading
from pathlib import Path

from dfe.bitstream import tools
from dfe.bitstream.file import BitstreamFile, configuration
from dfe.bitstream.flow import emulation_of
from dfe.digests import cached_folder
from dfe.errors import InputError
from dfe.image.address_rom import rom_words
from dfe.protocol.datagram import DEFAULT_ADDRESS, NetworkAddress
from dfe_emu import cache


def addressed(
    file: BitstreamFile, net_address: NetworkAddress, cancelled: threading.Event | None = None
) -> Path:
    """A copy of a bitstream with other addresses. It has no label, since they cannot be changed again."""
    content = file.path.read_bytes()
    if net_address == DEFAULT_ADDRESS:
        return file.path

    def fill(folder: Path) -> None:
        def run(name: str, *arguments: str) -> None:
            if output := tools.find(name).run(work, *arguments, cancelled=cancelled):
                raise InputError(f"{name} cannot work on {file.path}. Build it again:\n{output[-300:]}")

        work = folder / "work"
        work.mkdir()
        (work / "given.bit").write_bytes(content)
        for name, one in (("old", DEFAULT_ADDRESS), ("new", net_address)):
            (work / f"{name}.hex").write_text("".join(f"{word:08x}\n" for word in rom_words(one)))
        run("ecpunpack", "given.bit", "old.txt")
        run("ecpbram", "-i", "old.txt", "-o", "new.txt", "-f", "old.hex", "-t", "new.hex")
        run("ecppack", "--compress", "new.txt", "new.bit")
        made = (work / "new.bit").rename(folder / "image.bit").read_bytes()
        if record := emulation_of(content):
            emulation = json.loads(record.read_text()) | {"address": net_address.bits}
            (folder / f"{cache.digest(configuration(made))}.json").write_text(json.dumps(emulation))
        shutil.rmtree(work)

    return cached_folder("bitstreams", [content, str(net_address)], fill, cancelled) / "image.bit"
