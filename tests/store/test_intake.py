import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedflow.runtime.table import read_parquet
from fedflow.spec.errors import Invalid
from fedflow.store.export import csv_chunks
from fedflow.store.intake import Options, convert, records

FILES = Path(__file__).parent / "intake"
CLEAN = {"id": ["c01", "c02", "c03"], "y": [1, 0, 1], "age": [34, 51, 29], "income": [52000.5, 61000.0, 48250.25]}
CLEAN_TEXT = (FILES / "clean.csv").read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("intake")


@pytest.fixture(scope="module")
def load(folder):
    def load(source, **options):
        if not isinstance(source, Path):
            (folder / "source").write_bytes(source.encode() if isinstance(source, str) else source)
            source = folder / "source"
        with (folder / "table").open("wb") as target:
            converted = convert(source, target, Options(**options))
        table = read_parquet(folder / "table")
        assert (converted.rows, [name for name, _ in converted.columns]) == (len(table), table.rows.column_names)
        return table.rows.to_pydict(), converted

    return load


@pytest.mark.parametrize(
    ("name", "noted"),
    [
        ("clean", []),
        ("quoted-header", []),
        ("excel-utf8", ["2 empty rows"]),
        ("semicolon-decimal-comma", ["';'", "decimal comma"]),
        ("title-and-blank-lines", ["line 3", "empty rows"]),
        ("id-not-first", ['column "id"']),
    ],
)
def test_the_same_table_comes_from_each_way_to_save_it(load, name, noted):
    table, converted = load(FILES / f"{name}.csv")
    assert table == CLEAN
    assert converted.columns == (("id", "text"), ("y", "integer"), ("age", "integer"), ("income", "number"))
    assert all(words in note for words, note in zip(noted, converted.notes, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_TEXT.replace(",", "\t").encode("utf-16"),
        CLEAN_TEXT.encode("utf-16-be"),
        CLEAN_TEXT.replace("\n", "\r").rstrip(),
        CLEAN_TEXT.replace("\n", ",\n"),
        CLEAN_TEXT.replace("income\n", "income,\n"),
        CLEAN_TEXT.replace("\n", ",\n").replace("income,", "income"),
        CLEAN_TEXT.replace(",", ", "),
        CLEAN_TEXT.replace(",", "|").replace("income\n", "income\n---|---|---|---\n"),
        CLEAN_TEXT.replace("52000.5", '"52,000.50"').replace("61000", "61 000"),
        CLEAN_TEXT.replace(",", ";").replace(".", ",").replace("61000", "61.000"),
        "sep=;\n" + CLEAN_TEXT.replace(",", ";"),
        "# made by hand, in March\nExported,2024,,\nReport,,,\n" + CLEAN_TEXT,
        CLEAN_TEXT.removeprefix("id"),
    ],
)
def test_other_habits_of_spreadsheets_give_the_same_table(load, content):
    assert load(content)[0] == CLEAN


def test_an_option_names_the_id_column(load):
    table, _ = load(FILES / "id-not-first.csv", id_column="age")
    assert list(table) == ["age", "y", "id", "income"]
    assert table["age"] == ["34", "51", "29"]


def test_a_file_without_a_header_gets_generated_names(load):
    table, _ = load(FILES / "no-header.csv", head=False)
    assert table == dict(zip(["id", "x0", "x1", "x2"], CLEAN.values(), strict=True))


def test_a_row_of_data_can_be_forced_to_be_the_header(load):
    table, converted = load("1,1,0:0.5\n2,0,0:0.25\n", head=True)
    assert table == {"1": ["2"], "1_2": [0], "0:0.5": ["0:0.25"]}
    assert "looks like data" in converted.notes[0]


def test_generated_ids_keep_every_row_and_match_no_other_upload(load):
    first, second = (load(FILES / "duplicate-ids.csv", extend_sid=True)[0] for _ in range(2))
    assert (list(first)[:2], first["id"]) == (["sid", "id"], ["c01", "c02", "c01"])
    assert len({*first["sid"], *second["sid"]}) == 6


def test_ids_come_back_exactly_as_written(load, folder):
    ids = ["007", "7", "1e3", "1000", "900000000000000001", "900000000000000002", "NA"]
    assert load(FILES / "numeric-looking-ids.csv")[0]["id"] == ids
    assert [line.split(",")[0] for line in b"".join(csv_chunks(folder / "table")).decode().splitlines()[1:]] == ids
    table, converted = load("id\na\na \n")
    assert (table["id"], "line 3" in converted.notes[0]) == (["a", "a "], True)


def test_ids_alone_are_a_table(load):
    assert load(FILES / "ids-only.csv")[0] == {"id": ["c02", "c03", "c09"]}


def test_fractions_are_never_truncated(load):
    assert load(FILES / "fractional-label.csv")[0]["y"] == [0.7, 1.2, 0]


def test_blanks_and_null_are_missing_and_a_formula_is_exported_as_text(load, folder):
    table, _ = load(FILES / "text-and-blanks.csv")
    assert (table["city"], table["x0"]) == (["Lyon", None, "=1+1"], [0.5, None, None])
    assert b"c03,1,'=1+1,\r\n" in b"".join(csv_chunks(folder / "table"))


@pytest.mark.parametrize("options", [{}, {"encoding": "gbk"}])
def test_chinese_text_survives_upload_and_download(load, folder, options):
    load(FILES / "gbk.csv", **options)
    rows = list(csv.reader(io.StringIO(b"".join(csv_chunks(folder / "table")).decode())))
    assert rows == [["编号", "y", "地址"], ["c01", "1", '东区,三号"甲"楼'], ["c02", "0", "西区"]]


