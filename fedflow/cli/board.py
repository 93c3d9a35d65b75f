"""Open the dashboard."""

from urllib.parse import quote, urlencode

import click

from fedflow.cli.command import Command, answer, connect, remote_url, wants_json


@click.command(cls=Command)
@click.argument("job_id", required=False)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def board(job_id: str | None, no_browser: bool) -> None:
    """Open the dashboard in a browser, signed in.

    On a paired site the address signs one browser in, within two minutes. With --json no browser is opened.
    """
    import webbrowser

    client = connect()
    site = client.get("site")
    route = client.get("jobs", job_id)["board_url"].partition("#")[2] if job_id else "/running"
    if site["party_id"] is not None:
        ticket = client.post("session", "tickets")["ticket"]
        route = f"/sign-in?{urlencode({'ticket': ticket, 'next': route}, quote_via=quote)}"
    url = f"{(remote_url() or site['url']).rstrip('/')}/index.html#{route}"
    answer({"url": url}, url)
    if not (no_browser or wants_json()):
        webbrowser.open(url)
