import copy
import json
from dataclasses import replace
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, model_validator

from fedflow.components.probe import MODULE as PROBE
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.members import Member
from fedflow.spec.module import Message, Module, ParameterGroup, Parameters, Review, TableName
from fedflow.spec.plan import DEFAULT_TIMEOUT, Source
from fedflow.spec.planning import plan_job, wanted_model
from fedflow.spec.predicting import Trained, check_predict_dsl, predict_dsl
from fedflow.spec.views import conf_for_member, conf_for_party

GUEST, HOST, HOST_2 = Member("guest", 1), Member("host", 2), Member("host", 3)
COMMON, ROLE, DSL = "conf.component_parameters.common", "conf.component_parameters.role", "dsl.components"
JOB = "conf.job_parameters"
VERSION = "2026010100000000000000001"
GONE = object()


class Named(ParameterGroup):
    namespace: str
    name: str


class ReaderParameters(Parameters):
    table: Named

    def source_table(self):
        return TableName(self.table.namespace, self.table.name)


class Init(ParameterGroup):
    method: Literal["zeros", "ones"] = "zeros"
    low: float = 0
    high: float = 1

    @model_validator(mode="after")
    def ordered(self):
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


class FitParameters(Parameters):
    max_iter: int = Field(10, ge=1)
    key_length: int = 2048
    columns: Literal[-1] | list[int] = -1
    init_param: Init | None = Init()

    def notes(self):
        return [Remark("key_length", "2048 is used")] if self.key_length < 2048 else []


def review_fit(usage):
    faults = [Remark("", "test_data needs a model")] if "test_data" in usage.inputs and not usage.has_model else []
    if len(usage.parameters) > 2 and usage.parameters[GUEST].max_iter > 99:
        faults.append(Remark("max_iter", "too many for several hosts"))
    return Review(tuple(faults))


BOTH = {"guest": "nowhere:run", "host": "nowhere:run"}
LEARNS = {"takes_model": True, "gives_model": True}
FIT = Module(
    *("Fit", "", FitParameters, BOTH),
    required_roles=("guest", "host"),
    inputs=("train_data", "validate_data", "test_data"),
    messages=(Message("sum", "host", "guest", "a sum"),),
    agreed=("max_iter", "init_param.method"),
    review=review_fit,
    **LEARNS,
)
MODULES = {
    "Probe": PROBE,
    "Fit": FIT,
    "Reader": Module("Reader", "", ReaderParameters, BOTH, needs_input=False),
    "Scale": Module("Scale", "", Parameters, BOTH, inputs=("data",), **LEARNS),
    "Evaluation": Module("Evaluation", "", Parameters, {"guest": "nowhere:run"}, inputs=("data",), data_outputs=0),
}
MODULES["Evaluation"] = replace(MODULES["Evaluation"], when_predicting="if_listed")


def component(module, model=None, **inputs):
    wires = {"data": {name: [source] for name, source in inputs.items()}, "model": [model] if model else []}
    return {"module": module, "input": wires, "output": {"data": ["data"], "model": ["model"]}}


def reads(name):
    return {"reader": {"table": {"namespace": "n", "name": name}}}


def job(*changes):
    """A valid job, then each (dotted path, value) applied to it."""
    documents = {
        "conf": {
            "dsl_version": 2,
            "initiator": {"role": "guest", "party_id": 1},
            "role": {"guest": [1], "host": [2, 3]},
            "component_parameters": {
                "common": {"fit": {"max_iter": 5, "init_param": {"method": "ones"}}},
                "role": {"guest": {"0": reads("of_1")}, "host": {"0": reads("of_2"), "1": reads("of_3")}},
            },
        },
        "dsl": {
            "components": {
                "score": component("Evaluation", data="fit.data"),
                "fit": component("Fit", train_data="scale.data"),
                "scale": component("Scale", data="reader.data"),
                "reader": component("Reader"),
            }
        },
    }
    for path, value in changes:
        *parents, last = path.split(".")
        block = documents
        for key in parents:
            block = block.setdefault(key, {})
        if value is GONE:
            del block[last]
        else:
            block[last] = copy.deepcopy(value)
    return documents


def plan(documents, **options):
    options = {"modules": MODULES, "local_party": None, "peers": (), "seed": 7, **options}
    return plan_job(documents.get("conf"), documents.get("dsl"), **options)


def faults(documents, **options):
    with pytest.raises(Invalid) as caught:
        plan(documents, **options)
    return caught.value.faults


def train(*changes):
    documents = job(*changes)
    return Trained(VERSION, plan(documents).plan)


