"""A private Ray cluster of two nodes. Ray looks for cloud metadata as it starts, so it sees only loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from tests.networks.namespaces import inside, ip, namespace
from tests.sites import is_gone, need, wait_for

HEAD, SECOND = "127.0.0.2", "127.0.0.3"
ADDRESS = f"{HEAD}:6379"


@contextmanager
def loopback_only():
    """Whatever this thread starts or dials meanwhile is in a network namespace of its own."""
    need(os.geteuid() == 0 and shutil.which("ip"), "root and iproute2, for a network namespace")
    with namespace() as name, inside(name):
        ip("-n", name, "address", "add", f"{HEAD}/8", "dev", "lo")
        yield name


class RayCluster:
    """Each node has `cores`, and its address in the variable TEST_NODE. Only the second has GPUs, two imagined ones."""

    def __init__(self, folder, cores):
        self._folder, self._cores, self._nodes = folder, cores, {}
        token = folder / "token"
        token.write_text(secrets.token_hex(32))
        (folder / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")  # so it asks for no metadata
        self.settings = {"executor": "ray", "ray_address": ADDRESS, "ray_token_file": str(token)}
        self._variables = {
            "HOME": str(folder),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(token),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_worker_niceness": "0",  # or the tests that run beside these would starve them
            "RAY_health_check_period_ms": "500",  # a dead node is noticed in seconds
        }

    def start_head(self):
        options = ["--head", "--port=6379", "--include-dashboard=false", f"--temp-dir={self._folder}/t", "--num-gpus=0"]
        self._start(HEAD, [*options, "--no-monitor"], RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

    def start_second(self):
        self._start(SECOND, [f"--address={ADDRESS}", "--num-gpus=2"], RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")

    def lose(self, node):
        """As a power cut would."""
        process = self._nodes.pop(node)
        doomed = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for each in doomed:
                with suppress(psutil.Error):
                    act(each)
        process.kill()
        process.wait()
        wait_for(lambda: all(is_gone(each.pid) for each in doomed), "the node's processes to die")

    def close(self):
        for node in list(self._nodes):
            self.lose(node)

    def _start(self, node, options, **variables):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not see a network"
        command = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats", *options]
        command += [f"--node-ip-address={node}", f"--num-cpus={self._cores}", "--min-worker-port=0"]
        command += [
            "--max-worker-port=0",
            "--include-log-monitor=false",
            "--object-store-memory=100000000",
            f"--memory={2**32}",
        ]
        variables = os.environ | self._variables | variables | {"TEST_NODE": node, "PYTHONUNBUFFERED": "1"}
        log = self._folder / f"{node}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=variables)
        self._nodes[node] = process

        def started():
            assert process.poll() is None, [path.read_text() for path in (log, *self._folder.glob("**/raylet*.err"))]
            return "Ray runtime started" in log.read_text()

        wait_for(started, f"Ray's node {node}", timeout=180)


@contextmanager
def ray_cluster(cores=2):
    """Call it within `loopback_only`."""
    need(find_spec("ray"), "Ray: pip install 'fedflow[ray]'")
    # Not pytest's folder: the paths of Ray's sockets would be too long.
    with tempfile.TemporaryDirectory(prefix="ray-") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # for the sites' drivers
        cluster = RayCluster(Path(folder), cores)
        try:
            cluster.start_head()
            cluster.start_second()
            yield cluster
        finally:
            cluster.close()
