"""Find the top-level folders that ship inside the wheel."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["conf", "migrations"]) -> Path:
    package = Path(__file__).parent
    installed = package / "_bundled" / name
    return installed if installed.is_dir() else package.parent / name
