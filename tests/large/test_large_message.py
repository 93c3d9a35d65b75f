"""A scaled-down form of benchmarks/large.py."""

import sys

import pytest

from tests.large.sites import bulky_job, peak_megabytes, three_sites

MEGABYTES = 40


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peaks from /proc")
def test_a_relayed_message_is_never_whole_in_a_server_and_only_once_in_a_task(tmp_path):
    def peaks(megabytes):
        job_id = sites[0].submit(*bulky_job(megabytes, relayed=True))
        assert [site.wait(job_id)["state"] for site in sites] == ["success"] * 3
        tasks = [site.attempts(job_id, "bulky")[-1]["peak_memory_mb"] for site in sites[1:]]
        return [peak_megabytes(site.site_process()) for site in sites], tasks

    with three_sites(tmp_path) as sites:
        (small_servers, small_tasks), (servers, tasks) = peaks(0), peaks(MEGABYTES)
        for site in sites:
            site.wait_until_idle()
    assert all(large - small < MEGABYTES / 4 for small, large in zip(small_servers, servers, strict=True))
    assert all(0.8 < (large - small) / MEGABYTES < 1.3 for small, large in zip(small_tasks, tasks, strict=True))
