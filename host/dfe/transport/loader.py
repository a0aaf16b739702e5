"""Runs openFPGALoader on just the board that is meant."""

import itertools
import shutil
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from dfe.bitstream.families import FAMILIES
from dfe.bitstream.tools import native_version
from dfe.errors import BoardError
from dfe.image import Target
from dfe.transport.serial_ports import UsbPort
from dfe_emu.errors import EmulatorError, TransientError
from dfe_emu.tools import run_all
from dfe_emu.unwanted import stopped_by

PROGRAM = "openFPGALoader"
INSTALL_CURE = "Install it: `sudo apt install openfpgaloader`"
UDEV_CURE = (
    "Copy openFPGALoader's 99-openfpgaloader.rules to /etc/udev/rules.d, run `sudo groupadd -f plugdev` and "
    "`sudo usermod -aG plugdev $USER`, log in again, and plug the board in again"
)
NO_CMSIS_DAP = (1, 1, 0)
NO_CMSIS_DAP_CURE = "1.1.0 cannot load an ECP5 over CMSIS-DAP. Install 1.1.1 or newer"
MIN_TIMEOUT_S = 120.0

_FTDI = "0403:"
_CMSIS_DAP = ("cmsisdap", "lpc-link2", "orbtrace", "colorlight-i5", "colorlight-i9")
"""Cables of that kind, and boards that come with one."""
_WITHOUT_FIXED_PINS = ("ft231x", "ft232rl", "libgpiod", "jetson-nano-gpio")
_OTHER_CABLES = (
    "anlogic",
    "ch347",
    "cmsisdap",
    "dirtyjtag",
    "jlink",
    "jetson-nano-gpio",
    "libgpiod",
    "lpc-link",
    "orbtrace",
    "usb-blaster",
)
"""How the names begin of cables for which the loader refuses `--ftdi-serial`."""
_CURES = {
    "idcode": "The bitstream is for another part. Check --target against the chip's marking",
    "unable to open": f"If the board is plugged in, you lack permission to open it. {UDEV_CURE}",
}


def usb_choice(target: Target, own: UsbPort | None, ports: Sequence[UsbPort]) -> list[str]:
    """Flags that pick the board of the port `own` from all that are plugged in."""
    assert target.hardware
    bridge = target.hardware.uart.bridge
    alike = {port.socket: port for port in ports if port.ids == bridge.ids}
    if not own or own.ids != bridge.ids:
        found = f"is USB device {own.ids}" if own else "is not on USB"
        raise BoardError(
            f"its port {found}, but a {target.name} would be USB device {bridge.ids}. Check --target"
        )
    numbers = [port.serial_number for port in alike.values()]
    if bridge.choose_by == "serial" and own.serial_number and numbers.count(own.serial_number) == 1:
        return ["--ftdi-serial", own.serial_number]
    # The loader takes a 0 for "any", and some versions read a leading 0 as octal.
    if bridge.choose_by != "nothing" and own.bus and own.device:
        return ["--busdev-num", f"{own.bus}:{own.device}"]
    if len(alike) > 1:
        raise BoardError(
            f"{len(alike)} boards on USB could be this {target.name}, and {PROGRAM} cannot be told which. "
            "Unplug the others for the load"
        )
    return []


def cable_choice(
    kind: str, serial: str | None, ports: Sequence[UsbPort], own: Sequence[str] = ()
) -> list[str]:
    """Flags that pick a JTAG cable, after the target's `own`.

    Given no serial number, the loader would take the first FTDI device.
    """
    if kind.lower() in _WITHOUT_FIXED_PINS and not any(flag.startswith("--pins") for flag in own):
        raise BoardError(
            f"say how the {kind} is wired, since it has no fixed JTAG pins: in a target file of your own, "
            'add "--pins", "TDI:TDO:TCK:TMS" to loader. Or use a cable such as ft232 or ft2232'
        )
    if kind.lower().startswith(_OTHER_CABLES):
        if serial:
            raise BoardError(
                f"leave serial out of the address, and plug in only this board's {kind}: "
                f"{PROGRAM} picks only FTDI cables by serial number"
            )
        return ["-c", kind]
    bridges = {port.socket: port.serial_number for port in ports if port.ids.startswith(_FTDI)}
    if not serial and len(bridges) > 1:
        numbers = (
            ", ".join(filter(None, bridges.values())) or "no cable has a serial number, so unplug the others"
        )
        raise BoardError(f"add its cable's serial number to the address, as &serial=NUMBER: {numbers}")
    return ["-c", kind, *(["--ftdi-serial", serial] if serial else [])]


def xvc_choice(port: int) -> list[str]:
    """Flags that pick a Xilinx Virtual Cable on loopback."""
    return ["-c", "xvc-client", "--ip", "127.0.0.1", "--port", str(port)]


def program() -> str:
    """The loader's path. Raises `BoardError` if it is not installed."""
    if path := shutil.which(PROGRAM):
        return path
    raise BoardError(f"{PROGRAM} is needed to load a board, and is not on PATH. {INSTALL_CURE}")


def version() -> tuple[int, ...] | None:
    """The loader's version, if it gives one."""
    found = native_version(program())
    return tuple(map(int, found.split("."))) if found else None


def uses_cmsis_dap(arguments: Sequence[str]) -> bool:
    """Whether these arguments pick a CMSIS-DAP probe. A cable that is named overrules that of a board."""
    cables = [name for flag, name in itertools.pairwise(arguments) if flag in ("-c", "--cable")]
    return any(name in _CMSIS_DAP for name in cables[-1:] or arguments)


def check_version(arguments: Sequence[str]) -> None:
    """Raises if there is no loader, or if it is known to fail with these arguments."""
    program()
    if uses_cmsis_dap(arguments) and version() == NO_CMSIS_DAP:
        raise BoardError(f"{PROGRAM} {NO_CMSIS_DAP_CURE}")


def run(arguments: Sequence[str], file: Path, target: Target, cancelled: threading.Event) -> str | None:
    """Loads a file. Returns why that failed, if the loader says so. Only the board knows whether it did."""
    assert target.hardware
    timeout_s = max(MIN_TIMEOUT_S, 10 * target.reload_s)
    with tempfile.TemporaryDirectory(prefix="dfe-") as folder:
        # The loader knows a file's kind by its name.
        link = Path(folder, f"image{FAMILIES[target.hardware.family].suffix}")
        link.symlink_to(file.absolute())
        try:
            # A load that is cut short may leave the board's flash half written.
            with stopped_by(None):
                output = run_all(
                    [[program(), *arguments, link.name]], Path(folder), cancelled, timeout_s=timeout_s
                )
        except TransientError as error:
            output = str(error)
        except EmulatorError:
            if cancelled.is_set():
                raise BoardError("the board was closed") from None
            raise BoardError(
                f"{PROGRAM} hung, and was stopped after {timeout_s:g} s. Plug the board in again"
            ) from None
    if output is None:
        return None
    cure = next(
        (cure for sign, cure in _CURES.items() if sign in output.lower()), "Check the cable and --target"
    )
    return f"{PROGRAM} failed:\n{output.strip()[-600:]}\n{cure}"
