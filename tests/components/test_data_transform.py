import pyarrow as pa
import pytest
from pydantic import ValidationError

from fedflow.components.data_transform import MODULE, DataTransformParameters
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

GUEST, HOST = Member("guest", 1), Member("host", 2)


def table(**columns):
    count = len(next(iter(columns.values())))
    return Table(pa.table({"id": pa.array([f"c{row}" for row in range(count)], pa.string()), **columns}))


def transform(data, model=None, **parameters):
    return run_in_memory(MODULE, {GUEST: Given(parameters, {"data": data}, model)}).produced[GUEST]


def column(produced, name="x"):
    return produced.tables[0].rows[name].to_pylist()


def test_the_label_keeps_its_name_and_comes_before_the_features():
    output = transform(table(x=[1, 2], Target=[1.0, 0.0]), with_label=True, label_name="target").tables[0]
    assert output.label == "Target"
    assert output.rows.schema == pa.schema({"id": pa.string(), "Target": pa.int64(), "x": pa.float64()})


def test_without_a_label_y_is_a_feature():
    output = transform(table(y=[1, 0], x=[1, 2])).tables[0]
    assert (output.label, output.features) == (None, ["y", "x"])


def test_a_table_of_ids_alone_passes():
    ids = Table(pa.table({"id": ["007", "7"]}))
    assert transform(ids, missing_fill=True).tables[0] == ids


@pytest.mark.parametrize(
    ("data", "parameters", "message"),
    [
        (table(y=[0, 0.7, 1.2]), {"with_label": True}, "column 'y', 0.7 is not a 64-bit integer.*label_type"),
        (table(y=[1, None]), {"with_label": True}, "label 'y' is missing in 1 rows"),
        (table(x=[1]), {"with_label": True}, "no label column 'y'"),
        (table(city=["1", None, "Lyon", "2"]), {}, "column 'city', 'Lyon' is not.*exclusive_data_type"),
        (table(x=["1", "2.5"]), {"data_type": "int"}, "column 'x', '2.5' is not"),
        (table(x=[1.0, float("inf")]), {}, "column 'x', inf is not a finite number"),
        (table(x=[]), {}, "no rows"),
        (table(x=[1]), {"exclusive_data_type": {"z": "str"}}, "names 'z'"),
        (table(x=[1]), {"missing_fill": True, "default_value": [1, 2]}, "default_value lists 2 values"),
        (table(x=[1]), {"missing_fill": True, "default_value": 0.5, "data_type": "int"}, "default_value.*column 'x'"),
    ],
)
def test_what_does_not_fit_fails_and_is_named(data, parameters, message):
    with pytest.raises(TaskError, match=message):
        transform(data, **parameters)


def test_text_stays_text_and_blanks_stay_missing():
    data = table(city=["NA", None, "=1+1"], x=[" 0.5", "", "NULL"], big=["9007199254740993", "1", None])
    produced = transform(data, exclusive_data_type={"CITY": "Str", "big": "long"})
    assert column(produced, "city") == ["NA", None, "=1+1"]
    assert column(produced) == [0.5, None, None]
    assert column(produced, "big") == [9007199254740993, 1, None]


def test_a_shared_type_may_name_a_column_that_one_party_has():
    shared = {"exclusive_data_type": {"city": "str"}}
    members = {GUEST: Given(shared, {"data": table(city=["Lyon"])}), HOST: Given(shared, {"data": table(x=[1])})}
    run = run_in_memory(MODULE, members)
    assert (column(run.produced[GUEST], "city"), column(run.produced[HOST])) == (["Lyon"], [1.0])
    assert not run.transcript


@pytest.mark.parametrize(("method", "fill"), [("min", 1), ("MAX", 7), ("mean", 3.5), ("designated", 9), (None, 9)])
def test_missing_values_are_filled_by_the_method(method, fill):
    data = table(x=[1, None, 2, 4, 7, float("nan")])
    produced = transform(data, missing_fill=True, missing_fill_method=method, default_value=9)
    assert column(produced) == [1, fill, 2, 4, 7, fill]
    assert produced.summary["missing_filled"] == {"x": 2}


def test_a_mean_fill_suits_integer_text_and_empty_columns():
    data = table(n=[1, 2, 2, None], city=["a", "NULL", "b", None], empty=pa.nulls(4, pa.string()))
    types = {"n": "int", "city": "str"}
    produced = transform(
        data, missing_fill=True, missing_fill_method="mean", default_value=[0, "other", 0], exclusive_data_type=types
    )
    assert column(produced, "n") == [1, 2, 2, 2]
    assert column(produced, "city") == ["a", "other", "b", "other"]
    assert column(produced, "empty") == [None] * 4