def predict_job(*changes):
    settings = {"job_type": "predict", "model_version": VERSION}
    return job(("dsl", None), (COMMON, {}), (f"{JOB}.common", settings), *changes)


def test_components_follow_their_inputs_and_have_a_part_for_each_role_of_the_module():
    planned = plan(job())
    assert [c.name for c in planned.plan.components] == ["reader", "scale", "fit", "score"]
    assert planned.plan.component("fit").runners == (GUEST, HOST, HOST_2)
    assert planned.plan.component("score").runners == (GUEST,)
    assert planned.plan.component("score").data_outputs == ()
    assert (planned.plan.timeout, planned.plan.seed, planned.notes) == (DEFAULT_TIMEOUT, 7, ())


def test_narrower_blocks_merge_over_wider_ones():
    fit = plan(
        job(
            (f"{ROLE}.host.1.fit.init_param.high", 4),
            (f"{ROLE}.host.0|1.fit.init_param", {"high": 3, "low": -1}),
            (f"{ROLE}.host.all.fit", {"key_length": 4096, "init_param": {"high": 2}}),
        )
    ).plan.component("fit")
    init = {"method": "ones", "low": -1}
    assert fit.part(GUEST).parameters == {"max_iter": 5, "init_param": {"method": "ones"}}
    assert fit.part(HOST).parameters == {"max_iter": 5, "key_length": 4096, "init_param": {**init, "high": 3}}
    assert fit.part(HOST_2).parameters["init_param"] == {**init, "high": 4}


@pytest.mark.parametrize(
    "changes",
    [
        [("conf.dsl_version", "2"), ("conf.role.host", ["2", "3"]), ("conf.initiator.party_id", "1")],
        [("conf.dsl_version", GONE)],
        [("conf.dsl_version", GONE), (f"{JOB}.dsl_version", 2)],
        [(f"{ROLE}.guest", reads("of_1"))],
        [(f"{DSL}.fit.module", "fIT"), (f"{DSL}.fit.provider", "fate"), (f"{DSL}.fit.CodePath", "x")],
        [("conf.dsl", job()["dsl"]), ("dsl", None)],
        [("conf.conf_path", "a.json"), ("dsl.provider", "fate"), ("conf.role.arbiter", [])],
        [(f"{DSL}.score.output", GONE), (f"{DSL}.scale.output.cache", ["cache"])],
        [(f"{ROLE}.host.0.score.need_run", False)],
    ],
)
def test_fates_habits_give_the_same_plan(changes):
    assert plan(job(*changes)) == replace(plan(job()), dsl=job(*changes)["dsl"] or job()["dsl"])


def test_a_party_may_hold_several_roles_and_a_member_may_skip_a_local_step():
    planned = plan(job(("conf.role.host", [1, 2]), ("conf.role.arbiter", [1]), (f"{ROLE}.host.scale.need_run", False)))
    assert planned.plan.members == (GUEST, Member("host", 1), HOST, Member("arbiter", 1))
    assert [part.run for part in planned.plan.component("scale").parts] == [True, False, False]


