"""Common mistakes in a conf, against the built-in modules and the example jobs."""

import json

import pytest

from fedflow.components import catalog
from fedflow.spec.errors import Invalid
from fedflow.spec.planning import plan_job
from tests.cli.test_tutorial import TOP

PARAMETERS = "conf.component_parameters"


@pytest.fixture(params=["hetero_lr", "homo_lr"])
def example(request):
    return [json.loads((TOP / f"conf/examples/{request.param}_{part}.json").read_text()) for part in ("conf", "dsl")]


def plan(example):
    return plan_job(*example, modules=catalog.installed(), local_party=None, peers=(), seed=1)


def fault(example):
    with pytest.raises(Invalid) as refusal:
        plan(example)
    (found,) = refusal.value.faults
    return found


@pytest.mark.parametrize(("name", "value"), [("max_iter", 7), ("batch_size", 50)])
def test_members_given_different_training_lengths_are_refused_at_submit(example, name, value):
    example[0]["component_parameters"]["role"]["host"]["0"]["lr"] = {name: value}
    found = fault(example)
    assert found.path == f"{PARAMETERS}.role.host.0.lr.{name}"
    assert f"{value} for host 10000" in found.message


def test_a_misspelt_parameter_is_refused_with_its_path_and_the_nearest_name(example):
    example[0]["component_parameters"]["common"]["lr"]["init_param"]["init_metod"] = "ones"
    found = fault(example)
    assert found.path == f"{PARAMETERS}.common.lr.init_param.init_metod"
    assert '"init_method"' in found.message


def test_parameters_for_a_component_that_the_dsl_lacks_get_a_warning(example):
    before = plan(example)
    example[0]["component_parameters"]["common"]["binning"] = {"bin_num": 4}
    after = plan(example)
    assert after.plan == before.plan
    assert [note.path for note in after.notes if note not in before.notes] == [f"{PARAMETERS}.common.binning"]
