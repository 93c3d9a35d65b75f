"""Where everything lives in a site's home folder, and how a file gets there safely."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from fedflow.spec.ids import task_id
from fedflow.spec.members import Member

DEFAULT_HOME = "~/.fedflow"
DEFAULT_PORT = 9380
_LONGEST_SOCKET_PATH = 100  # Linux allows 107 bytes, macOS 103


class AttemptKey(NamedTuple):
    job_id: str
    component: str
    member: Member
    attempt: int


@dataclass(frozen=True)
class Home:
    """Callers pass only ids and names that `spec` has checked."""

    root: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Home":
        return cls(Path(path).expanduser().resolve())

    @property
    def settings(self) -> Path:
        return self.root / "fedflow.toml"

    @property
    def database(self) -> Path:
        return self.root / "fedflow.db"

    @property
    def keys(self) -> Path:
        return self.root / "keys"

    @property
    def token(self) -> Path:
        """The API token of a paired site."""
        return self.keys / "api.token"

    @property
    def worker_key(self) -> Path:
        """What the worker port presents, and derives attempts' credentials from."""
        return self.keys / "workers.pem"

    def secret_key(self, token: str) -> Path:
        """What a named token signs requests with. The name is hashed, because some disks ignore letter case."""
        return self.keys / f"signing-{_digest(token.encode())}.secret"

    @property
    def last_signed(self) -> Path:
        """Names the audit log's newest checkpoint, out of reach of whoever can change only the database."""
        return self.keys / "audit.json"

    @property
    def journals(self) -> Path:
        """The ledgers of runs that have not closed."""
        return self.root / "ledgers"

    @property
    def server_log(self) -> Path:
        """Older ones are beside it, as `server.log.1` and so on."""
        return self.root / "logs" / "server.log"

    @property
    def uploads(self) -> Path:
        return self.root / "tables" / "uploads"

    @property
    def run(self) -> Path:
        """What only matters to running processes; never part of a backup."""
        return self.root / "run"

    @property
    def url_file(self) -> Path:
        """Holds the API address of the server that schedules, while it is up."""
        return self.run / "url"

    @property
    def mail(self) -> Path:
        return self.run / "mail"

    @property
    def socket(self) -> Path:
        """Where the site process listens. A deep home gets a short stand-in, in a folder that only its user opens."""
        path = self.run / "site.sock"
        if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
            return path
        return Path(f"/tmp/fedflow-{os.getuid()}") / f"{_digest(bytes(path))}.sock"

    def job(self, job_id: str) -> Path:
        return self.root / "jobs" / job_id

    def member(self, job_id: str, member: Member) -> Path:
        return self.job(job_id) / member.role / str(member.party)

    def attempt(self, key: AttemptKey) -> Path:
        task = self.member(key.job_id, key.member) / key.component / task_id(key.job_id, key.component)
        return task / str(key.attempt)

    def results(self, key: AttemptKey) -> Path:
        """One line of JSON for each result or point that the attempt reported."""
        return self.attempt(key) / "results.jsonl"

    def summary(self, key: AttemptKey) -> Path:
        return self.attempt(key) / "summary.json"

    def waiting(self, key: AttemptKey) -> Path:
        """Exists while the attempt has been waiting some time for a message, and says for which."""
        return self.attempt(key) / "waiting.json"

    def suspension(self, key: AttemptKey) -> Path:
        """Exists once the attempt has been asked to save a checkpoint and leave."""
        return self.attempt(key) / "suspend"

    def standby(self, key: AttemptKey) -> Path:
        """Exists while another member's attempt waits for a machine, which stops this one's timeout."""
        return self.attempt(key) / "standby"

    def checkpoints(self, key: AttemptKey, first_attempt: int) -> Path:
        """Shared by a task's attempts, until a rerun makes it start over."""
        return self.attempt(key).parent / (f"checkpoints-{first_attempt}" if first_attempt else "checkpoints")

    def logs(self, job_id: str) -> Path:
        return self.root / "logs" / job_id

    def log(self, key: AttemptKey) -> Path:
        """Lines are `TIME LEVEL message`, with TIME in ISO 8601 and UTC; other output of the task is mixed in."""
        return self._under("logs", key).with_suffix(".log")

    def output_tables(self, key: AttemptKey) -> Path:
        return self._under("tables", key)

    def output_table(self, key: AttemptKey, name: str) -> Path:
        return self.output_tables(key) / f"{name}.parquet"

    def output_model(self, key: AttemptKey) -> Path:
        return self._under("models", key).with_suffix(".json")

    def _under(self, top: str, key: AttemptKey) -> Path:
        return self.root.joinpath(top, key.job_id, *map(str, key.member), key.component, str(key.attempt))


@contextmanager
def publish(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all, and that only its owner can read.

    Without `durable` it outlives a crash of the process but perhaps not of the machine, which is enough for
    files that can be written again from the database.
    """
    _make_folder(path.parent, durable)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # tells a sweep that its writer lives
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
            partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if durable:
        sync_folder(path.parent)


def link(source: Path, path: Path) -> None:
    """Give a file that never changes a second name, durably. Where the disk has no hard links, it is copied."""
    _make_folder(path.parent, durable=True)
    try:
        os.link(source, path)
    except FileNotFoundError:
        raise
    except OSError:
        with source.open("rb") as original, publish(path) as copy:
            shutil.copyfileobj(original, copy)
    sync_folder(path.parent)


def _make_folder(folder: Path, durable: bool) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, durable)
        folder.mkdir(mode=0o700, exist_ok=True)
        if durable:
            sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _digest(data: bytes) -> str:
    import hashlib  # it loads OpenSSL, which `fedflow --help` does without

    return hashlib.sha256(data).hexdigest()[:32]
