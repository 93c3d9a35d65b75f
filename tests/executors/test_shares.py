"""A job's attempts that run at once must fit in its cores together, or one would wait for ever for another."""

from pathlib import Path

import pytest

from fedflow.components import catalog
from fedflow.executors.engine import Order
from fedflow.executors.ray import resources
from fedflow.scheduler.assign import _sharers
from fedflow.spec.planning import plan_job
from tests.sites import probe_job


@pytest.mark.parametrize(
    ("branches", "party", "job", "expected"),
    [(0, 9999, {}, 1), (0, None, {}, 2), (2, 9999, {}, 3), (2, None, {}, 6), (2, None, {"task_parallelism": 2}, 4)],
)
def test_members_at_one_site_and_parallel_components_share_the_cores(branches, party, job, expected):
    conf, dsl = probe_job(length=3, job=job)
    dsl["components"] |= {f"branch_{index}": dsl["components"]["probe_1"] for index in range(branches)}
    plan = plan_job(conf, dsl, modules=catalog.installed(), local_party=party, peers=[10000], seed=0).plan
    assert _sharers(plan, party) == expected


@pytest.mark.parametrize(("cores", "sharers", "share"), [(8, 1, 8), (3, 2, 1), (1, 2, 0.5), (2, 3, 0.666)])
def test_a_share_is_rounded_down(cores, sharers, share):
    order = Order("name", (), Path(), cores, memory_mb=3, gpus=1, sharers=sharers)
    needs = resources.of(order)
    assert needs == resources.from_text(resources.to_text(needs)) == {"CPU": share, "GPU": 1, "memory": 3 * 2**20}
