"""What other parties have granted to this one. Only a grant's maker stores it, so each is asked over its link."""

import time
from concurrent.futures import ThreadPoolExecutor

from pydantic import Field, ValidationError

from fedflow.services.site import Site
from fedflow.spec.errors import Unavailable
from fedflow.spec.grants import Standing
from fedflow.spec.plan import Json, Record
from fedflow.store import grants, peers, progress

_MOST = 1000  # of one peer's grants


class _Answer(Record):
    grants: tuple[Standing, ...] = Field(max_length=_MOST)


class Received(Record):
    """One peer's last answer. It is kept, so that warnings need no link."""

    party: int
    grants: tuple[Standing, ...] = ()
    answered: float | None = None
    problem: str | None = None  # why it did not answer just now


def answer(site: Site, party: int, _: Json) -> Json:
    """A party hears only of its own grants: the newest, and before all those that have not lapsed."""
    now = time.time()
    held = sorted(grants.listing(site.db, party), key=lambda grant: grant.lapse(now) is None)[-_MOST:]
    return _Answer(grants=tuple(grants.standing(site.db, grant) for grant in held)).model_dump(mode="json")


def remembered(site: Site, party: int) -> Received:
    return Received.model_validate(progress.read(site.db, f"granted {party}") or {"party": party})


def ask_all(site: Site) -> list[Received]:
    parties = list(peers.cards(site.db))
    with ThreadPoolExecutor(16) as pool:  # its threads leave the database alone, as each would keep a connection
        answers = list(pool.map(lambda party: _hear(site, party), parties))
    return [_keep(site, party, heard) for party, heard in zip(parties, answers, strict=True)]


def ask(site: Site, party: int) -> Received:
    return _keep(site, party, _hear(site, party))


def _hear(site: Site, party: int) -> _Answer | str:
    try:
        return _Answer.model_validate(site.ask(party, "grants"))
    except Unavailable as error:
        return error.message
    except ValidationError:
        return f"party {party} sent a malformed answer"


def _keep(site: Site, party: int, heard: _Answer | str) -> Received:
    if isinstance(heard, str):
        return remembered(site, party).model_copy(update={"problem": heard})
    received = Received(party=party, grants=heard.grants, answered=time.time())
    progress.write(site.db, f"granted {party}", received.model_dump(mode="json"))
    return received
