"""A model on disk: a JSON document or, if it has arrays, an npz file that holds the document beside them."""

import io
import json
import zipfile

from fedflow.spec.plan import Json

ARRAYS = "arrays"  # the key under which a task's model has its arrays, by name
DOCUMENT = "model.json"
NPZ = ".npz"


def has_arrays(data: bytes) -> bool:
    return data.startswith(b"PK")


def document(data: bytes) -> Json:
    """The model without its arrays."""
    if has_arrays(data):
        with zipfile.ZipFile(io.BytesIO(data)) as file:
            data = file.read(DOCUMENT)
    return dict(json.loads(data))


def only_arrays(data: bytes) -> bytes:
    """A plain npz file, with the arrays in their order."""
    plain = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(plain, "w") as target:
        for name in source.namelist():
            if name != DOCUMENT:
                target.writestr(zipfile.ZipInfo(name), source.read(name))
    return plain.getvalue()
