"""The demo, step by step."""

import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from fedflow import bundled
from fedflow.cli import files, progress, screen
from fedflow.cli.command import Json, narrate, wants_json
from fedflow.cli.demo.pair import PARTIES, Pair
from fedflow.rest import Rest
from fedflow.spec.errors import FedflowError
from fedflow.spec.states import State


def tell(keep: bool) -> None:
    with _deferred_signals() as heed_signals:
        pair = Pair()

        def between() -> None:
            heed_signals()
            pair.check()

        kept = False
        try:
            report = _train(pair, between)
            heed_signals()
            if keep:
                report["sites"] = _sites(pair)
                narrate(_directions(pair, report))
            if wants_json():
                screen.dump(report)
            kept = keep
        finally:
            if not kept:
                pair.remove()
    if not kept:
        narrate("\nBoth sites are stopped and their files removed. To look around in them, use --keep.")


def _train(pair: Pair, between: Callable[[], None]) -> Json:
    narrate("Starting two sites, each with its own processes, home, database and keys, paired over TLS.")
    pair.start()
    from fedflow.cli.demo import data  # scikit-learn loads while the servers start

    between()
    shares = data.divide()
    alone = data.guest_alone(shares)
    pair.await_ready(between)
    for role, tables in shares.items():
        for split, share in tables.items():
            pair.servers[role].client.upload("tables", "demo", f"{role}_{split}", file=share.as_csv())
    patients = {role: sum(len(share.patients) for share in tables.values()) for role, tables in shares.items()}
    rows = {split: int(data.shared(shares, split).sum()) for split in ("train", "held_out")}
    narrate(
        "\nThe data is scikit-learn's breast-cancer set, divided between them:\n"
        f"  The guest (party {PARTIES['guest']}) has {patients['guest']} patients, their diagnoses, and "
        f"{len(data.GUEST_COLUMNS)} columns chosen to be weak alone:\n    {', '.join(data.GUEST_COLUMNS)}\n"
        f"  The host (party {PARTIES['host']}) has {patients['host']} patients and the other "
        f"{len(shares['host']['train'].columns)} columns, but no diagnosis.\n"
        f"  They share {sum(rows.values())} patients: {rows['train']} to train on and {rows['held_out']} held out.\n"
    )

    grant = _grant(pair.servers["host"].client)
    guest = pair.servers["guest"].client
    job = _run_job(guest, between)
    together = _held_out_auc(guest, job["job_id"])
    narrate(f"\nAUC on the {rows['held_out']} held-out patients:")
    narrate(f"  guest alone     {alone:.3f}  (scikit-learn's logistic regression)")
    narrate(f"  guest and host  {together:.3f}  (HeteroLR)")
    return {
        "job_id": job["job_id"],
        "state": job["state"],
        "grant_id": grant["grant_id"],
        "auc": together,
        "guest_alone_auc": alone,
        "guest_columns": data.GUEST_COLUMNS,
        "train_rows": rows["train"],
        "held_out_rows": rows["held_out"],
    }


def _grant(host: Rest) -> Json:
    grant = host.post("grants", body={"party_id": PARTIES["guest"], "namespace": "demo"})
    narrate(
        "Another party's job can use no table until its owner allows it, so the host grants its own:\n"
        f"  fedflow table grant demo --party {PARTIES['guest']}\n"
    )
    return grant


def _run_job(guest: Rest, between: Callable[[], None]) -> Json:
    between()
    job_id = guest.submit(*files.read_job(bundled.folder("conf") / "demo" / "demo_conf.json", None))["job_id"]
    narrate(f"The guest submitted job {job_id}")
    with progress.display() as show:
        for job in guest.watch(job_id):
            between()
            show(job)
    if job["state"] != State.SUCCESS:
        raise FedflowError(progress.outcome(job))
    narrate(progress.outcome(job))
    return job


def _held_out_auc(guest: Rest, job_id: str) -> float:
    for result in guest.get("jobs", job_id, "tasks", "evaluation", "metrics")["results"]:
        if result["type"] == "scores" and result["split"] == "validate":
            return float(result["values"]["auc"])
    raise FedflowError(f"Job {job_id} reported no scores for the held-out rows.")


def _sites(pair: Pair) -> list[Json]:
    return [
        {
            "role": role,
            "party_id": PARTIES[role],
            "home": str(server.home.root),
            "url": server.client.get("site")["url"],
            "pid": server.process.pid,
        }
        for role, server in pair.servers.items()
    ]


def _directions(pair: Pair, report: Json) -> str:
    sites, job_id = report["sites"], report["job_id"]
    listing = screen.columns([("", "ROLE", "PARTY", "HOME", "ADDRESS", "PID"), *(("", *s.values()) for s in sites)])
    # Run by bin/fedflow, the command is not on the user's path.
    command = "fedflow" if shutil.which("fedflow") else shlex.join([sys.executable, "-m", "fedflow"])
    return (
        f"\nBoth sites are still up:\n{listing}\n"
        f"Use the guest's:\n  export FEDFLOW_HOME={shlex.quote(sites[0]['home'])}\n"
        f"  {command} status {job_id}\n  {command} metrics {job_id} evaluation\n"
        f"Stop both, then remove their files:\n  kill {' '.join(str(site['pid']) for site in sites)}\n"
        f"  rm -r {shlex.quote(str(pair.folder))}"
    )


@contextmanager
def _deferred_signals() -> Iterator[Callable[[], None]]:
    """Signals take effect only where the given function is called, so none can cut a start or the clean-up short."""
    caught: list[int] = []

    def heed() -> None:
        if caught:
            raise click.Abort

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield heed
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
