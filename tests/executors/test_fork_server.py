import subprocess
import sys


def test_a_fork_server_whose_site_has_gone_before_it_is_ready_ends_quietly(tmp_path):
    command = [sys.executable, "-m", "fedflow.executors.fork_server", tmp_path, ""]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
