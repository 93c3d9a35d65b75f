"""What the generated tests share: their size, mutations of valid JSON, and a picture of a site to compare."""

import copy
import json
import os
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from fedflow.store.schema import TABLES, AuditRow

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
EXAMPLES = Path(__file__).parents[2] / "conf" / "examples"
_ODD = [None, True, False, 0, 1, -1, 2, 0.5, 9999, 10000, 2**31, 2**63, 10**400, 1e308, float("nan"), float("inf")]
_ODD += ["", "0", "a.b", "..", "../x", "\0", "\ud800", "é" * 300, "9" * 20, "9" * 5000, [], {}, [[]], [None], {"": {}}]


def seeded(examples, *strategies):
    """A failure is not shrunk, because the site has moved on since."""
    chosen = settings(
        max_examples=examples * SCALE,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(int(os.environ.get("FUZZ_SEED", "1")))(chosen(given(*strategies)(test)))


def example(name):
    return {part: json.loads((EXAMPLES / f"{name}_{part}.json").read_text()) for part in ("conf", "dsl")}


def mutate(chance, original, keys=()):
    """One to three edits. A new key or value is an odd one, or one from elsewhere in the document."""
    document = copy.deepcopy(original)
    for _ in range(chance.choice([1, 1, 2, 3])):
        if not (places := list(_places(document))):
            break
        (holder, step), (other, other_step) = chance.choice(places), chance.choice(places)
        alike = [h[s] for h, s in places if type(h[s]) is type(holder[step])]
        value = copy.deepcopy(chance.choice([chance.choice(_ODD), other[other_step], chance.choice(alike)]))
        match chance.choice(["replace", "replace", "remove", "add"]):
            case "replace":
                holder[step] = value
            case "remove":
                del holder[step]
            case "add" if isinstance(holder, list):
                holder.append(value)
            case "add":
                holder[str(chance.choice([other_step, chance.choice(_ODD), *keys]))] = value
    return document


def chances():
    return st.randoms(use_true_random=True)


def picture(site):
    """Every row but the audit log's, and every file but the database's and the locks."""
    tables = [table._meta.table_name for table in TABLES if table is not AuditRow]
    # In plain SQL, because building each query would take a third of the tests' time.
    rows = {name: site.db.engine.execute_sql(f'SELECT * FROM "{name}"').fetchall() for name in tables}
    files = {}
    for folder, _, names in os.walk(site.home.root):
        for name in names:
            if not name.startswith("fedflow.db") and not name.endswith(".lock"):
                found = os.stat(f"{folder}/{name}")  # noqa: PTH116 - pathlib would double the tests' time
                files[folder, name] = (found.st_ino, found.st_size, found.st_mtime_ns)
    return rows, files


def _places(value):
    for step in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, step
        yield from _places(value[step])
