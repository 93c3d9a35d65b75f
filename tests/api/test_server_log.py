import json
import logging
import subprocess
import sys

import pytest

from fedflow.logs import ServerFormatter, about
from fedflow.server.log_file import LogFile

WRITER = """
import logging, pathlib, sys
from fedflow.server.log_file import LogFile
file = LogFile(pathlib.Path(sys.argv[1]), 4000, 100)
sys.stdin.read()
for number in range(400):
    file.handle(logging.makeLogRecord({"msg": f"{sys.argv[2]} {number} {'x' * 40}"}))
"""


def record(message, **more):
    return logging.makeLogRecord({"msg": message, "levelname": "INFO", **more})


def test_processes_that_share_a_rotating_file_lose_and_mix_no_line(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "server.log"]
    writers = [subprocess.Popen([*command, name], stdin=subprocess.PIPE) for name in "abcd"]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 4
    lines = [line for path in tmp_path.iterdir() for line in path.read_text().splitlines()]
    assert sorted(lines) == sorted(f"{name} {number} {'x' * 40}" for name in "abcd" for number in range(400))
    assert len(list(tmp_path.iterdir())) > 1


def test_only_the_newest_files_are_kept_even_if_more_were_before(tmp_path):
    (tmp_path / "server.log.7").write_text("old\n")
    file = LogFile(tmp_path / "server.log", 6, 3)
    for number in range(10, 21):
        file.handle(record(str(number)))
    kept = {path.name: path.read_text().split() for path in tmp_path.iterdir()}
    assert kept == {"server.log": ["20"], "server.log.1": ["18", "19"], "server.log.2": ["16", "17"]}


def test_a_users_text_cannot_pass_for_a_line_of_its_own():
    text = "a\n2030-01-01T00:00:00.000Z ERROR forged\r\x1b[2J\u2028\ud800"
    entry = record(text, exc_info=(ValueError, ValueError(text), None), **about(job="1", task=None))
    first, *rest = ServerFormatter("text").format(entry).splitlines()
    assert first.endswith(r" INFO a\n2030-01-01T00:00:00.000Z ERROR forged\r\x1b[2J\u2028\ud800 job=1")
    assert rest
    assert all(line.startswith("    ") and line.isprintable() for line in rest)
    (line,) = ServerFormatter("json", 9999).format(entry).splitlines()
    found = json.loads(line)
    assert (found["message"], found["job"], found["site"], "task" in found) == (text, "1", 9999, False)
    assert found["traceback"].startswith("ValueError: a")


@pytest.mark.parametrize("form", ["text", "json"])
def test_passwords_in_addresses_and_bearer_tokens_are_masked(form):
    text = "mysql://me:hun@ter@db:3306/flow refused Bearer hunter-0123456789_abcdef"
    line = ServerFormatter(form).format(record(text, exc_info=(OSError, OSError(text), None)))
    assert line.count("mysql://***@db:3306/flow refused Bearer ***") == 2
    assert "hun" not in line
