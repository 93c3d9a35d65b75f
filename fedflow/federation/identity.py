"""A site's keys, and the public card that peers pin."""

import base64
import hashlib
import json
import re
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.x509.oid import NameOID
from pydantic import Field, ValidationError, field_validator

from fedflow.home import Home, publish
from fedflow.spec.addresses import ADDRESS
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.members import MAX_PARTY_ID
from fedflow.spec.plan import Record, SealKey
from fedflow.store import peers
from fedflow.store.database import Database
from fedflow.store.settings import Settings

_PRIVATE_KEY = re.compile(rb"-----BEGIN PRIVATE KEY-----[^-]+-----END PRIVATE KEY-----")


class Card(Record):
    """All that a peer needs to reach and recognise a site. It holds no secret."""

    format: Literal[1] = 1
    party_id: int = Field(ge=0, le=MAX_PARTY_ID)
    address: str | None = Field(None, pattern=ADDRESS)  # None: the site only dials out
    certificate: str = Field(max_length=4096)  # DER, in base64
    seal_key: SealKey  # X25519, for messages that pass through a coordinator

    @field_validator("certificate")
    @classmethod
    def _is_certificate(cls, value: str) -> str:
        try:
            x509.load_der_x509_certificate(base64.b64decode(value, validate=True))
        except x509.InvalidVersion as error:  # which is no ValueError
            raise ValueError(str(error)) from error
        return value

    @field_validator("address")
    @classmethod
    def _has_port(cls, value: str | None) -> str | None:
        if value and not 0 < int(value.rpartition(":")[2]) < 65536:
            raise ValueError("the port must be from 1 to 65535")
        return value

    @property
    def der(self) -> bytes:
        return base64.b64decode(self.certificate)

    @property
    def fingerprint(self) -> str:
        """160 bits over the party id and both keys, in groups that can be read aloud."""
        digest = hashlib.sha256(json.dumps([self.party_id, self.certificate, self.seal_key]).encode()).hexdigest()
        return "-".join(digest[start : start + 5] for start in range(0, 40, 5))


@dataclass(frozen=True)
class Keys:
    """They share one file, so that they are replaced together or not at all."""

    signing: Ed25519PrivateKey  # for TLS and the audit log
    certificate: x509.Certificate
    seal: X25519PrivateKey

    @property
    def public(self) -> str:
        return self.signing.public_key().public_bytes_raw().hex()

    def card(self, party: int, address: str | None) -> Card:
        return Card(
            party_id=party,
            address=address,
            certificate=base64.b64encode(self.certificate.public_bytes(serialization.Encoding.DER)).decode(),
            seal_key=self.seal.public_key().public_bytes_raw().hex(),
        )


def parse_card(value: object) -> Card:
    try:
        card = Card.model_validate(value)
        # Links load it with OpenSSL, which refuses some certificates that `cryptography` reads.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=card.der)
        return card
    except ValidationError as error:
        faults = [Remark(".".join(["card", *map(str, e["loc"])]), e["msg"]) for e in error.errors()]
    except ssl.SSLError:
        faults = [Remark("card.certificate", "OpenSSL cannot read it")]
    raise Invalid("That is not a party card. The other site prints its own with `fedflow party card`.", faults)


def pinned(db: Database) -> dict[int, Card]:
    return {party: Card.model_validate_json(text) for party, text in peers.cards(db).items()}


def create(home: Home, party: int) -> None:
    """Make the site's keys. Those that it has are kept, under a certificate that names this party."""
    if not key_file(home).exists():
        install(home, generate(party))
    elif issuer_of((keys := read(home)).card(party, None).der)[1] != party:
        install(home, _certified(party, keys.signing, keys.seal))


def generate(party: int) -> Keys:
    return _certified(party, Ed25519PrivateKey.generate(), X25519PrivateKey.generate())


def _certified(party: int, key: Ed25519PrivateKey, seal: X25519PrivateKey) -> Keys:
    serial = x509.random_serial_number()
    # OpenSSL looks pinned certificates up by name, so each gets a name of its own.
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"fedflow {party} {serial:x}"[:64])])
    # Trust comes from the pin. Dates would only make links depend on two clocks.
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), serial, datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    ).sign(key, None)
    return Keys(key, certificate, seal)


def issuer_of(der: bytes) -> tuple[str, int | None]:
    """A certificate's issuer, and the party whose site it claims to be. Anybody can claim that."""
    try:
        issuer = x509.load_der_x509_certificate(der).issuer.rfc4514_string()
    except (ValueError, x509.InvalidVersion):
        return "unreadable", None
    found = re.fullmatch(r"CN=fedflow ([0-9]{1,19}) [0-9a-f]+", issuer)
    return issuer, int(found[1]) if found else None


def install(home: Home, keys: Keys) -> None:
    write(key_file(home), keys)


def write(path: Path, keys: Keys) -> None:
    with publish(path) as file:
        file.write(_pem(keys.signing) + keys.certificate.public_bytes(serialization.Encoding.PEM) + _pem(keys.seal))


def read(home: Home) -> Keys:
    try:
        return parse(key_file(home).read_bytes())
    except ValueError:
        raise Invalid(f"The keys in {home.keys} are damaged. Restore that folder from a backup.") from None


def parse(text: bytes) -> Keys:
    signing, seal = (serialization.load_pem_private_key(block, None) for block in _PRIVATE_KEY.findall(text))
    certificate = x509.load_pem_x509_certificate(text)
    if not isinstance(signing, Ed25519PrivateKey) or not isinstance(seal, X25519PrivateKey):
        raise ValueError("the keys are of the wrong kinds")
    if certificate.public_key() != signing.public_key():
        raise ValueError("the certificate is of another key")
    return Keys(signing, certificate, seal)


def own_card(home: Home, settings: Settings) -> Card:
    if settings.party_id is None or not key_file(home).exists():
        raise Invalid(f"The site in {home.root} has no identity. Give it one with `fedflow init --party-id N`.")
    return read(home).card(settings.party_id, settings.peer_address)


def seal_key(home: Home) -> X25519PrivateKey:
    return read(home).seal


def signing_key(home: Home) -> Ed25519PrivateKey:
    return read(home).signing


def tls_context(home: Home, *, server: bool) -> ssl.SSLContext:
    """A TLS 1.3 context that presents this site's key, and trusts nothing until a peer's certificate is loaded."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(key_file(home))
    if server:
        context.num_tickets = 0
    return context


def key_file(home: Home) -> Path:
    return home.keys / "identity.pem"


def _pem(key: Ed25519PrivateKey | X25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
