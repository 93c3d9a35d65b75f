"""Ask a home's API with no server, so that no job starts and nothing is sent while it is read."""

from contextlib import closing, contextmanager

from fedflow.components import catalog
from fedflow.server.app import create_app
from fedflow.services.site import Site
from fedflow.store import settings
from fedflow.store.database import Database

# Sentences, which may be reworded, and what follows the clock or the server's address.
UNPROMISED = {"message", "fix", "reason", "problem", "reveals", "remarks", "board_url", "url", "next_ticks"}
OF_OPEN_JOBS = {"elapsed_seconds", "queued_seconds"}


@contextmanager
def reading(home, flags=None):
    """Gives a function from a path under /api/v1 to its reply. The home's plug-ins stay out of this process."""
    site = Site(home, settings.load(home, flags), Database(home, None), catalog.installed())
    http = create_app(site).test_client()

    def ask(path, method="GET", token=None, status=200, **options):
        headers = {"Authorization": f"Bearer {token or home.token.read_text().strip()}"}
        reply = http.open(f"/api/v1{path}", method=method, headers=headers, buffered=True, **options)
        assert reply.status_code == status, (path, reply.text)
        return reply.json

    with closing(site.db):
        yield ask


def everything(ask):
    """By path, each reply that shows something stored."""
    found = {}

    def note(path):
        found[path] = ask(path)
        return found[path]

    def items(path):
        page = note(f"{path}?limit=1000")
        assert page.get("total", 0) <= 1000 and not page.get("more")
        return page["items"]

    for path in ("/tokens", "/grants", "/approvals", "/ledger", "/events", "/webhooks", "/model-tags"):
        items(path)
    note("/site/card")
    for table in items("/tables"):
        note(f"/tables/{table['namespace']}/{table['name']}/rows?limit=1000")
    for job in items("/jobs"):
        path = f"/jobs/{job['job_id']}"
        for part in ("", "/conf", "/results", "/report"):
            note(path + part)
        for task in items(f"{path}/tasks"):
            if task["local"] and task["state"] in ("success", "failed"):
                place = f"{path}/tasks/{task['component']}"
                note(f"{place}/log")
                for output in note(place)["outputs"]:
                    note(f"{place}/outputs/{output['name']}?limit=3")
    for model in items("/models"):
        path = f"/models/{model['job_id']}"
        for name in (share["component"] for share in note(path)["components"]):
            for kept in items(f"{path}/checkpoints/{name}"):
                note(f"{path}/checkpoints/{name}/{kept['step']}")
    for schedule in items("/schedules"):
        note(f"/schedules/{schedule['name']}")
        items(f"/schedules/{schedule['name']}/firings")
    for sweep in items("/sweeps"):
        items(f"/sweeps/{sweep['sweep_id']}/trials")
    return {path: _promised(reply) for path, reply in found.items()}


def _promised(reply):
    if isinstance(reply, list):
        return [_promised(item) for item in reply]
    if not isinstance(reply, dict):
        return reply
    left_out = UNPROMISED | (OF_OPEN_JOBS if reply.get("started_at") is None else set())
    return {key: _promised(value) for key, value in reply.items() if key not in left_out}


def cut_to(stored, reply):
    """Today's reply, without the keys that the stored one lacks. A later release may add some."""
    if isinstance(stored, dict) and isinstance(reply, dict):
        return {key: cut_to(stored[key], value) for key, value in reply.items() if key in stored}
    if isinstance(stored, list) and isinstance(reply, list) and len(stored) == len(reply):
        return list(map(cut_to, stored, reply))
    return reply