@pytest.mark.parametrize(
    ("text", "encoding"), [("Orléans", "cp1252"), ("Москва", "cp1251"), ("서울부산", "euc-kr"), ("東京", "shift_jis")]
)
def test_other_legacy_encodings_are_asked_for_and_never_guessed(load, text, encoding):
    content = f"id,city\na,{text}\n".encode(encoding)
    with pytest.raises(Invalid, match=r"line 2.*`encoding`"):
        load(content)
    assert load(content, encoding=encoding)[0]["city"] == [text]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", " +2 ", "\u22123"], [1, None, 2, -3]),
        (["1e3", ".5", "NaN", "2."], [1000.0, 0.5, None, 2.0]),
        (["900000000000000001", "1"], [900000000000000001, 1]),
        (["NA", "FR", "NULL"], ["NA", "FR", None]),
        (["", ""], [None, None]),
    ],
)
def test_a_column_takes_the_narrowest_type_that_loses_nothing(load, cells, values):
    table, _ = load("id,x\n" + "".join(f"r{row},{cell}\n" for row, cell in enumerate(cells)))
    assert repr(table["x"]) == repr(values)


@pytest.mark.parametrize("odd", ["01234", "9" * 20, "12 kg", "inf", "#DIV/0!"])
def test_a_cell_that_turns_numbers_into_text_is_pointed_out(load, odd):
    table, converted = load(f"id,x\na,1\nb,{odd}\n")
    assert table["x"] == ["1", odd]
    assert f'"{odd}" on line 3' in converted.notes[0]


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_an_option_settles_an_ambiguous_number(load, decimal, value):
    assert load("id;x\na;1,234\n", decimal=decimal)[0]["x"] == [value]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (FILES / "no-header.csv", {}, "looks like data.*`head`"),
        (FILES / "duplicate-ids.csv", {}, '"c01".*lines 2 and 4.*`extend_sid`'),
        (FILES / "short-row.csv", {}, "line 3 has 3 values"),
        ("c02\nc03\n", {}, "looks like data"),
        ('id,x\n\na,"two\nlines"\nb,1,2\n', {}, "line 5 has 3 values"),
        ("id,x\na,1,2\nb,3,4\n", {}, "line 2 has 3 values"),
        ('id,x\na,1\nb,"open\nc,2\n', {}, "quoted value on line 3"),
        ('id,x\na,"open\n', {}, "quoted value on line 2"),
        ("id,x\na,1\n ,2\n", {}, "empty on line 3"),
        ("id,x,x\na,1,2\n", {}, 'called "x"'),
        ("id,,x\na,1,2\n", {}, "Column 2 has no name"),
        ("id,x\na,1\nid,x\nb,2\n", {}, "again on line 3"),
        ("id,x\na,1\nTotal,1\n", {}, "line 3, looks like a total"),
        ("id,x\na,1e999\n", {}, "line 2.*too large"),
        ("id,x\na,\0\nb,1\n", {}, "NUL.*line 2"),
        ("id;x\na;1.234\n", {}, "line 2.*`decimal`"),
        ('id,x\na,"1,234"\n', {}, "line 2.*`decimal`"),
        ("id;x;z\na;1,5;2.5\n", {}, "two ways.*`decimal`"),
        ("id x\na 1\n", {}, "`delimiter`"),
        ("id;x\na;1\n", {"delimiter": ","}, "';'.*`delimiter`"),
        (CLEAN_TEXT, {"delimiter": "::"}, "`delimiter`"),
        (CLEAN_TEXT, {"encoding": "hex"}, "`encoding`"),
        (CLEAN_TEXT, {"encoding": "utf-16"}, "`encoding`"),
        (CLEAN_TEXT, {"decimal": "x"}, "`decimal`"),
        (CLEAN_TEXT, {"id_column": "agee"}, '"age"'),
        ("", {}, "no rows"),
        ("id,x\n", {}, "no rows"),
        ('{"id": "a", "x": 1}\n{"id": "b", "x": 2}\n', {}, "JSON"),
        (CLEAN_TEXT, {"sheet": "Data"}, "`sheet` does not apply"),
    ],
)
def test_a_refusal_names_the_cause_the_line_and_the_option(load, source, options, message):
    with pytest.raises(Invalid, match=message):
        load(source, **options)


def test_types_and_ids_are_judged_across_batches(load, monkeypatch):
    monkeypatch.setattr(records, "BATCH_CHARACTERS", 1000)
    text = "id,x,z\n" + "".join(f"r{row},{row},{row}\n" for row in range(100))
    table, _ = load(text + "last,0.5,word\n")
    assert (table["x"], table["z"]) == ([*range(100), 0.5], [*map(str, range(100)), "word"])
    with pytest.raises(Invalid, match="lines 3 and 102"):
        load(text + "r1,1,1\n")


PIECES = [*',,;\t"\n\n\r .-e#', "a", "id", "1", "0", "234", "é", "\ufeff", "NA", "---", "\x1a"]


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["", "id,x\n", "id;x\nb;"]), st.lists(st.sampled_from(PIECES)), st.none() | st.booleans())
def test_any_text_gives_a_table_with_unique_ids_or_a_refusal(load, start, pieces, head):
    try:
        table, _ = load(start + "".join(pieces), head=head)
    except Invalid:
        return
    ids = next(iter(table.values()))
    assert len(set(ids)) == len(ids) > 0
    assert all(value.strip() for value in ids)


def test_a_file_with_too_many_columns_is_refused(load):
    names = ",".join(f"x{index}" for index in range(25_000))
    with pytest.raises(Invalid, match="at most 25,000 columns, not 25,001"):
        load(f"id,{names}\na{',1' * 25_000}\n".encode())
