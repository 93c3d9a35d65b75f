import sys
import threading

import pytest
from pydantic import ValidationError

from fedflow import module as surface
from fedflow.components import catalog
from fedflow.plugins import discovery
from fedflow.plugins.discovery import discover

COMMAND = 'name = "Step"\nsummary = "A step."\n'
WORD = '[parameters.word]\ntype = "text"\n'


def plugin(name, extra=""):
    return (
        "from fedflow.module import Module, Parameters\n"
        f"MODULE = Module({name!r}, 'Does nothing.', Parameters, {{'guest': lambda context, given: None}}, {extra})\n"
    )


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes files into a plug-in folder, and gives its plug-ins by name and its failures by file."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        found = discover.__wrapped__(str(tmp_path))
        assert all(found.modules[name] is module for name, module in catalog.installed().items())
        plugins = {name: module for name, module in found.modules.items() if not module.built_in}
        return plugins, {failure.plugin: failure.problem for failure in found.failures}

    yield load
    for name, imported in list(sys.modules.items()):
        if (vars(imported).get("__file__") or "").startswith(str(tmp_path)):
            del sys.modules[name]


def test_files_and_packages_are_found_and_scripts_and_tests_are_not_run(load, capsys):
    files = {"one.py": plugin("One", "built_in=True") + "print('hello')", "two/__init__.py": plugin("Two")}
    plugins, failures = load(files | {"script.py": "1 / 0", "test_one.py": "from one import MODULE\n1 / 0"})
    assert (set(plugins), failures) == ({"One", "Two"}, {})
    assert capsys.readouterr() == ("", "hello\n")


def test_an_installed_package_is_found_by_its_entry_point(load, tmp_path):
    sys.path.append(str(tmp_path))
    plugins, failures = load(
        {
            "_shipped.py": plugin("Shipped"),
            "acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n",
            "acme-1.dist-info/entry_points.txt": "[fedflow.modules]\ngood = _shipped:MODULE\nbad = _absent:MODULE\n",
        }
    )
    assert set(plugins) == {"Shipped"}
    assert failures == {"bad (package acme)": "ModuleNotFoundError: No module named '_absent'"}


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("bad.py", "\nMODULE = 1 / 0", "ZeroDivisionError: division by zero (bad.py, line 2)"),
        ("bad.py", "MODULE = (", "SyntaxError"),
        ("bad.py", "import sys\nMODULE = sys.exit(3)", "SystemExit: 3"),
        ("bad.py", "MODULE = 'Bad'", "must be a fedflow.module.Module"),
        ("bad.py", plugin("a/b"), "a module's name"),
        ("bad.py", plugin("Bad", "inputs='data'"), "tuple of names"),
        ("bad.py", plugin("reader"), "also that of a built-in module"),
        ("json.py", plugin("Bad"), "rename it"),
        ("bad.toml", "name = ", "TOMLDecodeError"),
        ("bad.toml", COMMAND + 'command = "echo hello"', "command: Input should be"),
        ("bad.toml", COMMAND + 'command = ["no-such-program"]', "is no executable file"),
        ("bad.toml", COMMAND + 'command = ["echo", "{rol}"]', 'did you mean "role"'),
        ("bad.toml", COMMAND + 'command = ["echo"]\n' + WORD, "would never get it"),
        ("bad.toml", COMMAND + 'command = ["{parameters.word}"]\n' + WORD, "must not depend on the job"),
        ("bad.toml", COMMAND + 'command = ["echo", "--{parameters.word}"]\n' + WORD, "a whole argument"),
        ("bad.toml", COMMAND + 'command = ["echo", "/srv/{parameters.word}"]\n' + WORD, "a whole argument"),
        ("bad.toml", COMMAND + 'command = ["echo", "{parameters}"]\n' + WORD + "default = 1", "word.default"),
        ("bad.toml", COMMAND + 'command = ["echo", "{parameters}"]\n[parameters.notes]\ntype = "text"', "reserved"),
    ],
)
def test_a_faulty_plug_in_is_reported_and_the_others_load(load, name, text, problem):
    plugins, failures = load({name: text, "good.py": plugin("Good")})
    assert set(plugins) == {"Good"}
    assert set(failures) == {name}
    assert problem in failures[name]


def test_neither_of_two_plug_ins_gets_a_name_that_both_claim(load):
    plugins, failures = load({"one.py": plugin("Same"), "two.py": plugin("SAME")})
    assert not plugins
    assert "two.py" in failures["one.py"]
    assert "one.py" in failures["two.py"]


def test_a_missing_folder_is_reported(tmp_path):
    (failure,) = discover(str(tmp_path / "absent")).failures
    assert "plugin_folder" in failure.problem


def test_a_parameter_that_a_command_could_take_for_an_option_or_a_path_is_refused(load):
    text = 'command = ["echo", "{parameters.word}", "{parameters.bare}", "--named={parameters.named}"]\n' + WORD
    text += "".join(f'[parameters.{name}]\ntype = "number"\ndefault = 0\nmaximum = 5\n' for name in ("bare", "named"))
    parameters = load({"step.toml": COMMAND + text})[0]["Step"].parameters
    assert parameters(word="São Paulo, no. 2", named=-1).named == -1
    words = ["-v", "--out=x", "+x", "@list", "/srv/x", "..", "a/b", "a\\b", "~", "file:x", "of=x", "a\n", "$(x)", "a\0"]
    numbers = [{"bare": -1}, {"bare": -0.0}, {"named": 6}, {"named": float("nan")}, {"named": "--x"}]
    for given in [{}, *({"word": word} for word in words), *({"word": "a"} | number for number in numbers)]:
        with pytest.raises(ValidationError):
            parameters(**given)


def test_every_public_name_can_be_imported():
    assert all(getattr(surface, name) for name in surface.__all__)


def test_a_plug_in_that_keeps_the_site_waiting_is_named(load, monkeypatch, caplog):
    warned = threading.Event()
    monkeypatch.setattr(discovery, "SLOW_SECONDS", 0)
    monkeypatch.setattr(discovery.log, "filters", [lambda record: warned.set() or True])
    monkeypatch.setattr(sys, "warned", warned, raising=False)
    plugins, _ = load({"sluggish.py": "import sys\nassert sys.warned.wait(30)\n" + plugin("Sluggish")})
    assert list(plugins) == ["Sluggish"]
    assert "Still importing the plug-in sluggish.py" in caplog.text