@pytest.mark.parametrize("values", [[1, -999, None], ["1", "-999.0", "?"]])
def test_listed_values_count_as_missing(values):
    assert column(transform(table(x=values), missing_impute=["-999", "?"])) == [1, None, None]


def test_a_listed_zero_also_finds_negative_zero():
    assert column(transform(table(x=[0.0, -0.0, 1.0]), missing_impute=[0])) == [None, None, 1]


def test_outliers_are_replaced_apart_from_missing_values():
    produced = transform(
        table(x=["2", "999", "error", None, "6", "inf"]),
        missing_fill=True,
        default_value=1,
        outlier_replace=True,
        outlier_impute=[999, "error", "inf"],
        outlier_replace_method="mean",
    )
    assert column(produced) == [2, 3, 3, 1, 6, 3]
    assert (produced.summary["missing_filled"], produced.summary["outliers_replaced"]) == ({"x": 1}, {"x": 3})


def test_with_no_list_the_outliers_are_the_missing_values():
    assert column(transform(table(x=[1, None]), outlier_replace=True, outlier_replace_value=5)) == [1, 5]


def test_a_model_replays_on_reordered_columns_with_no_label():
    parameters = {
        "with_label": True,
        "missing_fill": True,
        "missing_fill_method": "mean",
        "outlier_replace": True,
        "outlier_impute": [-1],
        "outlier_replace_method": "max",
    }
    model = transform(table(y=[0, 1], a=[1, 3], b=[10, 30]), **parameters).model
    produced = transform(table(b=[None, 50], extra=["p", "q"], a=[-1, 8]), model)
    assert produced.tables[0] == table(a=[3.0, 8.0], b=[20.0, 50.0])
    assert produced.model == model
    assert column(transform(table(a=[1, 1], b=[1, 1], y=[None, 1]), model), "y") == [None, 1]
    with pytest.raises(TaskError, match="lacks the column 'b'"):
        transform(table(a=[1]), model)


@pytest.mark.parametrize("given", [{"match_id_index": 1}, {"match_id_name": "phone"}])
def test_the_match_id_becomes_the_id_also_when_predicting(given):
    rows = table(a=[1, 2, 3], phone=[70, 80, 70])
    trained = transform(rows, with_match_id=True, **given)
    for produced in (trained, transform(rows, trained.model)):
        assert produced.tables[0].rows.to_pydict() == {"phone": ["70", "80", "70"], "a": [1, 2, 3]}
    with pytest.raises(TaskError, match="in every row"):
        transform(table(a=[1, 2], phone=[70, None]), trained.model)


def test_sparse_output_is_served_with_a_note():
    assert not list(DataTransformParameters().notes())
    assert [note.path for note in DataTransformParameters(output_format="sparse").notes()] == ["output_format"]


def test_a_sparse_model_reads_a_feature_that_the_table_lacks_as_zero():
    trained = transform(table(label=[1], Red=[1], red=[1]), input_format="tag", with_label=True)
    assert trained.tables[0].label == "label"
    replayed = transform(table(red=[1], new=[1]), trained.model).tables[0]
    assert replayed.rows.to_pylist() == [{"id": "c0", "Red": 0, "red": 1}]
    with pytest.raises(TaskError, match="none of the training table's features"):
        transform(table(x0=["red"]), trained.model)


@pytest.mark.parametrize(
    ("data", "parameters", "message"),
    [
        (table(age=[1]), {"input_format": "sparse"}, "'age' does not come from a file of svmlight"),
        (table(x0=[2041]), {"input_format": "tag"}, "'x0' does not come from a file of tag entries"),
        (table(x0=["a=1"]), {"input_format": "tag", "tag_with_value": True}, "file of tag_value"),
        (table(label=[1], x0=[1]), {"input_format": "sparse"}, "set with_label to true"),
    ],
)
def test_a_table_that_does_not_fit_the_input_format_is_refused(data, parameters, message):
    with pytest.raises(TaskError, match=message):
        transform(data, **parameters)


def test_absent_tags_are_filled_only_when_zeros_count_as_missing():
    given = {"input_format": "tag", "tag_with_value": True, "missing_fill": True, "missing_fill_method": "mean"}
    with pytest.raises(ValidationError, match="missing_impute"):
        DataTransformParameters.model_validate(given)
    assert column(transform(table(x=[2, 0, 4]), **given, missing_impute=[0])) == [2, 3, 4]
