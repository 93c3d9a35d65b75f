import json
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from fedflow.cli import files
from fedflow.spec.errors import Invalid
from fedflow.store import settings

TOP = Path(__file__).parents[2]


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fedflow", "--help"], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported and "submit" in result.stdout
    assert not imported & {"requests", "rich", "pydantic", "numpy", "pyarrow", "flask", "peewee", "psutil"}


def test_with_no_server_the_error_says_how_to_start_one(shell, tmp_path):
    result = shell.run("list", code=3)
    assert f"fedflow server --home {tmp_path.resolve() / '.fedflow'}" in result.stderr
    assert result.stdout == ""


def test_the_address_that_a_killed_server_left_is_not_dialled(shell, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as successor:
        url = f"http://127.0.0.1:{successor.getsockname()[1]}"
        (tmp_path / "old/run").mkdir(parents=True)
        (tmp_path / "old/run/url").write_text(url)
        error = shell.having(FEDFLOW_URL=url).error("list", "--home", "old", code=3)
        assert "No server is running" in error["message"]
        successor.setblocking(False)
        with pytest.raises(BlockingIOError):
            successor.accept()


def test_a_mistake_in_the_arguments_is_json_too(shell):
    error = shell.error("submit", "--wiat")
    assert error["code"] == "invalid" and "--wait" in error["message"]


def test_asking_a_mistyped_home_for_its_card_does_not_create_it(shell, tmp_path):
    assert "fedflow init" in shell.error("party", "card", "--home", "typo")["message"]
    assert not (tmp_path / "typo").exists()


def test_a_backup_into_a_folder_that_is_missing_does_not_create_it(shell, tmp_path):
    assert "no folder unmounted" in shell.error("backup", "unmounted/site.backup")["message"]
    assert not (tmp_path / "unmounted").exists()


def test_the_examples_are_written_where_the_docs_expect_them_and_over_nothing(shell, tmp_path):
    shell.run("examples")
    for name in ("example.lender.csv", "scorecard/train_dsl.json"):
        assert (tmp_path / "conf/examples" / name).read_bytes() == (TOP / "conf/examples" / name).read_bytes()
    (tmp_path / "conf/examples/example.lender.csv").write_text("mine")
    assert shell.error("examples")["code"] == "conflict"
    assert (tmp_path / "conf/examples/example.lender.csv").read_text() == "mine"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_conf_may_have_any_unicode_encoding(tmp_path, encoding):
    (tmp_path / "conf.json").write_text('{"name": "größe"}', encoding)
    assert files.read_json(tmp_path / "conf.json") == {"name": "größe"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{\n  "a": 1\n  "b": 2}', "line 3, column 3"),
        (b"", "line 1, column 1"),
        (b'{"a": 1, "a": 2}', '"a" twice'),
        (b'{"a": "\xe9"}', "Save it as UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
    ],
    ids=["syntax", "empty", "repeated key", "latin-1", "deep"],
)
def test_a_file_that_is_not_json_is_refused_by_name_and_place(tmp_path, content, complaint):
    (tmp_path / "conf.json").write_bytes(content)
    with pytest.raises(Invalid, match=rf"conf\.json.*{complaint}"):
        files.read_json(tmp_path / "conf.json")


def _job(folder, conf, *dsls):
    for name in dsls:
        (folder / name).write_text(json.dumps(name))
    (folder / "x_conf.json").write_text(json.dumps(conf))
    return files.read_job(folder / "x_conf.json", None)[1]


PREDICT = {"job_parameters": {"common": {"job_type": "predict", "model_version": "1"}}}


@pytest.mark.parametrize(
    ("conf", "beside", "chosen"),
    [
        ({}, ["a_dsl.json", "x_dsl.json"], "x_dsl.json"),
        ({}, ["a_dsl.json"], "a_dsl.json"),
        ({"dsl": {}}, ["x_dsl.json"], None),
        ({"components": {}}, ["a_dsl.json", "b_dsl.json"], None),
        (PREDICT, ["train_dsl.json"], None),
        (PREDICT, ["train_dsl.json", "x_dsl.json"], "x_dsl.json"),
    ],
)
def test_the_dsl_is_found_beside_the_conf(tmp_path, conf, beside, chosen):
    assert _job(tmp_path, conf, *beside) == chosen


def test_several_possible_dsls_are_listed_and_none_is_guessed(tmp_path):
    with pytest.raises(Invalid, match=r"(?s)-d.*a_dsl\.json.*b_dsl\.json"):
        _job(tmp_path, {}, "a_dsl.json", "b_dsl.json")


def test_the_reference_pages_are_up_to_date():
    script = TOP / "docs/reference/generate.py"
    result = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_sample_settings_are_all_commented_out_and_valid_once_uncommented():
    text = (TOP / "conf/fedflow.toml").read_text()
    assert tomllib.loads(text) == {}
    values = tomllib.loads("\n".join(line[1:] for line in text.splitlines() if line[1:2].isalpha()))
    assert settings.check(values).model_fields_set == set(settings.Settings.model_fields)
