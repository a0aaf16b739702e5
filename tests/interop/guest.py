"""A QEMU guest with Debian's kernel, an IOMMU, no network, and this machine's files to read."""

import json
import lzma
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

QEMU = "qemu-system-x86_64"
ROOT = Path(os.environ.get("DFE_GUEST_ROOT", "/usr/local/lib/opendfe-guest"))
"""Where .ci/guest has unpacked the kernel and a static BusyBox."""

_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "vfio_iommu_type1", "vfio_pci")
_INIT = """#!/busybox sh
/busybox mkdir -p /bin /dev /host /proc
/busybox --install -s /bin
mount -t proc proc /proc
for module in /modules/*; do insmod $module; done
mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs devtmpfs /host/dev
mount -t tmpfs tmpfs /host/run
chroot /host {command}
poweroff -f
"""


def has_qemu():
    """Whether there is one with a vfio-user client, which came with QEMU 10.1."""
    return bool(shutil.which(QEMU)) and b"vfio-user-pci" in subprocess.check_output([QEMU, "-device", "help"])


def kernel():
    return max(ROOT.glob("boot/vmlinuz-*"), default=None)


def qemu_command(folder, device_socket, slot, command):
    """The guest runs `command`, which writes to QEMU's standard output, and then ends."""
    variables = ["HOME=/run", "TMPDIR=/run", f"PYTHONPATH={Path(__file__).parents[2]}"]
    variables[-1] += "".join(f":{path}" for path in os.environ.get("PYTHONPATH", "").split(":") if path)
    initrd = _initrd(folder, shlex.join(["/usr/bin/env", *variables, *map(str, command)]))
    device = {"driver": "vfio-user-pci", "addr": slot, "socket": {"type": "unix", "path": device_socket}}
    options = [
        ("-accel", "tcg"),
        ("-cpu", "max"),
        ("-machine", "q35,memory-backend=memory"),
        ("-object", "memory-backend-memfd,id=memory,size=1G,share=on"),
        # Only in caching mode does the guest tell QEMU of each mapping.
        ("-device", "intel-iommu,intremap=on,caching-mode=on"),
        ("-device", json.dumps(device)),
        ("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
        ("-nic", "none"),
        ("-display", "none"),
        ("-serial", "stdio"),
        ("-kernel", kernel()),
        ("-initrd", initrd),
        ("-append", "console=ttyS0 quiet loglevel=1 intel_iommu=on panic=-1 no_timer_check"),
    ]
    return [QEMU, "-nodefaults", "-no-reboot", *(word for option in options for word in option)]


def _initrd(folder, command):
    (tree := folder / "initrd" / "modules").mkdir(parents=True)
    for number, (name, module) in enumerate(_modules().items()):
        (tree / f"{number:02}-{name}.ko").write_bytes(module)
    tree = tree.parent
    shutil.copy(next(ROOT.glob("**/bin/busybox")), tree)
    (tree / "init").write_text(_INIT.format(command=command))
    (tree / "init").chmod(0o755)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    archive = [tree / "busybox", "cpio", "-o", "-H", "newc", "-F", folder / "initrd.cpio"]
    subprocess.run(archive, input=names, text=True, cwd=tree, check=True)
    return folder / "initrd.cpio"


def _modules():
    """The contents of each, after those that it depends on. One with no file is built in."""
    version = kernel().name.removeprefix("vmlinuz-")
    paths = ROOT.glob(f"**/modules/{version}/**/*.ko*")
    files, loaded = {path.name.partition(".")[0].replace("-", "_"): path for path in paths}, {}

    def add(name):
        if name in files and name not in loaded:
            module = files[name].read_bytes()
            module = lzma.decompress(module) if files[name].suffix == ".xz" else module
            for needed in re.search(rb"\0depends=([^\0]*)", module)[1].decode().split(","):
                add(needed.replace("-", "_"))
            loaded[name] = module

    for name in _MODULES:
        add(name)
    return loaded
