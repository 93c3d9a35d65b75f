"""The file that carries a share of a model: a ZIP of JSON documents and npz files, and a manifest of their digests.

No entry is ever extracted under its own name.
"""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from fedflow.services.arguments import TooLarge, once_each
from fedflow.spec import limits, model_file
from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show
from fedflow.spec.plan import Json

FORMAT, VERSION = "fedflow-model", 1
MANIFEST, JOB = "manifest.json", "job.json"
MAX_BYTES = 256 * 2**20  # packed or unpacked
_MAX_JSON_BYTES = 64 * 2**20
_MAX_VALUES = 4_000_000
_MAX_ARRAYS = 50_000
_MAX_ENTRIES = limits.MAX_TASKS + 2
_ENTRY = r"manifest\.json|job\.json|models/[a-z]+-[0-9]+/[A-Za-z0-9_-]+\.(json|npz)"
_FATES = r"(^|/)(define/define_meta\.yaml$|variables/data/)"
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, RuntimeError, OverflowError)


def pack(files: Mapping[str, bytes]) -> bytes:
    manifest = {"format": FORMAT, "version": VERSION, "sha256": {name: _digest(data) for name, data in files.items()}}
    entries, packed = {MANIFEST: json.dumps(manifest, indent=2).encode(), **files}, io.BytesIO()
    _refuse_excess(entries.values())  # rather now than when it is needed
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def unpack(chunks: Iterable[bytes]) -> dict[str, bytes]:
    """The files that the manifest lists, each with the digest that it states."""
    packed = bytearray()
    for chunk in chunks:
        packed += chunk
        refuse_oversize(len(packed))
    if packed.count(b"PK\x01\x02") > 2 * _MAX_ENTRIES:  # the mark of an entry, counted before each costs memory
        raise TooLarge(f"A model archive may have at most {_MAX_ENTRIES:,} files.")
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return _checked_files(archive)
    except _UNREADABLE:
        raise Invalid(
            "That is not a whole model archive: it is cut short, damaged, or no ZIP file. Export or copy it again."
        ) from None


def parse(name: str, data: bytes) -> Json:
    try:
        value = json.loads(data.decode(), object_pairs_hook=once_each)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError, Invalid):
        value = None
    if not isinstance(value, dict):
        raise damaged(f"{name} is not a JSON object with distinct keys and finite numbers")
    return value


def document_of(name: str, data: bytes) -> bytes:
    """The JSON in one of the archive's files. An npz file must be uncompressed, so that it is as large as it looks."""
    if not name.endswith(model_file.NPZ):
        return data
    with suppress(KeyError, *_UNREADABLE):
        if model_file.has_arrays(data) and data.count(b"PK\x01\x02") <= _MAX_ARRAYS:
            with zipfile.ZipFile(io.BytesIO(data)) as npz:
                entries = npz.infolist()
                if all(e.compress_type == zipfile.ZIP_STORED for e in entries) and _size(npz) <= len(data):
                    document = npz.read(model_file.DOCUMENT)
                    _refuse_excess([document])
                    return document
    raise damaged(f"{name} is not a model's npz file")


def damaged(why: str) -> Invalid:
    return Invalid(f"The model archive is damaged or was changed: {why}. Export it again.")


def refuse_oversize(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"A model archive may have at most {MAX_BYTES // 2**20} MB, packed or unpacked.")


def _checked_files(archive: zipfile.ZipFile) -> dict[str, bytes]:
    names = archive.namelist()
    if MANIFEST not in names:
        if any(re.search(_FATES, name) for name in names):
            raise Invalid(
                "That is one of FATE's own model archives, whose models fedflow cannot apply. "
                "Submit the job's conf and DSL here to train the model again."
            )
        raise Invalid(f"That ZIP file has no {MANIFEST}, so it is no model archive. `fedflow model export` makes one.")
    refuse_oversize(_size(archive))
    digests = _digests(_read(archive, MANIFEST))
    if strange := [name for name in names if not re.fullmatch(_ENTRY, name)]:
        raise damaged(f"it holds {show(strange[0])}, which is no name of a model's file")
    if len(set(names)) < len(names):
        raise damaged("it holds two files of one name")
    if odd := set(names) ^ {MANIFEST, JOB, *digests} or {JOB} - digests.keys():
        raise damaged(f"{show(min(odd))} is not in both the archive and its manifest")
    files = {name: _read(archive, name) for name in digests}
    _refuse_excess(files.values())
    if changed := [name for name, data in files.items() if _digest(data) != digests[name]]:
        raise damaged(f"{changed[0]} does not have the digest that the manifest states")
    return files


def _size(archive: zipfile.ZipFile) -> int:
    return sum(entry.file_size for entry in archive.infolist())


def _digests(data: bytes) -> dict[str, Any]:
    _refuse_excess([data])
    manifest = parse(MANIFEST, data)
    version, digests = manifest.get("version"), manifest.get("sha256")
    if manifest.get("format") != FORMAT or type(version) is not int or version < 1:
        raise Invalid(f"That ZIP file's {MANIFEST} is not that of a fedflow model archive.")
    if version > VERSION:
        raise Invalid(f"The archive has format {version}, and this release reads up to {VERSION}. Upgrade fedflow.")
    if not isinstance(digests, dict):
        raise damaged("its manifest has no digests")
    return digests


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No further than the size that the entry states, by the only methods that can be stopped there."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise damaged(f"{name} is compressed by another method than deflate")
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _refuse_excess(contents: Iterable[bytes]) -> None:
    listed = list(contents)
    refuse_oversize(sum(map(len, listed)))
    listed = [data for data in listed if not model_file.has_arrays(data)]
    if sum(map(len, listed)) > _MAX_JSON_BYTES:
        raise TooLarge(f"A model archive may hold at most {_MAX_JSON_BYTES // 2**20} MB of JSON.")
    if sum(map(limits.count_values, listed)) > _MAX_VALUES:
        raise TooLarge(f"A model archive may hold at most {_MAX_VALUES:,} values.")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
