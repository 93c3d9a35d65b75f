import pyarrow as pa
import pytest
from pydantic import ValidationError

from fedflow.components.reader import MODULE, ReaderParameters
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.members import Member
from fedflow.spec.module import TableName


def test_the_table_is_handed_on_unchanged_and_described():
    local, table = Member("local", 0), Table(pa.table({"sid": ["a", "b"], "x": [1, None]}))
    given = Given({"table": {"namespace": "shop", "name": "sales"}}, {"table": table})
    produced = run_in_memory(MODULE, {local: given}).produced[local]
    assert produced.tables == {0: table}
    assert produced.summary == {"table": "shop.sales", "count": 2, "id_column": "sid", "column_count": 2}


@pytest.mark.parametrize("key", ["name", "table_name"])
def test_either_spelling_names_the_source_table(key):
    parameters = ReaderParameters.model_validate({"table": {"namespace": "shop", key: "sales"}})
    assert parameters.source_table() == TableName("shop", "sales")


@pytest.mark.parametrize(
    ("given", "path"),
    [({}, ("table",)), ({"table": None}, ("table",)), ({"table": {"name": "sales"}}, ("table",))],
)
def test_a_member_without_a_table_is_a_fault(given, path):
    with pytest.raises(ValidationError) as caught:
        ReaderParameters.model_validate(given)
    assert [fault["loc"] for fault in caught.value.errors()] == [path]


def test_a_member_that_does_not_run_needs_no_table():
    assert ReaderParameters.model_validate({"need_run": False}).source_table() is None
