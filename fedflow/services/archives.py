"""Pack a folder as it is sent, so that its size costs neither memory nor disk."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def zip_chunks(folder: Path) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for path in sorted(path for path in folder.rglob("[!.]*") if path.is_file()):
            entry = zipfile.ZipInfo.from_file(path, path.relative_to(folder.parent))
            entry.compress_type = zipfile.ZIP_DEFLATED
            with path.open("rb") as source, archive.open(entry, "w", force_zip64=True) as target:
                while chunk := source.read(2**18):
                    target.write(chunk)
                    yield pipe.drain()
    yield pipe.drain()
