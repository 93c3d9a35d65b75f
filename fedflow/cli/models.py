"""Commands that list, describe, tag, export and import trained models."""

from pathlib import Path

import click

from fedflow.cli import files, screen
from fedflow.cli.command import Group, Json, answer, answer_list, connect, in_options, limit_option, offset_option
from fedflow.cli.tables import force_option, output_option, report_saved
from fedflow.spec.errors import Invalid


@click.group(cls=Group)
def model() -> None:
    """List, tag, export and import this site's trained models."""


@model.command("list")
@click.option("--tag", metavar="TAG", help="Only those whose training job has this tag.")
@limit_option(20)
@offset_option
def list_models(**query: object) -> None:
    """List the trained models, newest first."""
    page = connect().get("models", **query)
    rows = [
        (m["job_id"], m["name"], " ".join(m["modules"]), " ".join(m["model_tags"]), screen.moment(m["trained_at"]))
        for m in page["items"]
    ]
    grid = screen.table(("VERSION", "NAME", "MODULES", "MODEL TAGS", "TRAINED"), rows)
    answer(page, f"{grid}\n{len(rows)} of {screen.count(page['total'], 'model')}" if rows else "No models.")


@model.command()
@click.argument("version")
def show(version: str) -> None:
    """Describe a model.

    VERSION is the job that trained it, a deployed version or a model tag.
    """
    found = connect().get("models", version)
    facts = [
        ("Version", found["model_version"]),
        ("Model id", found["model_id"]),
        ("Trained by", " ".join(filter(None, [found["job_id"], found["name"]]))),
        ("Trained", screen.moment(found["trained_at"])),
        ("Members", ", ".join(map(_member, found["members"]))),
        ("Deployed as", ", ".join(found["deployments"])),
        ("Model tags", ", ".join(found["model_tags"])),
        ("Job tags", ", ".join(found["job_tags"])),
    ]
    held = [(c["component"], c["module"], _member(c), c["bytes"]) for c in found["components"]]
    tables = [(f"{t['namespace']}.{t['name']}", len(t["columns"])) for t in found["tables"]]
    scores = [
        (s["component"], _member(s), s["subject"], s["split"], s["name"], f"{s['value']:.6g}") for s in found["scores"]
    ]
    parts = [
        screen.columns(fact for fact in facts if fact[1]),
        screen.table(("COMPONENT", "MODULE", "MEMBER", "BYTES"), held),
        screen.table(("TABLE", "COLUMNS"), tables),
        screen.table(("COMPONENT", "MEMBER", "OF", "SPLIT", "SCORE", "VALUE"), scores),
    ]
    answer(found, "\n\n".join(filter(None, parts)))


@model.command()
@click.argument("version")
@output_option
@force_option
def export(version: str, path: Path | None, force: bool) -> None:
    """Save this party's share of a model as an archive.

    The file is `model_JOB.zip` by default. Each party exports its own share, at its own site.
    """
    job_id = connect().get("models", version)["job_id"]
    _save((job_id, "archive"), {}, path or Path(f"model_{job_id}.zip"), force)


@model.command("import")
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path, allow_dash=True))
def import_model(path: Path) -> None:
    """Check an archive of this party's share of a model, and store it."""
    with files.reading(path) as file:
        stored = connect().upload("model-archive", file=file)
    fate = "Imported the model" if stored["new"] else "This site already has the model"
    answer(stored, f"{fate} of job {stored['job_id']}.")


@model.command()
@click.argument("version")
@click.option("--component", metavar="NAME", help="Which model, if the job trained several.")
@output_option
@force_option
def weights(version: str, component: str | None, path: Path | None, force: bool) -> None:
    """Save a horizontal model's weights.

    The file is `weights_JOB.csv` by default. One whose name ends in `.json` is written as JSON. A FedAvg
    model's weights are arrays, and need a name that ends in `.npz`.
    """
    job_id = connect().get("models", version)["job_id"]
    path = path or Path(f"weights_{job_id}.csv")
    kind = {".json": "json", ".npz": "npz"}.get(path.suffix.lower(), "csv")
    _save((job_id, "weights"), {"component": component, "format": kind}, path, force)


@model.command()
@click.argument("name")
@click.argument("version")
def tag(name: str, version: str) -> None:
    """Point the tag NAME at a model.

    VERSION is another tag, a deployed version, or the job that trained the model. A predict job's `model_version`
    may then be NAME.
    """
    moved = connect().call("PUT", "model-tags", name, body={"model_version": version})
    answer(moved, f"The tag {name} now stands for version {moved['model_version']}.")


@model.command()
@click.argument("name")
def untag(name: str) -> None:
    """Remove a tag. Its model stays."""
    removed = connect().call("DELETE", "model-tags", name)
    answer(removed, f"Removed the tag {name}, which stood for version {removed['model_version']}.")


@model.command()
@click.argument("version")
def undeploy(version: str) -> None:
    """Remove a deployed version. The job that trained it keeps its model."""
    answer(connect().call("DELETE", "models", version), f"Removed the deployed version {version}.")


@model.command()
def tags() -> None:
    """List the model tags."""
    found = list(connect().items("model-tags"))
    rows = [(t["name"], t["model_version"], t["job_id"], screen.moment(t["moved_at"])) for t in found]
    text = screen.table(("TAG", "VERSION", "TRAINED BY", "MOVED"), rows) or "No model tags."
    answer_list(found, text)


def _save(source: tuple[str, str], query: Json, path: Path, force: bool) -> None:
    with files.writing(path, force) as file:
        try:
            connect().download("models", *source, file=file, **query)
        except Invalid as error:
            error.message = in_options(error.message)
            raise
    report_saved(path)


def _member(member: Json) -> str:
    return f"{member['role']} {member['party_id']}"


COMMANDS: tuple[click.Command, ...] = (model,)
