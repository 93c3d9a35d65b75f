"""Routes for the example jobs."""

from fedflow.api import views
from fedflow.api.routing import Paging, route
from fedflow.services.running import examples
from fedflow.services.site import Site


@route("GET", "examples", needs="viewer")
def list_examples(site: Site, query: Paging) -> views.Page[views.Example]:
    """List the example jobs.

    On a paired site, this site is their guest and its first peer their host.
    """
    return query.page_of([_example(examples.get(site, name)) for name in examples.names()])


@route("POST", "examples/<name>/tables", needs="submitter")
def upload_example_tables(site: Site, name: str) -> views.Example:
    """Upload the example's tables that this site lacks."""
    return _example(examples.upload_tables(site, name))


def _example(example: examples.Example) -> views.Example:
    missing = [str(table) for table in example.missing_tables]
    return views.Example(name=example.name, conf=example.conf, dsl=example.dsl, missing_tables=missing)
