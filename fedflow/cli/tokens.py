"""Commands that make, list and revoke named tokens."""

import click

from fedflow.cli import screen
from fedflow.cli.command import Group, answer, answer_list, connect, wants_json


@click.group(cls=Group)
def token() -> None:
    """Give people and programs their own tokens."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "submitter", "admin"]),
    required=True,
    help="A viewer sees no rows. A submitter also uploads, runs jobs and reads rows. An admin may do everything.",
)
@click.option("--days", type=float, metavar="N", default=90, show_default=True, help="Until it expires.")
@click.option(
    "--signing", is_flag=True, help="Also print an app key and a secret key, as options for FATE's `flow init`."
)
def add(name: str, role: str, days: float, signing: bool) -> None:
    """Make a token, and print it this once."""
    added = connect().post("tokens", body={"name": name, "role": role, "days": days, "signing": signing})
    if not wants_json():
        screen.remark(f"The {role} token {name} expires at {screen.moment(added['expires_at'])}. It is shown only now:")
    keys = f"\n--app-key {name} --secret-key {added['secret_key']}" if signing else ""
    answer(added, added["token"] + keys)


@token.command("list")
def list_tokens() -> None:
    """List the named tokens."""
    found = list(connect().items("tokens"))
    rows = [(t["name"], t["role"], t["state"], screen.moment(t["expires_at"]), t["created_by"]) for t in found]
    table = screen.columns([("TOKEN", "ROLE", "STATE", "EXPIRES", "MADE BY"), *rows])
    answer_list(found, table if rows else "No named tokens.")


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """End a token, its secret key and its browser sessions. Its jobs and schedules go on."""
    answer(connect().call("DELETE", "tokens", name), f"The token {name} is revoked.")


COMMANDS: tuple[click.Command, ...] = (token,)
