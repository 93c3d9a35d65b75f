"""Tells the kinds of file apart by their first bytes, and unpacks gzip."""

import fcntl
import gzip
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from fedflow.spec.errors import Invalid
from fedflow.store.intake.rows import SizeCheck

Kind = Literal["text", "gzip", "zip", "parquet"]

_KINDS: dict[bytes, Kind] = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip", b"PAR1\x15": "parquet"}
_UNPACK = "Unpack it, or compress it with gzip."
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls), or one with a password. Save it as .xlsx without one",
    rb"BZh[1-9]1AY&SY": f"compressed with bzip2. {_UNPACK}",
    rb"\xfd7zXZ\x00": f"compressed with xz. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard. {_UNPACK}",
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive. Unpack it, and upload one file",
    rb"PARE\x15|ARROW1\x00": "encrypted Parquet, or Arrow's own format. Save it as plain Parquet",
}


def find_kind(source: Path) -> Kind:
    with source.open("rb") as file:
        start = file.read(512)
    for signature, kind in _KINDS.items():
        if start.startswith(signature):
            return kind
    for pattern, what in _REFUSED.items():
        if re.match(pattern, start):
            raise Invalid(f"The file is {what.removesuffix('.')}.")
    return "text"


def refuse_markup(source: Path, encoding: str) -> None:
    with source.open(encoding=encoding) as file:
        start = file.readline(512).removeprefix("\ufeff")
    if re.match(r'\s*(\{\s*("|$)|\[\s*(\{|\[|$)|<[?!]|<html)', start):
        raise Invalid("The file looks like JSON, XML or HTML, which cannot be uploaded. Upload it as a CSV file.")


@contextmanager
def scratch_beside(source: Path) -> Iterator[IO[bytes]]:
    """Named and locked like an upload's own scratch file, so that a sweep removes it if its writer is killed."""
    with tempfile.NamedTemporaryFile(dir=source.parent, prefix=".", suffix=".partial") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def gunzip(source: Path, target: IO[bytes], check_size: SizeCheck) -> Path:
    try:
        with gzip.open(source) as file:
            while chunk := file.read(1 << 20):
                check_size(target.tell() + len(chunk))
                target.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"The gzip file is damaged or cut short ({error}). Compress it again.") from None
    target.flush()
    if find_kind(Path(target.name)) == "gzip":
        raise Invalid("The file is compressed with gzip twice. Unpack it once.")
    return Path(target.name)
