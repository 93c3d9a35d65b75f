"""Check a site from its home outwards, as far as what is broken allows."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fedflow.federation import identity
from fedflow.home import Home
from fedflow.services.operation import executor_checks, home_checks, link_checks, module_checks
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict, FedflowError, NotFound
from fedflow.spec.health import Finding, Health
from fedflow.spec.plan import Json
from fedflow.store import checkup, settings

_LINKS_AT_ONCE = 16


def examine(site: Site) -> list[Finding]:
    health = site.health()
    findings = [*home_checks.examine(site.home, site.settings), _database(site), _scheduler(health.problem)]
    findings += module_checks.findings(site)
    if any(finding.level == "fault" and finding.subject in ("keys", "database") for finding in findings):
        return findings + _links_unchecked(site.settings)
    return findings + executor_checks.findings(site) + _links(site, health)


def examine_home(home: Home) -> list[Finding]:
    """For when no server answers."""
    if not home.root.is_dir():  # opening the site would make it
        message, fix = f"{home.root} does not exist", "Name the home with --home, or make one with `fedflow init`."
        return [Finding(subject="home", level="fault", code="missing", message=message, fix=fix)]
    try:
        chosen = settings.load(home)
    except (FedflowError, OSError) as error:
        fix = f"Correct {home.settings}, or the FEDFLOW_* variables."
        return [Finding(subject="settings", level="fault", code="invalid", message=str(error), fix=fix)]
    try:
        site = Site.open(home)
    except (FedflowError, OSError) as error:
        stopped = [] if Site.is_served(home) else [_scheduler("this site's scheduler is not running")]
        return [*home_checks.examine(home, chosen), _unusable(error), *stopped, *_links_unchecked(chosen)]
    try:
        return examine(site)
    finally:
        site.db.close()


def is_healthy(findings: list[Finding]) -> bool:
    return all(finding.level != "fault" for finding in findings)


def answer(site: Site, party: int, body: Json) -> Json:
    """Dial the asker back. `body` is not read: a peer must not choose where this site connects."""
    if (card := identity.pinned(site.db).get(party)) is None:
        raise NotFound(f"Party {party} is not paired with this site.")
    return link_checks.dial_back(site, card).model_dump()


def _database(site: Site) -> Finding:
    try:
        lacking = checkup.missing(site.db)
    except (FedflowError, OSError) as error:
        return _unusable(error)
    if lacking:
        message, fix = f"its schema lacks {', '.join(lacking)}", "Restore the database from a backup."
        return Finding(subject="database", level="fault", code="schema", message=message, fix=fix)
    return Finding(subject="database", level="ok", code="ok", message="it answers, and has this release's schema")


def _unusable(error: Exception) -> Finding:
    if isinstance(error, Conflict):
        fix = "Install the release that last used the database, or a newer one."
        return Finding(subject="database", level="fault", code="schema", message=str(error), fix=fix)
    fix = "Check database_url and that the database runs. If its file is damaged, restore it from a backup."
    return Finding(subject="database", level="fault", code="unavailable", message=str(error), fix=fix)


def _scheduler(problem: str | None) -> Finding:
    if problem is None:
        return Finding(subject="scheduler", level="ok", code="ok", message="it is running")
    fix = "Start it with `fedflow server`. If that runs, its log says more."
    return Finding(subject="scheduler", level="fault", code="not_working", message=problem, fix=fix)


def _links(site: Site, health: Health) -> list[Finding]:
    cards = identity.pinned(site.db).values()
    with ThreadPoolExecutor(_LINKS_AT_ONCE) as pool:
        return [finding for found in pool.map(partial(link_checks.examine, site, health), cards) for finding in found]


def _links_unchecked(chosen: settings.Settings) -> list[Finding]:
    message, fix = "no link can be checked without the keys and the database", "Mend those, then check again."
    unchecked = Finding(subject="link", level="warning", code="not_checked", message=message, fix=fix)
    return [] if chosen.standalone else [unchecked]
