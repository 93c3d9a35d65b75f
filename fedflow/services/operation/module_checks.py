"""What a submitter and an operator are told about plug-ins that are not loaded, and about peers' versions."""

from collections.abc import Iterator

from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.health import Finding, name_digest
from fedflow.spec.plan import Plan


def findings(site: Site) -> list[Finding]:
    fix = "Mend or remove it, then restart the server."
    return [
        Finding(subject="plugin", level="fault", code="not_loaded", message=str(failure), fix=fix)
        for failure in site.plugin_failures
    ]


def with_failures(site: Site, error: Invalid) -> Invalid:
    """A module that is unknown may be in a plug-in that failed before it could say its name."""
    if not any(fault.path.endswith((".module", ".model")) for fault in error.faults):
        return error
    return Invalid(error.message, [*error.faults, *(Remark("site", str(failure)) for failure in site.plugin_failures)])


def shadowed(site: Site, plan: Plan) -> Iterator[Remark]:
    for failure in site.plugin_failures:
        for component in plan.components:
            if component.module.lower() == (failure.module or "").lower():
                yield Remark(f"dsl.components.{component.name}.module", f"the built-in one runs, and {failure}")


def other_versions(site: Site, plan: Plan) -> list[Remark]:
    """From what each peer said as its link opened, so nobody is asked. One that is down checks when the job arrives."""
    if site.settings.standalone or len(plan.parties) == 1:
        return []
    links, faults = site.health().links, []
    for component in plan.components:
        for party in dict.fromkeys(member.party for member in component.runners):
            if party not in links or (versions := links[party].modules) is None:
                continue
            if (theirs := versions.get(name_digest(component.module))) != component.module_version:
                has = f"no {component.module}" if theirs is None else f"{component.module} version {theirs}"
                message = f"party {party} has {has}, and this site has version {component.module_version}"
                faults.append(Remark(f"dsl.components.{component.name}.module", f"{message}; install the same at both"))
    return faults
