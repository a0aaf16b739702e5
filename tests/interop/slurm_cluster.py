"""A Slurm cluster in a namespace: a controller, two nodes, and accounting in MariaDB."""

import sys

from tests.interop.namespace import Namespace

_SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MessageTimeout=60
ReturnToService=2
Licenses=dfe:2
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
PartitionName=all Nodes=ALL Default=YES State=UP
"""
_ACCOUNTING = """
DbdHost=localhost
DbdAddr=127.0.0.1
SlurmUser=root
PidFile=/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


class SlurmCluster(Namespace):
    """`nodes` has the boards of each node, as the command `setup` takes them."""

    def __init__(self, folder, nodes):
        super().__init__(folder, {"SLURM_CONF": str(folder / "slurm.conf")})
        self._nodes = nodes

    def start_servers(self):
        self._configure()
        self.output("mkdir", "/run/munge", "/run/database")
        self.output("mungekey", "--create", "--keyfile=/run/munge/key")
        files = (f"--{kind}-file=/run/munge/{kind}" for kind in ("key", "pid", "seed"))
        self.serve("munged", "munged", "--foreground", "--force", *files)
        self.serve(
            *("mariadbd", "mariadbd", "--no-defaults", "--user=root", "--datadir=/run/database"),
            *("--socket=/run/database/socket", "--bind-address=127.0.0.1", "--skip-grant-tables"),
        )
        self._await("munge", "--no-input")
        self._await("test", "-S", "/run/database/socket")
        self.serve("slurmdbd", "slurmdbd", "-D")
        self._await("sacctmgr", "--immediate", "add", "cluster", "test")
        self.serve("slurmctld", "slurmctld", "-D", "-i")
        self._await("scontrol", "ping")
        for node in self._nodes:
            self.serve(node, "slurmd", "-D", "-N", node)
        self.until(
            lambda: self.run("sinfo", "-h", "-t", "idle", "-o", "%D").stdout == f"{len(self._nodes)}\n"
        )

    def state(self, name):
        """That of the job with this name, and why it waits."""
        return self.output("squeue", "-h", "-t", "all", "-n", name, "-o", "%T %r").split()

    def _await(self, *command):
        self.until(lambda: self.run(*command).returncode == 0)

    def _configure(self):
        """Merges what `setup` writes with the site's own settings, as an admin would."""
        folder, pairs = self.folder, (f"{node}={boards}" for node, boards in self._nodes.items())
        self.output(sys.executable, "-m", "dfe.cluster.slurm", "setup", "dfe", *pairs)
        lines = (folder / "dfe/slurm.conf").read_text().splitlines()
        for number, line in enumerate(lines):
            if line.startswith("NodeName="):
                lines[number] += f" NodeHostname=localhost NodeAddr=127.0.0.1 Port={17000 + number} CPUs=8"
        (folder / "slurm.conf").write_text("\n".join([*lines, _SETTINGS.format(folder=folder)]))
        (folder / "gres.conf").write_text(f"Include {folder}/dfe/gres.conf\n")
        (folder / "slurmdbd.conf").write_text(_ACCOUNTING)
        (folder / "slurmdbd.conf").chmod(0o600)
