"""The requests that the command line and the Python client both make to predict."""

import hashlib
import json
from collections.abc import Mapping
from typing import IO

from fedflow.rest import Json, Rest

NAMESPACE = "to_score"


def upload(rest: Rest, file: IO[bytes], options: Json) -> tuple[str, list[str]]:
    """The table's name, and the site's notes.

    The name is a digest, so the same rows make one table however often they are scored, and replace no others.
    """
    digest = hashlib.sha256(json.dumps(options, sort_keys=True).encode())
    while chunk := file.read(2**20):
        digest.update(chunk)
    file.seek(0)
    name = digest.hexdigest()[:16]
    return f"{NAMESPACE}.{name}", rest.upload("tables", NAMESPACE, name, file=file, drop=True, **options)["notes"]


def submit(rest: Rest, model: str, table: str, parties: Mapping[int, str], component: str | None) -> Json:
    others = {str(party): name for party, name in parties.items()}
    return rest.post("predictions", body={"model": model, "table": table, "parties": others, "component": component})
