import bz2
import datetime
import gzip
import io
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedflow.components import data_transform, homo_lr, intersection
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import read_parquet
from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Invalid
from fedflow.spec.members import Member
from fedflow.store.intake import Options, convert, parquet, records

FILES = Path(__file__).parent / "intake"
CLEAN = {"id": ["c01", "c02", "c03"], "y": [1, 0, 1], "age": [34, 51, 29], "income": [52000.5, 61000.0, 48250.25]}
ROWS = [list(CLEAN), *map(list, zip(*CLEAN.values(), strict=True))]
GUEST, HOST = Member("guest", 1), Member("host", 2)


def workbook(formats=None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()  # its first sheet stays empty
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
    book.save(file)
    return file.getvalue()


def rezipped(content, old=b"", new=b"", **more):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as after:
        for name, data in ({name: before.read(name).replace(old, new) for name in before.namelist()} | more).items():
            after.writestr(name, data)
    return file.getvalue()


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "id\na\n")
    return file.getvalue()


def parquet_of(columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")

    def load(content, **options):
        (folder / "source.csv").write_bytes(content)
        try:
            with (folder / "table").open("wb") as target:
                converted = convert(folder / "source.csv", target, Options(**options))
        finally:
            assert len(list(folder.iterdir())) == 2, "a scratch file is left"
        return read_parquet(folder / "table"), " ".join(converted.notes)

    return load


SAME = {
    "gzip": (gzip.compress((FILES / "semicolon-decimal-comma.csv").read_bytes()), "gzip"),
    "excel": (workbook(Data=ROWS), 'sheet "Data"'),
    "excel with a title": (workbook(Data=[["Report"], [], *([None, *row] for row in ROWS)]), "line 3"),
    "excel with a gap": (workbook({"F9": "0.00"}, Data=[*ROWS[:2], [], *ROWS[2:]]), "1 empty row"),
    "excel of a wrong size": (rezipped(workbook(Data=ROWS), b'ref="A1:D4"', b'ref="A1:B2"'), "Excel"),
    "gzipped excel": (gzip.compress(workbook(Data=ROWS)), "gzip"),
    "parquet": (parquet_of({"y": CLEAN["y"], **CLEAN}), 'column "id"'),
    "parquet from pandas": (parquet_of({"y": CLEAN["y"], **CLEAN, "__index_level_0__": [4, 2, 0]}), "pandas"),
}


@pytest.mark.parametrize("kind", SAME)
def test_each_kind_of_file_is_told_by_its_content_and_gives_the_table_of_a_clean_csv(load, kind):
    table, notes = load(SAME[kind][0])
    assert table.rows.equals(load((FILES / "clean.csv").read_bytes())[0].rows)
    assert SAME[kind][1] in notes


def test_a_sheets_cells_keep_their_padding_their_digits_and_their_saved_values(load):
    rows = [
        ["ID", "day", "at", "share", "sum", "flag", "code", "note"],
        [7, datetime.date(2024, 2, 1), datetime.datetime(2024, 2, 1), 1.234, "=1+1", True, 1234, "two\nlines"],
        [1e14, None, datetime.datetime(2024, 2, 1, 8, 30), 0.1 + 0.7, "#N/A", False, 123456, "1,5"],
    ]
    content = workbook({"A2": "000", "D2": "0.0", "G2": "000\\-00", "G3": "000\\-00"}, Other=ROWS, Data=rows)
    table, _ = load(rezipped(content, b"<f>1+1</f><v />", b"<f>1+1</f><v>2</v>"), sheet="Data")
    assert table.rows.to_pydict() == {
        "ID": ["007", "100000000000000"],
        "day": ["2024-02-01", None],
        "at": ["2024-02-01 00:00:00", "2024-02-01 08:30:00"],
        "share": [1.234, 0.1 + 0.7],
        "sum": [2, None],
        "flag": [1, 0],
        "code": ["012-34", "1234-56"],
        "note": ["two\nlines", "1,5"],
    }


def test_a_decimal_comma_in_a_sheets_text_leaves_its_numbers_alone(load):
    table, _ = load(workbook(Data=[["id", "x"], ["a", 1.234], ["b", "1,234"]]), decimal=",")
    assert table.rows["x"].to_pylist() == [1.234, 1.234]


def test_a_number_that_excel_may_have_rounded_is_pointed_out(load):
    assert "cell A3" in load(workbook(Data=[["id"], [1], [9e17]]))[1]


def test_parquet_keeps_its_types_and_its_ids_become_text(load):
    columns = {
        "id": [2**62 + 1, 7],
        "postcode": ["75001", "NULL"],
        "kind": pa.array(["a", None]).dictionary_encode(),
        "flag": [True, None],
        "small": pa.array([0.5, float("nan")], pa.float32()),
        "price": [Decimal("19.99"), Decimal("0.07")],
        "at": [datetime.datetime(2024, 2, 1, 8, 30), datetime.datetime(2024, 2, 1, 8, 30, 0, 5)],
    }
    assert repr(load(parquet_of(columns))[0].rows.to_pydict()) == repr(
        {
            "id": [str(2**62 + 1), "7"],
            "postcode": ["75001", "NULL"],
            "kind": ["a", None],
            "flag": [1, None],
            "small": [0.5, None],
            "price": [19.99, 0.07],
            "at": ["2024-02-01 08:30:00", "2024-02-01 08:30:00.000005"],
        }
    )


REFUSED = [
    (workbook(A=ROWS, B=ROWS), {}, '"A", "B".*`sheet`'),
    (workbook(Data=ROWS), {"sheet": "Dta"}, '`sheet`.*"Data"'),
    (workbook(Data=ROWS), {"delimiter": ";"}, "`delimiter` does not apply"),
    (workbook(Data=[*ROWS, [], ROWS[1]]), {}, '"c01".*lines 2 and 6'),
    (workbook(Data=ROWS[1:]), {}, "looks like data.*`head`"),
    (workbook(Data=[*ROWS, ["c04", 1, 1, 1, None, "stray"]]), {}, 'Column 6 has no name.*"stray" on line 5'),
    (workbook(Data=[["id", "x"], ["a", "=1+1"]]), {}, "cell B2 has no saved value"),
    (workbook(Data=[["id", "x"], ["a", "1,234"]]), {}, "cell B2.*`decimal`"),
    (rezipped(workbook(Data=ROWS), b'<row r="4"', b'<row r="4000000000"'), {}, "rows that Excel allows"),
    (rezipped(workbook(Data=ROWS), b"</sheetData>", b""), {}, "damaged"),
    (workbook(Data=ROWS)[:-50], {}, "damaged"),
    (workbook(), {}, "no rows"),
    (zipped("rows.csv"), {}, "zip archive.*Unpack"),
    (zipped("content.xml"), {}, r"\.ods"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", {}, r"\.xls\b"),
    (bz2.compress(b"id\na\n"), {}, "bzip2"),
    (gzip.compress(b"id\na\n")[:-4], {}, "cut short"),
    (gzip.compress(gzip.compress(b"id\na\n")), {}, "twice"),
    (parquet_of(CLEAN)[:-9], {}, "Parquet file is damaged"),
    (parquet_of(CLEAN), {"head": False}, "`head`"),
    (parquet_of({"id": ["a"], "tags": [[1]]}), {}, '"tags" holds list'),
    (parquet_of({"id": ["a", "b", "a"]}), {}, '"a".*rows 1 and 3'),
    (parquet_of({"id": ["a", None]}), {}, "empty on row 2"),
    (parquet_of({"id": [2.0**60]}), {}, "ids as text"),
    (parquet_of({"id": [1.5]}), {}, "ids as text"),
    (parquet_of({"id": [1, 2], "x": [0, float("inf")]}), {}, '"x" holds an infinity on row 2'),
    (parquet_of({"id": [1], "x": pa.array([2**63], pa.uint64())}), {}, '"x".*uint64'),
    (parquet_of({"id": pa.array([], pa.string())}), {}, "no rows"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_refusal_names_the_cause_the_place_and_the_option(load, content, options, message):
    with pytest.raises(Invalid, match=message):
        load(content, **options)


@pytest.mark.parametrize(("kind", "places"), [("excel", "lines 2 and 5"), ("parquet", "rows 1 and 4")])
def test_rows_are_counted_across_batches(load, monkeypatch, kind, places):
    monkeypatch.setattr(records, "BATCH_CHARACTERS", 1)
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 1)
    with pytest.raises(Invalid, match=places):
        load(workbook(Data=[*ROWS, ROWS[1]]) if kind == "excel" else parquet_of({"id": list("abca")}))


PIECES = [*'",\n\r -', '""', "a", "1", "\r\n", "---", "\xa0", "a,1\n", '"b",2\n', '"c\nd",3\n', ",\n"]


@settings(max_examples=80, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.integers(1, 20))
def test_whole_blocks_of_any_size_give_what_single_records_do(tmp_path_factory, pieces, size):
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes("".join(pieces).encode())

    def read(name, value):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(records, name, value)
            try:
                batches = list(records.read_batches(path, "utf-8", 1, ",", 2))
            except Invalid as error:
                return error.message
        rows = [row for b in batches for row in zip(b.lines, *(c.to_pylist() for c in b.columns), strict=True)]
        return rows, sum(batch.skipped for batch in batches)

    assert read("BATCH_CHARACTERS", size) == read("_parse_whole_lines", lambda *_: None)


def sample(load, name):
    return load((FILES / f"{name}.csv").read_bytes())[0]


def transformed(table, **parameters):
    given = Given({"with_label": True, **parameters}, {"data": table})
    return run_in_memory(data_transform.MODULE, {GUEST: given}).produced[GUEST].tables[0]


def test_a_file_of_ids_alone_intersects_with_a_clean_one(load):
    members = {GUEST: sample(load, "clean"), HOST: sample(load, "ids-only")}
    run = run_in_memory(intersection.MODULE, {member: Given({}, {"data": table}) for member, table in members.items()})
    assert [sorted(run.produced[member].tables[0].rows["id"].to_pylist()) for member in members] == [["c02", "c03"]] * 2


def test_a_fractional_label_fails_as_an_integer_and_is_named(load):
    with pytest.raises(TaskError, match=r"\by\b"):
        transformed(sample(load, "fractional-label"), label_type="int")


def test_a_column_of_text_passes_as_text_and_fails_by_name_as_a_feature(load):
    table = transformed(sample(load, "text-and-blanks"), exclusive_data_type={"city": "str"})
    assert table.rows["city"].to_pylist() == ["Lyon", None, "=1+1"]
    with pytest.raises(TaskError, match="city"):
        run_in_memory(homo_lr.MODULE, dict.fromkeys((GUEST, HOST), Given({}, {"train_data": table})))
