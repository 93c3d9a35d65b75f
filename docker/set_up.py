"""Set up the example sites of compose.yaml. A set-up that was cut short goes on, and a finished one is left alone."""

import ipaddress
import json
import os
import secrets
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import click
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fedflow import bundled
from fedflow.home import DEFAULT_HOME, Home, publish
from fedflow.services.data import tables
from fedflow.services.disclosure import grants
from fedflow.services.operation import parties
from fedflow.services.site import Site
from fedflow.spec.errors import FedflowError, Unavailable
from fedflow.spec.module import TableName
from fedflow.store import grants as stored_grants
from fedflow.store import settings
from fedflow.store import tables as stored_tables

CARD_SECONDS = 120
CERTIFICATE, KEY = "keys/api-certificate.pem", "keys/api-key.pem"


class Example(NamedTuple):
    party: int
    peer: str
    tables: tuple[str, ...]
    grants: bool


EXAMPLES = {
    "lender": Example(9999, "shop", ("lender",), grants=False),
    "shop": Example(10000, "lender", ("shop", "other_lender"), grants=True),
}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("paths", nargs=-1, type=Path)
def passwords(paths: tuple[Path, ...]) -> None:
    """Write a random password into each file that does not exist yet."""
    for path in paths:
        if not path.exists():
            with publish(path) as file:
                file.write(secrets.token_hex(24).encode())
                os.fchmod(file.fileno(), 0o444)  # a site and its database are different users, and alone mount it


@main.command()
@click.argument("name", type=click.Choice(list(EXAMPLES)))
@click.option("--host", required=True, help="Where the API listens.")
@click.option("--peer-address", required=True, help="The HOST:PORT that the other site dials.")
@click.option("--database", required=True, help="USER@HOST:PORT/DATABASE")
@click.option("--password-file", type=Path, default="/passwords/fedflow", help="Holds that user's password.")
@click.option("--cards", type=Path, default="/exchange", help="A folder that only the two sites can write.")
def site(name: str, host: str, peer_address: str, database: str, password_file: Path, cards: Path) -> None:
    """Make FEDFLOW_HOME that site, unless it is one already, and become its server."""
    os.umask(0o077)
    home = Home.at(os.environ.get("FEDFLOW_HOME") or DEFAULT_HOME)
    unfinished = home.root / "set-up-unfinished"
    if settings.load(home).standalone:
        with publish(unfinished):
            pass
        parties.initialise(home, EXAMPLES[name].party, settings.load(home).port, None, peer_address)
    if unfinished.exists():
        user, _, place = database.partition("@")
        url = f"mysql://{user}:{quote(password_file.read_text().strip(), safe='')}@{place}"
        _certify(home, name)
        chosen = {"host": host, "database_url": url, "tls_certificate": CERTIFICATE, "tls_key": KEY}
        settings.save(home, settings.check(settings.load(home).model_dump(exclude_unset=True) | chosen))
        opened = Site.open(home)
        with closing(opened.db):
            _pair(opened, name, cards)
            _add_tables(opened, EXAMPLES[name])
        unfinished.unlink()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "fedflow", "server"])


def _certify(home: Home, name: str) -> None:
    """A published port reaches the API beyond the container's loopback, where it needs TLS."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"fedflow example {name}")])
    names = [x509.DNSName(name), x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    start, end = now - timedelta(days=1), now + timedelta(days=800)  # macOS trusts none that lasts over 825 days
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), start, end)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    with publish(home.root / KEY) as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    with publish(home.root / CERTIFICATE) as file:
        file.write(certificate.public_bytes(pem))


def _pair(own: Site, name: str, cards: Path) -> None:
    with publish(cards / f"{name}.card") as file:
        file.write(parties.card(own).model_dump_json().encode())
    theirs, give_up = cards / f"{EXAMPLES[name].peer}.card", time.monotonic() + CARD_SECONDS
    while not theirs.exists():
        if time.monotonic() > give_up:
            raise Unavailable(f"The other site has not written {theirs}. Start both sites.")
        time.sleep(0.1)
    parties.add(own, json.loads(theirs.read_bytes()))


def _add_tables(own: Site, example: Example) -> None:
    for name in example.tables:
        table, source = TableName("example", name), bundled.folder("conf") / "examples" / f"example.{name}.csv"
        if not stored_tables.current(own.db, table):
            tables.upload(own, table, [source.read_bytes()], {}, drop=False)
        if example.grants and not any(grant.name == name for grant in stored_grants.listing(own.db)):
            grants.add(own, grants.Terms(EXAMPLES[example.peer].party, *table))


if __name__ == "__main__":
    try:
        main()
    except (FedflowError, OSError) as error:
        sys.exit(f"Error: {error}")
