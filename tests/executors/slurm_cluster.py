"""A private Slurm of one node, with its own key, ports and folders."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.executors.conformance import free_port
from tests.sites import need, wait_for

_CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=5
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=4000
PartitionName=other Nodes=node Default=YES
PartitionName=main Nodes=node
"""


class SlurmCluster:
    """Its processes need SLURM_CONF, which `slurm_cluster` sets."""

    def __init__(self, folder):
        self.conf, self._folder, self._daemons = folder / "slurm.conf", folder, {}
        self.settings = {"executor": "slurm", "slurm_partition": "main"}
        ports = {"controller_port": free_port(), "node_port": free_port()}
        self.conf.write_text(_CONF.format(folder=folder, host=socket.gethostname().partition(".")[0], **ports))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        for name in ("state", "spool"):
            (folder / name).mkdir()

    def start(self):
        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start("munged", "-F", *(f"--{name}={self._folder}/munge.{end}" for name, end in files.items()))
        wait_for((self._folder / "munge.sock").exists, "munged")
        self.start_controller()
        self._start("slurmd", "-D", "-N", "node")
        wait_for(lambda: "idle" in self.run("sinfo", "-h", "-o", "%T").split(), "Slurm's node")

    def start_controller(self):
        self._start("slurmctld", "-D")

    def stop_controller(self):
        process = self._daemons.pop("slurmctld")
        process.terminate()
        process.wait(30)

    def run(self, *command):
        for name, process in self._daemons.items():
            assert process.poll() is None, (self._folder / f"{name}.log").read_text()
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def jobs(self, job_id, columns="%T"):
        """A line for each batch job that there has been for this job."""
        lines = self.run("squeue", "-h", "--states=all", "-o", f"%j {columns}").splitlines()
        return [line.partition(" ")[2] for line in lines if job_id in line]

    @contextmanager
    def closed(self):
        """Jobs wait in the queue meanwhile."""
        self.run("scontrol", "update", "PartitionName=main", "State=DOWN")
        try:
            yield
        finally:
            self.run("scontrol", "update", "PartitionName=main", "State=UP")

    def close(self):
        if "slurmctld" in self._daemons and self._daemons["slurmctld"].poll() is None:
            with suppress(AssertionError):
                self.run("scancel", f"--user={os.getuid()}")
                wait_for(lambda: not self.run("squeue", "-h"), timeout=15)
        for process in self._daemons.values():
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            process.wait()

    def _start(self, name, *options):
        with (self._folder / f"{name}.log").open("ab") as log:
            self._daemons[name] = subprocess.Popen([name, *options], stdin=subprocess.DEVNULL, stdout=log, stderr=log)


@contextmanager
def slurm_cluster():
    """Call it within `loopback_only`."""
    need(all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged"])), "slurmctld, slurmd, slurm-client, munge")
    # Not pytest's folder: munged wants a short path that everybody may follow.
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o755)
        cluster = SlurmCluster(Path(folder))
        patch.setenv("SLURM_CONF", str(cluster.conf))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.close()
