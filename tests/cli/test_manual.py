"""What the docs link to, and the commands that they spell, exist."""

import re
from pathlib import Path

import click

from fedflow.cli import root

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *(p for f in ("docs", "docker", "conf", "examples") for p in (TOP / f).rglob("*.md"))]
BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def commands(page):
    text = page.read_text()
    quoted = re.findall(r"`([^`]+)`", BLOCK.sub("", text))
    for line in (*quoted, *"\n".join(BLOCK.findall(text)).splitlines()):
        for words in re.findall(r"(?:^|bin/|\$\(|[|&] )fedflow ([^|&#)]+)", line):
            yield words.split()


def is_known(words):
    command = root
    while isinstance(command, click.Group) and words and words[0].islower() and words[0][0] != "-":
        command, words = command.commands.get(words[0]), words[1:]
    options = {word for word in words if re.fullmatch(r"--?[a-z][a-z-]*", word)}
    return command and options <= {"--help", "--version", *(name for p in command.params for name in p.opts)}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(TOP)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page_of_the_manual():
    assert set((TOP / "docs").rglob("*.md")) - {target for target, _ in links(TOP / "README.md")} == set()


def test_every_command_and_option_in_the_docs_exists():
    spelled = [(page.name, words) for page in PAGES for words in commands(page)]
    assert len(spelled) > 100
    assert [(name, words) for name, words in spelled if not is_known(words)] == []
