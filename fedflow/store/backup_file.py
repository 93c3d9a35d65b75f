"""A backup's file: a ZIP archive whose `manifest.json` says what each entry is. Other entries count for nothing."""

import hashlib
import itertools
import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from fedflow.spec.errors import Conflict, Invalid

FORMAT = 1
MANIFEST = "manifest.json"
_CHUNK = 2**20
_PACKED_ALREADY = (".parquet", ".npz")
# What `zipfile` raises on damage. A damaged flag can make an entry look encrypted, which is a RuntimeError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


def inside_home(path: str) -> str:
    parts = path.split("/")
    if {"", ".", ".."}.intersection(parts) or "\0" in path or parts[0].lower().startswith("fedflow.db"):
        raise ValueError(f"{path!r} is not a place for a file in a home")
    return path


class Entry(BaseModel, frozen=True):
    """Files that share one were hard links."""

    name: str
    size: int = Field(ge=0)
    sha256: str
    modified: float | None = Field(None, ge=0, lt=2**33)
    executable: bool = False


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    schema_version: int = Field(ge=1)
    release: str
    taken: float = Field(ge=0, lt=2**33)
    party_id: int | None
    tables: dict[str, Entry]
    files: dict[Annotated[str, AfterValidator(inside_home)], Entry]


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._names = archive, set[str]()
        self._files: dict[tuple[int, ...], Entry] = {}

    def add(self, name: str, chunks: Iterable[bytes]) -> Entry:
        names = itertools.chain([name], (f"again-{number}/{name}" for number in itertools.count(1)))
        self._names.add(name := next(each for each in names if each not in self._names))
        self._archive.compression = zipfile.ZIP_STORED if name.endswith(_PACKED_ALREADY) else zipfile.ZIP_DEFLATED
        digest, size = hashlib.sha256(), 0
        with self._archive.open(name, "w", force_zip64=True) as target:
            for chunk in chunks:
                digest.update(chunk)
                size += target.write(chunk)
        return Entry(name=name, size=size, sha256=digest.hexdigest())

    def add_file(self, path: str, file: IO[bytes]) -> Entry:
        """As long as it is now, however it grows. A file that is in the archive, under any name, is not read again."""
        seen = os.fstat(file.fileno())
        identity = seen.st_dev, seen.st_ino, seen.st_size, seen.st_mtime_ns
        if identity not in self._files:
            chunks = (file.read(min(_CHUNK, left)) for left in range(seen.st_size, 0, -_CHUNK))
            facts = {"modified": max(0.0, seen.st_mtime), "executable": bool(seen.st_mode & 0o100)}
            self._files[identity] = self.add(f"home/{path}", chunks).model_copy(update=facts)
        return self._files[identity]

    def finish(self, manifest: Manifest) -> None:
        self.add(MANIFEST, [manifest.model_dump_json().encode()])


@contextmanager
def writing(file: IO[bytes]) -> Iterator[Writer]:
    with zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        yield Writer(archive)


class Reader:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path = path
        try:
            self._archive = zipfile.ZipFile(file)
            document = json.loads(self._archive.read(MANIFEST))
            newer = document["format"] > FORMAT
        except (*_DAMAGE, TypeError):
            raise Invalid(f"{path} is not a backup of a site, or is damaged or cut short.") from None
        if newer:
            raise Conflict(f"{path} has format {document['format']}, and this release knows {FORMAT}. Upgrade fedflow.")
        try:
            self.manifest = Manifest.model_validate(document)
        except ValidationError as error:
            raise self.damaged(f"in its manifest, {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None

    def read(self, entry: Entry, *, lines: bool = False) -> Iterator[bytes]:
        """Fails at the end if the bytes are not those that were written."""
        digest = hashlib.sha256()
        try:
            if self._archive.getinfo(entry.name).file_size == entry.size:
                with self._archive.open(entry.name) as source:
                    for piece in source if lines else iter(lambda: source.read(_CHUNK), b""):
                        digest.update(piece)
                        yield piece
        except _DAMAGE as error:
            raise self.damaged(f"{entry.name!r} cannot be read") from error
        if digest.hexdigest() != entry.sha256:
            raise self.damaged(f"{entry.name!r} does not have the digest in the manifest")

    def damaged(self, how: str) -> Invalid:
        return Invalid(f"{self._path} is damaged: {how}.")
