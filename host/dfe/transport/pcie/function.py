"""What sysfs says of a PCI function, and the commands that put it right."""

from dataclasses import dataclass
from pathlib import Path

from dfe.errors import BoardError
from dfe.protocol.identity import ForeignImageError
from dfe.protocol.pcie import DEVICE_ID, VENDOR_ID

DEVICES = Path("/sys/bus/pci/devices")
DRIVER = "vfio-pci"
IDS = f"{VENDOR_ID:04x}:{DEVICE_ID:04x}"
RESCAN = "echo 1 | sudo tee /sys/bus/pci/rescan"
IOMMU_CURE = (
    "Turn on VT-d or AMD-Vi in the firmware, add intel_iommu=on to the kernel's command line if the "
    "processor is Intel's, and reboot"
)

_HARMLESS_DRIVERS = (None, DRIVER, "pci-stub", "pcieport")


@dataclass(frozen=True)
class PciFunction:
    """A PCI function in sysfs, by its address."""

    name: str

    @property
    def removal(self) -> str:
        """The command that makes the kernel forget it."""
        return f"echo 1 | sudo tee /sys/bus/pci/devices/{self.name}/remove"

    @property
    def cure(self) -> str:
        """What to tell a user when it has gone from the bus."""
        return f"Check `sudo dmesg`, and have the kernel find it again:{listed([self.removal, RESCAN])}"

    @property
    def binding(self) -> list[str]:
        """By ids, which outlast the removal before a load. In D3, a card may lose its power and its image."""
        unbind = [f"echo {self.name} | sudo tee /sys/bus/pci/devices/{self.name}/driver/unbind"]
        return [
            f"echo options {DRIVER} ids={IDS} disable_idle_d3=1 | sudo tee /etc/modprobe.d/opendfe.conf",
            f"echo {DRIVER} | sudo tee /etc/modules-load.d/opendfe.conf",
            *(unbind if self._link("driver") else []),
            f"sudo modprobe {DRIVER}",
        ]

    def permission(self, node: Path) -> list[str]:
        """Commands that give the user its group's node, now and whenever a load makes that anew."""
        rule = f'SUBSYSTEM=="vfio", TEST=="/sys/kernel/iommu_groups/%k/devices/{self.name}", OWNER='
        return [
            f"echo '{rule}\"'$USER'\"' | sudo tee -a /etc/udev/rules.d/99-opendfe.rules",
            f"sudo chown $USER {node}",
        ]

    def group(self) -> str:
        """The number of its IOMMU group, if it is an OpenDFE board that VFIO can open."""
        try:
            vendor, device = (
                int((DEVICES / self.name / id_).read_text(), 16) for id_ in ("vendor", "device")
            )
        except OSError:
            raise BoardError(
                f"there is no PCI device {self.name}. `lspci -D -d {IDS}` lists the boards. "
                f"One that was loaded since the machine started needs `{RESCAN}`"
            ) from None
        if (vendor, device) != (VENDOR_ID, DEVICE_ID):
            raise ForeignImageError(self.name, f"has the ids {vendor:04x}:{device:04x}, not OpenDFE's {IDS}")
        if not (group := self._link("iommu_group")):
            raise BoardError(f"{self.name} is behind no IOMMU, which VFIO needs. {IOMMU_CURE}")
        if (driver := self._link("driver")) != DRIVER:
            raise BoardError(
                f"{self.name} is bound to {driver or 'no driver'}, not {DRIVER}. Run these once, and reboot "
                f"if {DRIVER} was loaded before:{listed(self.binding)}"
            )
        return group

    def bound_peers(self) -> dict[str, str | None]:
        """The members of its group that the kernel drives, with their drivers."""
        members = sorted(path.name for path in (DEVICES / self.name / "iommu_group/devices").glob("*"))
        drivers = {name: PciFunction(name)._link("driver") for name in members}
        return {name: driver for name, driver in drivers.items() if driver not in _HARMLESS_DRIVERS}

    def _link(self, name: str) -> str | None:
        path = DEVICES / self.name / name
        return path.readlink().name if path.is_symlink() else None


def listed(commands: list[str]) -> str:
    """Commands as indented lines, for a message."""
    return "".join(f"\n  {command}" for command in commands)
