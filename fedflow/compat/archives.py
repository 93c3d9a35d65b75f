"""Reply with a gzipped tar, which FATE's client unpacks."""

import io
import tarfile
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack

from flask import Response, send_file

from fedflow.services.site import Site


def reply(site: Site, name: str, files: Iterable[tuple[str, Iterable[bytes]]]) -> Response:
    """It is built on disk first, so a fault is reported rather than sent as half an archive."""
    with ExitStack() as on_failure:
        packed = on_failure.enter_context(tempfile.TemporaryFile(dir=site.home.run))
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            for path, chunks in files:
                with tempfile.TemporaryFile(dir=site.home.run) as content:  # a tar gives each size before the content
                    content.writelines(chunks)
                    entry = tarfile.TarInfo(path)
                    entry.size, entry.mtime = content.seek(0, io.SEEK_END), int(time.time())
                    content.seek(0)
                    archive.addfile(entry, content)
        packed.seek(0)
        on_failure.pop_all()  # the reply closes it
    return send_file(packed, "application/gzip", as_attachment=True, download_name=f"{name}.tar.gz")
