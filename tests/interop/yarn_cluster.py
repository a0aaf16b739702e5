"""A YARN cluster in a namespace: a ResourceManager and a NodeManager, each a process, and no HDFS."""

import itertools
import os
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from tests.interop.namespace import Namespace

HERE = Path(__file__).parent
QUICK_JAVA = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]

_SERVERS = "org.apache.hadoop.yarn.server"
_LOGGING = """
log4j.rootLogger=INFO,errors
log4j.appender.errors=org.apache.log4j.ConsoleAppender
log4j.appender.errors.target=System.err
log4j.appender.errors.layout=org.apache.log4j.SimpleLayout
"""


def hadoop_classpath(folder):
    """Maven fetches the jars once, from wherever it is set up to."""
    listed = folder / "classpath"
    command = ["mvn", "--batch-mode", "--quiet", "--file", HERE / "pom.xml", "dependency:build-classpath"]
    subprocess.run([*command, f"-Dmdep.outputFile={listed}"], check=True, timeout=300)
    return listed.read_text()


class YarnCluster(Namespace):
    """Its settings are those that the command `setup` writes for `boards`, and a site's usual ones."""

    def __init__(self, folder, boards):
        self._settings = folder / "settings"
        local = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
        super().__init__(folder, local | {"HADOOP_CONF_DIR": str(self._settings)})
        self._boards = boards
        classpath = f"{self._settings}:{hadoop_classpath(folder)}"
        self.java = ["java", *QUICK_JAVA, "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", classpath]

    def start_servers(self):
        self.output(sys.executable, "-m", "dfe.cluster.spark", "setup", self._boards, "dfe", "--each=1")
        self._settings.mkdir()
        (self._settings / "log4j.properties").write_text(_LOGGING)
        self._merge("resource-types.xml", "yarn", {})
        # A request that waits for a board holds up the later applications of its queue.
        queues = {"root.queues": "default,fpga", "maximum-am-resource-percent": 1}
        for name in ("default", "fpga"):
            queues |= {f"root.{name}.capacity": 50, f"root.{name}.user-limit-factor": 2}
        self._merge("capacity-scheduler.xml", "yarn.scheduler.capacity", queues)
        kept = [name for name in os.environ if name.startswith(("PYTHON", "XDG_", "DFE_", "JAVA_HOME"))]
        site = {
            "resourcemanager.hostname": "127.0.0.1",
            "resourcemanager.connect.retry-interval.ms": 200,
            "resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
            "resourcemanager.placement-constraints.handler": "scheduler",
            "scheduler.minimum-allocation-mb": 128,
            "node-attribute.fs-store.root-dir": (self.folder / "attributes").as_uri(),
            "nodemanager.hostname": "127.0.0.1",
            "nodemanager.local-dirs": self.folder / "local",
            "nodemanager.log-dirs": self.folder / "logs",
            "nodemanager.user-home-dir": Path.home(),
            "nodemanager.env-whitelist": ",".join(["PATH", "SPARK_LOCAL_IP", *kept]),
            "nodemanager.container-monitor.enabled": "false",
            "nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        }
        self._merge("yarn-site.xml", "yarn", site)
        (self._settings / "core-site.xml").write_text(
            f"<configuration><property><name>hadoop.tmp.dir</name><value>{self.folder}/tmp</value>"
            "</property></configuration>"
        )
        for name in ("ResourceManager", "NodeManager"):
            self.serve(name.lower(), *self.java, f"{_SERVERS}.{name.lower()}.{name}")
        self.output(
            "javac", "-proc:none", "-cp", self.java[-1], "-d", self._settings, HERE / "Application.java"
        )
        self.until(lambda: "Registered with ResourceManager" in (self.folder / "nodemanager.log").read_text())

    def _merge(self, name, prefix, settings):
        tree = ElementTree.parse(self.folder / "dfe" / name)
        for key, value in settings.items():
            added = ElementTree.SubElement(tree.getroot(), "property")
            ElementTree.SubElement(added, "name").text = f"{prefix}.{key}"
            ElementTree.SubElement(added, "value").text = str(value)
        tree.write(self._settings / name)


class Application:
    """The test's end of Application.java. Containers have numbers, and write to `NUMBER.out`."""

    def __init__(self, cluster, queue):
        self._folder, self.events, self._marks = cluster.folder, [], itertools.count()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with (cluster.folder / "application.log").open("a") as log:
            self._master = cluster.start(*cluster.java, "Application", queue, stderr=log, **pipes)

    def start(self, number, boards, command, attribute="-"):
        line = f"{shlex.join(map(str, command))} >{self._folder}/{number}.out 2>&1"
        print("start", number, boards, attribute, line, file=self._master.stdin, flush=True)

    def stop(self, number):
        print("stop", number, file=self._master.stdin, flush=True)

    def wait_for(self, event):
        while event not in self.events:
            line = self._master.stdout.readline()
            assert line, (self._folder / "application.log").read_text()
            self.events.append(line.strip())

    def heartbeats(self, count):
        """Takes the events so far, and those of so many more heartbeats."""
        mark = next(self._marks)
        print("mark", mark, file=self._master.stdin, flush=True)
        self.wait_for(f"marked {mark}")
        for _ in range(count):
            self.events = [event for event in self.events if event != "asked"]
            self.wait_for("asked")

    def status(self, number):
        """Waits for a container's end."""
        while not (ends := [event for event in self.events if event.startswith(f"ended {number} ")]):
            self.heartbeats(1)
        return int(ends[0].split()[-1])

    def output(self, number):
        path = self._folder / f"{number}.out"
        return path.read_text() if path.exists() else ""
