from fedflow.spec.predicting import predict_dsl
from tests.spec.test_planning import COMMON, DSL, GONE, HOST, MODULES, ROLE, faults, plan, predict_job, train

HELD_OUT = {"namespace": "n", "name": "held_out"}


def test_a_reader_that_a_predict_conf_leaves_out_keeps_a_held_out_table_and_never_a_training_one():
    reader = {"module": "Reader", "output": {"data": ["data"]}}
    trained = train(
        (f"{DSL}.later", reader),
        (f"{DSL}.fit.input.data.validate_data", ["later.data"]),
        (f"{COMMON}.later", {"table": HELD_OUT}),
    )
    dsl = predict_dsl(trained.plan, MODULES, None)
    assert all(".reader.table" in f.path for f in faults(predict_job(("dsl", dsl), (ROLE, GONE)), trained=trained))

    changes = ("dsl", dsl), (f"{DSL}.later", reader), (f"{DSL}.scale.input.data.data", ["later.data"])
    planned = plan(predict_job(*changes), trained=trained)
    assert planned.plan.component("later").part(HOST).parameters == {"table": HELD_OUT}
    assert f"{DSL}.later" in [note.path for note in planned.notes]
    partly = predict_job(*changes, (f"{ROLE}.guest.0.later", {"table": HELD_OUT}))
    assert all(".later.table" in fault.path for fault in faults(partly, trained=trained))
