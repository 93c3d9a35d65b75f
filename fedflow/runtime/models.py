"""Write and read a task's model, in the form that `spec/model_file.py` describes."""

import io
import json
import zipfile
from typing import IO

import numpy as np

from fedflow.spec import model_file
from fedflow.spec.model_file import ARRAYS, DOCUMENT
from fedflow.spec.plan import Json


def has_arrays(model: Json) -> bool:
    arrays = model.get(ARRAYS)
    return isinstance(arrays, dict) and any(isinstance(array, np.ndarray) for array in arrays.values())


def write(model: Json, file: IO[bytes]) -> None:
    if not has_arrays(model):
        file.write(json.dumps(model, allow_nan=False).encode())
        return
    document = json.dumps({key: value for key, value in model.items() if key != ARRAYS}, allow_nan=False)
    with zipfile.ZipFile(file, "w") as npz:
        npz.writestr(zipfile.ZipInfo(DOCUMENT), document)
        for name, array in model[ARRAYS].items():
            with npz.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def read(data: bytes) -> Json:
    model = model_file.document(data)
    if model_file.has_arrays(data):
        with np.load(io.BytesIO(data), allow_pickle=False) as npz:
            model[ARRAYS] = {name: npz[name] for name in npz.files if name != DOCUMENT}
    return model