@pytest.mark.parametrize(
    ("path", "value", "suffix", "words"),
    [
        ("conf.initiator", GONE, "", "missing"),
        ("conf.initiator", {"role": "host", "party_id": 1}, "", "not a member"),
        ("conf.initiator.role", "gest", "", '"guest"?'),
        ("conf.role", GONE, "", "missing"),
        ("conf.role", {"guest": None, "host": []}, "", "empty"),
        ("conf.role.host", [2, True], "[1]", "party id"),
        ("conf.role.host", [2, "2"], "[1]", "twice"),
        ("conf.role.hots", [4], "", '"host"?'),
        ("conf.job_parameter", {}, "", '"job_parameters"?'),
        ("conf.dsl_version", "1", "", "version 1"),
        ("conf.dsl_version", 3, "", "must be 2"),
        (f"{JOB}.common.timeuot", 1, "", '"timeout"?'),
        (f"{JOB}.common.timeout", float("nan"), "", "finite"),
        (f"{JOB}.task_cores", 0, "", "from 1"),
        (f"{JOB}.common.job_type", "fit", "", '"predict"'),
        (f"{JOB}.role.host.0.auto_retries", -2, "", "greater than or equal to 0"),
        (f"{JOB}.common.inheritance_info", {"job_id": "1"}, ".job_id", "id of a job"),
        (f"{COMMON}.fit.max_itre", 1, "", '"max_iter"?'),
        (f"{COMMON}.fit.init_param.methd", 1, "", '"method"?'),
        (f"{COMMON}.fit.max_iter", 0, "", "greater than or equal to 1"),
        (f"{COMMON}.fit.max_iter", float("inf"), "", "finite"),
        (f"{COMMON}.fit.max_iter", 100, "", "several hosts"),
        (f"{COMMON}.fit.columns", "all", "", "-1, or a valid list"),
        (f"{COMMON}.fit.init_param", {"low": 2}, "", "low is above high"),
        (f"{COMMON}.fit", [], "", "object"),
        (f"{ROLE}.host.0|1.fit.init_param", {"low": 2}, "", "low is above high"),
        (f"{ROLE}.host.0|1.fit.max_itre", 1, "", '"max_iter"?'),
        (f"{ROLE}.host.0.reader.tabel", 1, "", '"table"?'),
        (f"{ROLE}.host.0.score.ned_run", False, "", '"need_run"?'),
        (f"{ROLE}.host.0.reader.table.name", "\ud800", "", "Unicode"),
        (f"{ROLE}.host.0.reader.table.name", GONE, "", "required"),
        (f"{ROLE}.host.1", GONE, ".reader.table", "required"),
        (f"{ROLE}.host.2", {}, "", "from 0 to 1"),
        (f"{ROLE}.host.0,1", {}, "", '"0|1"'),
        (f"{ROLE}.arbiter", {"0": {}}, "", "no arbiter"),
        (f"{ROLE}.host.1.fit.max_iter", 6, "", "5 for guest 1 but 6 for host 3"),
        (f"{ROLE}.guest.0.fit.init_param.method", "zeros", "", "one value"),
        (f"{ROLE}.host.1.fit.need_run", False, "", "one value"),
        (f"{DSL}.fit.module", "Fitt", "", '"Fit"?'),
        (f"{DSL}.score.inptu", {}, "", '"input"?'),
        (f"{DSL}.fit.input.data.validat_data", ["scale.data"], "", '"validate_data"?'),
        (f"{DSL}.fit.input.data.train_data", ["scal.data"], "[0]", '"scale"?'),
        (f"{DSL}.fit.input.data.train_data", ["scale.dta"], "[0]", '"data"?'),
        (f"{DSL}.fit.input.data.train_data", ["scale"], "[0]", "COMPONENT.OUTPUT"),
        (f"{DSL}.fit.input.data.train_data", ["scale.data", "reader.data"], "", "one source"),
        (f"{DSL}.fit.input.data", {}, "", "needs an input"),
        (f"{DSL}.fit.input.model", ["scale.model"], "[0]", "model of Scale"),
        (f"{DSL}.fit.input.model", ["pipeline.fit.model"], "[0]", "predict"),
        (f"{DSL}.fit.input.cache", ["scale.cache"], "", "not supported"),
        (f"{DSL}.fit", component("Fit", test_data="scale.data"), "", "needs a model"),
        (f"{DSL}.next", component("Scale", data="score.data"), ".input.data.data[0]", "Evaluation lacks it"),
        (f"{DSL}.{'x' * 200}", {"module": "Probe"}, "", "1 to 100"),
        (f"{DSL}.FIT", {"module": "Probe"}, "", "letter case"),
        (f"{DSL}.score.output.data", ["a/b"], "[0]", "1 to 100"),
        ("dsl", None, ".components", "no DSL"),
    ],
)
def test_one_mistake_is_one_fault_where_it_was_written(path, value, suffix, words):
    (fault,) = faults(job((path, value)))
    assert fault.path == path + suffix
    assert words in fault.message


def test_every_fault_is_reported_at_once():
    found = faults(
        job(
            ("conf.initiator", GONE),
            ("conf.role.guest", [1, 4]),
            (f"{DSL}.a", component("Probe", data="a.data")),
            (f"{DSL}.b", component("Probe", data="c.data")),
            (f"{DSL}.c", component("Nothing", data="b.data")),
            (f"{COMMON}.fit.colums", []),
            (f"{ROLE}.host.0.fit.max_iter", 9),
        )
    )
    cycles = [fault for fault in found if "cycle" in fault.message]
    assert len(cycles) == 2
    assert {fault.path for fault in found if fault not in cycles} == {
        *("conf.initiator", "conf.role.guest", f"{DSL}.c.module", f"{COMMON}.fit.colums"),
        *(f"{ROLE}.host.0.fit.max_iter", f"{ROLE}.guest.1.reader.table"),
    }


@pytest.mark.parametrize("hosts", [GONE, None, []])
def test_a_module_names_the_role_that_the_job_lacks(hosts):
    (fault,) = faults(job(("conf.role.host", hosts), (f"{ROLE}.host", GONE)))
    assert (fault.path, "conf.role.host" in fault.message) == (f"{DSL}.fit.module", True)


