"""The route that lists a site's modules."""

from pydantic import Field

from fedflow.api import views
from fedflow.api.routing import Paging, route
from fedflow.services.site import Site
from fedflow.spec.members import Role
from fedflow.spec.module import Module
from fedflow.spec.plan import Json


class DeclaredMessage(views.View):
    kind: str
    sender: Role
    receiver: Role
    reveals: str


class InstalledModule(views.View):
    name: str
    version: int
    summary: str
    roles: list[Role]
    built_in: bool
    inputs: list[str]
    takes_model: bool
    data_outputs: int
    gives_model: bool
    parameters: Json = Field(description="A JSON Schema.")
    messages: list[DeclaredMessage]


class FailedPlugin(views.View):
    plugin: str = Field(description="A name in the plug-in folder, or an entry point and its package.")
    problem: str


class Modules(views.Page[InstalledModule]):
    failures: list[FailedPlugin] = Field(description="Every plug-in that is not loaded, on each page.")


@route("GET", "modules", needs="viewer")
def list_modules(site: Site, query: Paging) -> Modules:
    """List the installed modules, with their parameters and what their messages reveal."""
    page = query.page_of([_module(site.modules[name]) for name in sorted(site.modules)])
    failures = [FailedPlugin(plugin=failure.plugin, problem=failure.problem) for failure in site.plugin_failures]
    return Modules(**dict(page), failures=failures)


def _module(module: Module) -> InstalledModule:
    return InstalledModule(
        name=module.name,
        version=module.version,
        summary=module.summary,
        roles=list(module.roles),
        built_in=module.built_in,
        inputs=list(module.inputs),
        takes_model=module.takes_model,
        data_outputs=module.data_outputs,
        gives_model=module.gives_model,
        parameters=module.parameters.model_json_schema(),
        messages=[DeclaredMessage(**vars(message)) for message in module.messages],
    )
