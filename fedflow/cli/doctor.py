"""The command that checks a site and its links."""

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, Json, answer, connect, home, remote_url
from fedflow.spec.errors import FedflowError


@click.command(cls=Command)
def doctor() -> None:
    """Check the home, the database, the scheduler and each link.

    Names the cause of each fault, and its fix. Without a running server it checks what it can. The exit code is 1
    if it finds a fault.
    """
    checkup = connect().get("doctor") if remote_url() else _of_home()
    faults = sum(finding["level"] == "fault" for finding in checkup["findings"])
    lines = [line for finding in checkup["findings"] for line in _lines(finding)]
    answer(checkup, "\n".join([*lines, f"Found {screen.count(faults, 'fault')}." if faults else "Found no fault."]))
    if faults:
        raise click.exceptions.Exit(1)


def _of_home() -> Json:
    """The server is asked first, since it may have settings from flags and variables that this command lacks."""
    from fedflow.services.operation import doctor as checks
    from fedflow.services.site import Site
    from fedflow.spec.health import Finding

    place, silent = home(), []
    if Site.is_served(place):
        try:
            return connect().get("doctor")
        except (FedflowError, OSError) as error:
            message, fix = f"the API does not answer this command: {error}", "The server's log says more."
            silent.append(Finding(subject="scheduler", level="fault", code="no_api", message=message, fix=fix))
    findings = checks.examine_home(place) + silent
    return {"healthy": checks.is_healthy(findings), "findings": [finding.model_dump() for finding in findings]}


def _lines(finding: Json) -> list[str]:
    subject = finding["subject"]
    if finding["party_id"] is not None:
        subject = f"{ {'out': 'to', 'in': 'from', None: 'party'}[finding['direction']] } {finding['party_id']}"
    head = f"{finding['level']:8} {subject:10} "
    return [head + finding["message"], *([f"{' ' * len(head)}Fix: {finding['fix']}"] if finding["fix"] else [])]


COMMANDS: tuple[click.Command, ...] = (doctor,)
