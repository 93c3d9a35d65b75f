"""What a submit makes of retries, conditions, `on_success` and changed parameters, and what it refuses."""

import pytest

from fedflow.components import catalog
from fedflow.spec import overrides
from fedflow.spec.errors import Invalid
from fedflow.spec.planning import plan_job
from fedflow.spec.sameness import changed_parameter, definition
from fedflow.spec.views import conf_for_party
from tests.control.driving import GUEST, HOST, example, own

MODULES = catalog.installed()
JOB = "conf.job_parameters.common"
SAVE = {"output": "lr.data", "namespace": "a", "name": "b"}


def planned(conf, dsl):
    return plan_job(conf, dsl, modules=MODULES, local_party=GUEST, peers=[HOST], seed=0)


def faults(conf, dsl):
    with pytest.raises(Invalid) as refusal:
        planned(conf, dsl)
    return [f"{fault.path}: {fault.message}" for fault in refusal.value.faults]


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("retries", -1, "greater than or equal to 0"),
        ("retries", 101, "less than or equal to 100"),
        ("retries", "many", "integer"),
        ("retries", True, "not true"),
        ("retry_delay", -1, "greater than or equal to 0"),
        ("timeout", 0, "greater than 0"),
        ("timeout", True, "not true"),
        ("stall_seconds", 1, "greater than or equal to 2"),
        ("retry_on_log", "(nan", "not a regular expression: missing )"),
        ("retry_on_log", "a{99999999999999999999}", "not a regular expression"),
        ("retry_on_log", "nan|", "would end every attempt"),
        ("retry_on_log", "x" * 501, "at most 500"),
        ("retry_on_log", ["nan"], "string"),
        ("when", "lr.loss", "must compare a metric with a number"),
        ("when", "lr.loss < 1 and True", "must compare a metric with a number"),
        ("when", "lr.loss < 1e999", "must compare a metric with a number"),
        ("when", "lr.loss = 1", "must compare a metric with a number"),
        ("when", {"metric": "lr.loss"}, "must compare a metric with a number"),
        ("when", "loss < 1", "a metric looks like"),
        ("when", "len(lr).loss < 1", "a metric looks like"),
        ("when", "lrr.loss < 1", 'did you mean "lr"'),
        ("when", "lr.los < 1", 'did you mean "loss"'),
        ("when", "lr.validat.loss < 1", 'did you mean "validate"'),
        ("when", "reader.count > 1", "Reader metric"),
        ("when", "evaluation.auc > 0.5", "form a cycle"),
    ],
)
def test_a_bad_setting_of_a_component_is_refused_at_its_place(key, value, words):
    conf, dsl = example("hetero_lr")
    dsl["components"]["evaluation"][key] = value
    (fault,) = faults(conf, dsl)
    assert fault.startswith(f"dsl.components.evaluation.{key}: ")
    assert words in fault


def test_a_condition_on_a_later_component_is_refused_at_the_condition():
    conf, dsl = example("hetero_lr")
    dsl["components"]["scale"]["when"] = "evaluation.auc > 0.5"
    (fault,) = faults(conf, dsl)
    assert fault.startswith("dsl.components.scale.when: the condition and the inputs form a cycle")


def test_a_condition_on_results_that_only_a_peer_has_is_refused():
    conf, dsl = example("homo_lr", on_success={"model_tag": {"name": "best", "when": "evaluation.auc > 0.5"}})
    own(conf, "guest")["evaluation"] = {"need_run": False}
    dsl["components"]["probe"] = {"module": "Probe", "when": "evaluation.auc > 0.5"}
    assert [fault.partition(": evaluation has no task at this site")[0] for fault in faults(conf, dsl)] == [
        "dsl.components.probe.when",
        f"{JOB}.on_success.model_tag.when",
    ]


@pytest.mark.parametrize(
    ("parameters", "start"),
    [
        ({"auto_retries": -1}, "auto_retries: must be greater"),
        ({"auto_retry_delay": "soon"}, "auto_retry_delay: must be a valid number"),
        ({"wait_for_tables": "yes"}, "wait_for_tables: must be true or false"),
        ({"inheritance_info": {"job_id": "../x", "component_list": ["lr"]}}, "inheritance_info.job_id: must be the id"),
        ({"inheritance_info": {"job_id": "1" * 25}}, "inheritance_info.component_list: must list"),
        ({"on_success": "save"}, "on_success: must be an object"),
        ({"on_success": {"run": "ls"}}, "on_success.run: unknown"),
        ({"on_success": {"save": [SAVE, SAVE]}}, "on_success.save: two outputs"),
        ({"on_success": {"save": [SAVE | {"output": "lr.model"}]}}, "on_success.save[0].output: unknown data output"),
        ({"on_success": {"save": [SAVE | {"name": ""}]}}, "on_success.save[0].name: "),
        ({"on_success": {"save": [SAVE | {"namespace": 1}]}}, "on_success.save[0].namespace: must be a string"),
        ({"on_success": {"model_tag": "123"}}, "on_success.model_tag.name: "),
        ({"on_success": {"model_tag": {"name": "a", "when": "auc"}}}, "on_success.model_tag.when: must compare"),
    ],
)
def test_a_bad_job_parameter_is_refused_at_its_place(parameters, start):
    (fault,) = faults(*example("hetero_lr", **parameters))
    assert fault.startswith(f"{JOB}.{start}")


