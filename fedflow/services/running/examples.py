"""The example jobs that ship with fedflow, and their tables."""

import json
from dataclasses import dataclass

from fedflow import bundled
from fedflow.federation import identity
from fedflow.services.data import tables
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.findings import unknown
from fedflow.spec.module import TableName
from fedflow.spec.plan import Json
from fedflow.spec.planning import plan_job
from fedflow.store import tables as stored

_CONF = "_conf.json"


@dataclass(frozen=True)
class Example:
    name: str
    conf: Json
    dsl: Json
    missing_tables: tuple[TableName, ...]  # that this site's own members read


def names() -> list[str]:
    return sorted(path.name.removesuffix(_CONF) for path in (bundled.folder("conf") / "examples").glob(f"*{_CONF}"))


def get(site: Site, name: str) -> Example:
    if name not in names():
        raise NotFound(unknown("example", name, names()))
    folder = bundled.folder("conf") / "examples"
    conf, dsl = (json.loads((folder / f"{name}_{part}.json").read_bytes()) for part in ("conf", "dsl"))
    party = site.settings.party_id
    if party is not None:  # this site is the guest, and its first peer the host
        host = next(iter(identity.pinned(site.db)), party + 1)
        conf["initiator"]["party_id"] = party
        conf["role"] = {role: [party if role == "guest" else host] for role in conf["role"]}
    plan = plan_job(conf, dsl, modules=site.modules, local_party=None, peers=(), seed=0).plan
    read = {tasks.source_table(site, c, m) for c in plan.components for m in c.runners if party in (None, m.party)}
    return Example(
        name, conf, dsl, tuple(sorted(t for t in read if isinstance(t, TableName) and not stored.current(site.db, t)))
    )


def upload_tables(site: Site, name: str) -> Example:
    for table in get(site, name).missing_tables:
        rows = (bundled.folder("conf") / "examples" / f"{table}.csv").read_bytes()
        tables.upload(site, table, [rows], {}, drop=False)
    return get(site, name)