def test_version_1_is_recognised_by_its_shape():
    (fault,) = faults(job(("conf.dsl_version", GONE), ("conf.algorithm_parameters", {})))
    assert "version 1" in fault.message


@pytest.mark.parametrize(
    ("conf", "words"),
    [({"components": {}}, "this is a DSL"), ({"file": "a.csv", "table_name": "a", "namespace": "b"}, "fedflow upload")],
)
def test_another_file_in_place_of_the_conf_is_recognised(conf, words):
    (fault,) = faults(job(("conf", conf)))
    assert (fault.path, words in fault.message) == ("conf", True)


def test_a_paired_site_takes_only_its_own_jobs_with_its_own_peers():
    assert plan(job(), local_party=1, peers=[2, 3]).plan.parties == (1, 2, 3)
    unpaired, foreign = faults(job(), local_party=2, peers=[1])
    assert (unpaired.path, foreign.path) == ("conf.role.host[1]", "conf.initiator.party_id")
    assert "fedflow party add" in unpaired.message


def test_job_parameters_reach_the_plan_and_the_initiators_value_wins():
    roles = {"guest": {"0": {"task_cores": "2"}}, "host": {"task_cores": 8}}
    planned = plan(job((JOB, {"timeout": 1.5, "common": {"task_parallelism": 3, "task_cores": 2}, "role": roles})))
    assert (planned.plan.timeout, planned.plan.cores, planned.plan.parallelism) == (1.5, 2, 3)
    assert [note.path for note in planned.notes] == [f"{JOB}.role.host.task_cores"]


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (f"{JOB}.common.timeout", 0, "259200"),
        (f"{JOB}.common.timeout", "soon", "259200"),
        (f"{JOB}.common.timeout", True, "259200"),
        (JOB, {"work_mode": 0, "common": {"eggroll_run": {}, "auto_retries": 0}}, "eggroll_run, work_mode"),
        (JOB, {"processors_per_node": 4, "align_task_input_data_partition": True}, "processors_per_node"),
        (f"{DSL}.fit.need_deploy", True, "no effect"),
        (f"{COMMON}.fitt", {"a": 1}, '"fit"?'),
        (f"{COMMON}.fit.key_length", 1024, "2048"),
    ],
)
def test_what_is_not_taken_as_written_gets_one_note(path, value, words):
    planned = plan(job((path, value)))
    (note,) = planned.notes
    assert (note.path, words in note.message, planned.plan.timeout) == (path, True, DEFAULT_TIMEOUT)


def test_a_party_sees_only_common_parameters_and_its_own():
    documents = job(
        ("conf.dsl", job()["dsl"]),
        (f"{JOB}.common.role_parameters", {"guest": "of_1"}),
        (f"{JOB}.role", {"guest": {"0": {"user": "of_1"}}, "host": {"1": {"user": "me"}}}),
        (f"{ROLE}.host.0|1.fit.key_length", 4096),
    )
    whole = plan(documents).plan
    seen = conf_for_party(documents["conf"], whole, 3)
    assert not any(secret in json.dumps(seen) for secret in ("of_1", "of_2"))
    assert seen["component_parameters"]["role"] == {"host": {"1": {**reads("of_3"), "fit": {"key_length": 4096}}}}
    assert seen["job_parameters"]["role"] == {"host": {"1": {"user": "me"}}}
    own = conf_for_member(seen, whole.for_party(3), HOST_2)
    assert (
        own == conf_for_member(documents["conf"], whole, HOST_2) == {**seen, "local": {"role": "host", "party_id": 3}}
    )


PREDICT_DSL = {
    "components": {
        "reader": {"module": "Reader", "output": {"data": ["data"]}},
        "scale": {**component("Scale", "pipeline.scale.model", data="reader.data"), "output": {"data": ["data"]}},
        "fit": {**component("Fit", "pipeline.fit.model", test_data="scale.data"), "output": {"data": ["data"]}},
    }
}


def test_deploying_leaves_out_evaluation_and_validation():
    trained = train(
        (f"{DSL}.held_out", component("Reader")),
        (f"{COMMON}.held_out", reads("v")["reader"]),
        (f"{DSL}.rescale", component("Scale", "scale.model", data="held_out.data")),
        (f"{DSL}.fit.input.data.validate_data", ["rescale.data"]),
    )
    assert (
        predict_dsl(trained.plan, MODULES, None) == predict_dsl(trained.plan, MODULES, ["scale", "fit"]) == PREDICT_DSL
    )
    rescale = predict_dsl(trained.plan, MODULES, ["rescale"])["components"]["rescale"]
    assert rescale["input"]["model"] == ["pipeline.scale.model"]