def test_a_job_cannot_wait_for_a_table_that_no_upload_could_be_named():
    conf, dsl = example("intersection", wait_for_tables=True)
    own(conf, "host")["reader"]["table"]["name"] = "2027/01"
    (fault,) = faults(conf, dsl)
    assert fault.startswith("conf.component_parameters.role.host.0.reader.table.name: ")


def test_a_job_with_no_model_cannot_move_a_tag():
    (fault,) = faults(*example("intersection", on_success={"model_tag": "best"}))
    assert "nothing to tag" in fault


@pytest.mark.parametrize(
    "table", [{"job_id": "1" * 25}, {"job_id": "1" * 25, "component_name": "lr", "name": "b"}, {"data_name": "data"}]
)
def test_a_reader_takes_a_table_or_a_jobs_output_and_no_mixture(table):
    conf, dsl = example("intersection")
    own(conf, "host")["reader"]["table"] = table
    (fault,) = faults(conf, dsl)
    assert fault.startswith("conf.component_parameters.role.host.0.reader.table: give namespace and name, or job_id")


@pytest.mark.parametrize(
    ("job", "body", "retries"),
    [
        ({}, {}, 0),
        ({"auto_retries": 2, "inheritance_info": {}}, {}, 2),
        ({"auto_retries": 2}, {"retries": 0}, 0),
        ({}, {"stall_seconds": 5}, 3),
        ({"auto_retry_delay": 5}, {"retry_on_log": "nan"}, 3),
        ({"auto_retries": 0}, {"retry_on_log": "nan"}, 0),
    ],
)
def test_a_watched_component_is_retried_unless_a_number_is_given(job, body, retries):
    conf, dsl = example("hetero_lr", **job)
    dsl["components"]["lr"] |= body
    assert planned(conf, dsl).plan.component("lr").policy.retries == retries


def test_a_pattern_gets_a_note_that_peers_may_ignore_it():
    conf, dsl = example("hetero_lr")
    dsl["components"]["lr"]["retry_on_log"] = "nan"
    assert any("peer_log_patterns" in note.message for note in planned(conf, dsl).notes)


def test_on_success_is_kept_from_a_peer_in_whichever_block_it_is_written():
    conf, dsl = example("hetero_lr")
    conf["job_parameters"] = {"role": {role: {"0": {"on_success": {"model_tag": "secret"}}} for role in conf["role"]}}
    plan = planned(conf, dsl).plan
    assert plan.on_success.model_tag == "secret"
    assert "secret" not in f"{conf_for_party(conf, plan, HOST)} {plan.for_party(HOST)}"


def changed(name, changes):
    conf, dsl = example("hetero_lr")
    confs = conf, overrides.apply(conf, changes, dsl["components"])
    return [planned(each, dsl).plan.component(name) for each in confs]


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("lr", {"lr.need_run": True, "lr.max_iter": 30.0, "lr.penalty": "l2", "lr.init_param.fit_intercept": True}),
        ("lr", {"host[0].lr.alpha": 0.01, "lr.batch_size": -1}),
        ("transform", {"host[0].transform.with_label": False}),
        ("evaluation", {"host[0].evaluation.pos_label": 0}),
    ],
)
def test_defaults_spelt_out_and_parameters_of_a_task_that_is_off_change_nothing(name, changes):
    old, new = changed(name, changes)
    assert old != new
    assert definition(old, MODULES) == definition(new, MODULES)
    assert changed_parameter(old, new, MODULES) is None


@pytest.mark.parametrize("order", [list, reversed])
def test_a_change_for_one_member_wins_over_one_for_all_in_either_order(order):
    changes = [("host[0].reader.table.name", "own"), ("reader.table.name", "shared")]
    _, new = changed("reader", dict(order(changes)))
    names = {part.member.role: part.parameters["table"]["name"] for part in new.parts}
    assert names == {"guest": "shared", "host": "own"}


def test_a_changed_parameter_is_named_with_its_member():
    old, new = changed("reader", {"host[0].reader.table.name": "b"})
    assert definition(old, MODULES) != definition(new, MODULES)
    assert changed_parameter(old, new, MODULES) == f'for host {HOST}, table.name was "shop" and is now "b"'


def test_a_change_for_every_member_wins_over_a_roles_own_value():
    _, new = changed("reader", {"reader.table.name": "b"})
    assert [part.parameters["table"] for part in new.parts] == [{"namespace": "example", "name": "b"}] * 2
