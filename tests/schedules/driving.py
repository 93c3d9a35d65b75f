"""Fire a site's ticks without waiting for them, and run commands against it."""

import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import datetime

from fedflow.services.automation import schedules
from fedflow.services.site import Site
from fedflow.store import lease


@contextmanager
def opened(server):
    site = Site.open(server.home, server.settings)
    with closing(site.db):
        yield site


def fire(server, tick, late=0, epoch=None):
    """Run the duty as the site's scheduler would at that time."""
    with opened(server) as site:
        schedules.fire_due(site, epoch or lease.read(site.db).epoch, datetime.fromisoformat(tick).timestamp() + late)


def command(server, *words):
    return [sys.executable, "-m", "fedflow", *map(str, words), "--home", str(server.home.root)]


def run(server, *words, code=0):
    done = subprocess.run(command(server, *words), capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def refusal(server, method, path, **options):
    reply = server.http.request(method, f"{server.url}/api/v1{path}", timeout=60, **options)
    assert not reply.ok
    return reply.status_code, reply.json()["error"]
