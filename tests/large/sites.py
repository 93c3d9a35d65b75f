"""Three paired sites and the jobs that load them, for the tests here and for benchmarks/large.py."""

import re
from pathlib import Path

from tests.sites import paired, probe_job

GUEST, HOST, FAR_HOST = 9999, 10000, 10001


def three_sites(folder):
    modules = {"plugin_folder": str(Path(__file__).parent / "modules"), "peer_modules": "Probe Bulky"}
    return paired(folder, (GUEST, HOST, FAR_HOST), **modules)


def bulky_job(megabytes, relayed):
    conf, _ = probe_job(hosts=(HOST, FAR_HOST) if relayed else (HOST,))
    conf["component_parameters"] = {"common": {"bulky": {"megabytes": megabytes, "relayed": relayed}}}
    return conf, {"components": {"bulky": {"module": "Bulky"}}}


def peak_megabytes(process):
    """The most that it has ever had resident, as Linux records it."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6
