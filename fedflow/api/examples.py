"""Routes for the example jobs."""

from pydantic import Field

from fedflow.api import views
from fedflow.api.routing import Paging, route
from fedflow.services.running import examples
from fedflow.services.site import Site
from fedflow.spec.plan import Json


class Example(views.View):
    name: str
    conf: Json
    dsl: Json
    missing_tables: list[str] = Field(description="Those that this site's members read and it lacks.")


@route("GET", "examples", needs="viewer")
def list_examples(site: Site, query: Paging) -> views.Page[Example]:
    """List the example jobs.

    On a paired site, this site is their guest and its first peer their host.
    """
    return query.page_of([_example(examples.get(site, name)) for name in examples.names()])


@route("POST", "examples/<name>/tables", needs="submitter")
def upload_example_tables(site: Site, name: str) -> Example:
    """Upload the example's tables that this site lacks."""
    return _example(examples.upload_tables(site, name))


def _example(example: examples.Example) -> Example:
    missing = [str(table) for table in example.missing_tables]
    return Example(name=example.name, conf=example.conf, dsl=example.dsl, missing_tables=missing)