@pytest.mark.parametrize(("names", "words"), [(["fitt"], '"fit"?'), (["fit"], "deploy it too"), ([], "at least one")])
def test_a_deployment_that_could_not_score_is_refused(names, words):
    with pytest.raises(Invalid) as caught:
        predict_dsl(train().plan, MODULES, names)
    assert words in str(caught.value)


def test_a_predict_dsl_must_use_the_trained_models():
    check_predict_dsl(PREDICT_DSL, train().plan, MODULES)
    for source, words in [("pipeline.scale.model", "model of Scale"), ("pipeline.fitt.model", 'mean "fit"')]:
        with pytest.raises(Invalid, match=words):
            check_predict_dsl(
                job(("dsl", PREDICT_DSL), (f"{DSL}.fit.input.model", [source]))["dsl"], train().plan, MODULES
            )


def test_a_predict_job_inherits_parameters_and_reads_the_trained_models():
    documents = predict_job((f"{COMMON}.fit.max_iter", 1))
    assert (wanted_model(documents["conf"]), wanted_model(job()["conf"])) == ((None, VERSION), None)
    planned = plan(documents, trained=train())
    fit = planned.plan.component("fit")
    assert (planned.dsl, planned.plan.trained_by) == (PREDICT_DSL, VERSION)
    assert fit.model == Source(component="fit", output="model", trained=True)
    assert fit.part(HOST).parameters == {"max_iter": 1, "init_param": {"method": "ones"}}
    deployed = predict_dsl(train().plan, MODULES, ["scale"])
    assert plan(documents, trained=train(), deployed_dsl=deployed).dsl == deployed
    assert plan({**documents, "dsl": PREDICT_DSL}, trained=train(), deployed_dsl=deployed).dsl == PREDICT_DSL


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ((f"{ROLE}.guest", GONE), f"{ROLE}.guest.0.reader.table"),
        (("conf.role.host", [3, 2]), "conf.role"),
        ((f"{JOB}.common.model_id", "guest-5#model"), f"{JOB}.common.model_id"),
        (("dsl", job()["dsl"]), f"{DSL}.fit.input.data.train_data"),
    ],
)
def test_a_predict_job_must_suit_its_model(change, path):
    assert [fault.path for fault in faults(predict_job(change), trained=train())] == [path]


def test_a_predict_job_needs_a_model_that_this_site_coordinated():
    for trained in (None, replace(train(), plan=train().plan.for_party(2))):
        (fault,) = faults(predict_job(("dsl", PREDICT_DSL)), trained=trained)
        assert fault.path == f"{JOB}.common.model_version"


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


WORDS = st.sampled_from(
    [
        *("", "0", "0|1", "all", "guest", "host", "role", "common", "data", "model", "fit", "fit.data", "Fit", "dsl"),
        *("pipeline.fit.model", "need_run", "timeout", "predict", "\udc00", "²", "a\n", "9" * 5000),
    ]
)
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, False, -1, 0, 1, 2, 10**400, 0.5, float("nan")]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)
EDITS = st.lists(st.tuples(st.integers(0, 999), st.none() | WORDS, VALUES), min_size=1, max_size=3)


@settings(max_examples=120, derandomize=True, database=None, deadline=None)
@given(st.booleans(), EDITS)
def test_any_json_gives_a_plan_or_faults(predicting, edits):
    documents = predict_job(("dsl", PREDICT_DSL)) if predicting else job((f"{JOB}.common.timeout", 5))
    for position, new_key, value in edits:
        everywhere = list(places(documents))
        holder, key = everywhere[position % len(everywhere)]
        holder[new_key if new_key is not None and isinstance(holder, dict) else key] = copy.deepcopy(value)
    wanted_model(documents["conf"])
    try:
        planned = plan(documents, trained=train() if predicting else None)
    except Invalid as error:
        assert error.faults
        assert all(fault.path.split(".")[0].split("[")[0] in ("conf", "dsl") for fault in error.faults)
        str(error).encode()
    else:
        assert type(planned.plan).model_validate_json(planned.plan.model_dump_json()) == planned.plan
        json.dumps(conf_for_party(documents["conf"], planned.plan, 2), allow_nan=False, ensure_ascii=False).encode()


def test_endless_nesting_is_a_fault():
    nested = []
    for _ in range(5000):
        nested = [nested]
    documents = job()
    documents["conf"]["provider"] = nested
    assert "nested" in faults(documents)[0].message
