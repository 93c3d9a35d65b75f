"""The database's tables as they are today. `migrations/` builds them, and a test keeps the two equal.

The models are bound to no database, so that several sites can share a process: `Database` runs their queries.
Times are seconds since 1970, in UTC.
"""

import re

import peewee as pw


class Document(pw.TextField):
    """JSON or other text of any length."""

    field_type = "DOCUMENT"


def _table_name(row: type[pw.Model]) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", row.__name__.removesuffix("Row")).lower()


class Row(pw.Model):
    """`JobTagRow` is the table `job_tag`, and so on."""

    class Meta:
        table_function = _table_name


class SiteRow(Row):
    """Exactly one row."""

    id = pw.IntegerField(primary_key=True)
    newest_job_id = pw.CharField(25, null=True)  # of those that this site made
    epoch = pw.BigIntegerField()  # raised by each scheduler that takes the lease; fences the ones before
    holder = Document(null=True)
    renewals = pw.BigIntegerField()
    queue = Document(null=True)  # what the operator has changed while running; see `queue.py`


class JobRow(Row):
    """`status` is the truth. The columns from `state` to `trained_by` repeat it or the plan, for searches."""

    id = pw.CharField(25, primary_key=True)
    version = pw.BigIntegerField()
    party = pw.BigIntegerField(null=True)
    coordinator = pw.BigIntegerField()
    job_type = pw.CharField(16)
    keywords = Document()  # what a search looks in, case-folded
    lane = pw.CharField(32)
    created = pw.DoubleField()
    note = Document()
    idempotency_key = pw.CharField(64, null=True, unique=True)
    request_digest = pw.CharField(64, null=True)
    status = Document()
    state = pw.CharField(16)
    phase = pw.CharField(8)
    deadline = pw.DoubleField()
    duration = pw.DoubleField(null=True)
    place = pw.DoubleField(null=True)  # in its lane
    awaits = pw.CharField(25, null=True)  # the job that it follows; then `jobs.ENDED`, until it is released
    trained_by = pw.CharField(25, null=True)
    name = pw.CharField(100, null=True)
    pinned = pw.BooleanField(null=True)
    has_model = pw.BooleanField(null=True)  # it is a training job that succeeded, and saved a model

    class Meta:
        indexes = (
            (("phase", "lane", "place", "id"), False),
            (("phase", "awaits"), False),
            (("trained_by",), False),
            (("name",), True),
            (("phase", "deadline"), False),
            (("state", "id"), False),
            (("duration", "id"), False),
            (("has_model", "id"), False),
            (("id", "job_type", "coordinator"), False),
        )


class JobTagRow(Row):
    tag = pw.CharField(100)
    job_id = pw.CharField(25, index=True)

    class Meta:
        primary_key = pw.CompositeKey("tag", "job_id")


class TagRow(Row):
    """A job tag that was declared. Jobs may also carry others."""

    name = pw.CharField(100, primary_key=True)
    description = Document(null=True)


class ReusableRow(Row):
    """The newest run of a component that had this fingerprint, among the jobs that this site coordinates."""

    fingerprint = pw.CharField(64, primary_key=True)
    job_id = pw.CharField(25, index=True)
    attempt = pw.IntegerField()


class ModelTagRow(Row):
    name = pw.CharField(100, primary_key=True)
    version = pw.CharField(25)
    job_id = pw.CharField(25, index=True)  # that trained it
    moved = pw.DoubleField()


class DocumentsRow(Row):
    job_id = pw.CharField(25, primary_key=True)
    plan = Document()
    dsl = Document()
    conf = Document()
    pipeline_dsl = Document()

    class Meta:
        table_name = "job_documents"


class JobUpdateRow(Row):
    """The conf that the job's next rerun starts from."""

    job_id = pw.CharField(25, primary_key=True)
    conf = Document()


class AttemptRow(Row):
    job_id = pw.CharField(25)
    component = pw.CharField(100)
    role = pw.CharField(8)
    party = pw.BigIntegerField()
    number = pw.IntegerField()
    state = pw.CharField(16)
    record = Document()

    class Meta:
        primary_key = pw.CompositeKey("job_id", "component", "role", "party", "number")


class EventRow(Row):
    """A job, or one of its attempts, entered a state; or a schedule's job was refused."""

    id = pw.BigAutoField()
    job_id = pw.CharField(25, index=True)  # empty in a schedule's event
    at = pw.DoubleField()
    state = pw.CharField(16)
    component = pw.CharField(100, null=True)
    role = pw.CharField(8, null=True)
    party = pw.BigIntegerField(null=True)
    attempt = pw.IntegerField(null=True)
    schedule = pw.CharField(100, null=True)


class TableVersionRow(Row):
    id = pw.CharField(32, primary_key=True)
    namespace = pw.CharField(200)
    name = pw.CharField(200)
    created = pw.DoubleField()
    row_count = pw.BigIntegerField()
    size = pw.BigIntegerField()
    columns = Document()
    job_id = pw.CharField(25, null=True, index=True)  # that wrote it, if it was not uploaded


class TableNameRow(Row):
    namespace = pw.CharField(200)
    name = pw.CharField(200)
    version_id = pw.CharField(32)

    class Meta:
        primary_key = pw.CompositeKey("namespace", "name")


class PinRow(Row):
    """The table version that one task reads."""

    job_id = pw.CharField(25)
    component = pw.CharField(100)
    role = pw.CharField(8)
    party = pw.BigIntegerField()
    version_id = pw.CharField(32, index=True)

    class Meta:
        primary_key = pw.CompositeKey("job_id", "component", "role", "party")


class DeploymentRow(Row):
    version = pw.CharField(25, primary_key=True)
    job_id = pw.CharField(25, index=True)
    dsl = Document()
    created = pw.DoubleField()
    implied = Document(null=True)


class PeerRow(Row):
    party = pw.BigIntegerField(primary_key=True)
    card = Document()
    added = pw.DoubleField()


class PassRow(Row):
    digest = pw.CharField(64, primary_key=True)
    expires = pw.DoubleField()
    token = pw.CharField(100, null=True)  # the name of the one that it stands for


class ScheduleRow(Row):
    name = pw.CharField(100, primary_key=True)
    definition = Document()
    status = Document()
    due = pw.DoubleField(null=True, index=True)  # when it next has to be looked at


class FiringRow(Row):
    """What became of one tick of a schedule. The key makes it fire once."""

    schedule = pw.CharField(100)
    tick = pw.BigIntegerField()
    job_id = pw.CharField(25, null=True)
    record = Document()

    class Meta:
        primary_key = pw.CompositeKey("schedule", "tick")


class SweepRow(Row):
    id = pw.CharField(25, primary_key=True)
    name = pw.CharField(100, null=True, unique=True)
    state = pw.CharField(16, index=True)
    definition = Document()
    status = Document()


class TrialRow(Row):
    sweep_id = pw.CharField(25)
    number = pw.IntegerField()
    state = pw.CharField(16)
    job_id = pw.CharField(25, null=True, unique=True)
    record = Document()

    class Meta:
        primary_key = pw.CompositeKey("sweep_id", "number")


class ProgressRow(Row):
    """How far a background duty has come, such as a webhook through the events."""

    duty = pw.CharField(100, primary_key=True)
    record = Document()


class GrantRow(Row):
    id = pw.CharField(16, primary_key=True)
    party = pw.BigIntegerField(index=True)
    record = Document()

    class Meta:
        table_name = "table_grant"


class GrantUseRow(Row):
    """One run of a peer's job relies on a grant for one table."""

    job_id = pw.CharField(25)
    run = pw.IntegerField()
    namespace = pw.CharField(200)
    name = pw.CharField(200)
    grant_id = pw.CharField(16, index=True)

    class Meta:
        primary_key = pw.CompositeKey("job_id", "run", "namespace", "name")


class LineageRow(Row):
    """The columns of a named table that went into a job. It outlives the job, as what was made from it may."""

    job_id = pw.CharField(25)
    namespace = pw.CharField(200)
    name = pw.CharField(200)
    columns = Document()

    class Meta:
        primary_key = pw.CompositeKey("job_id", "namespace", "name")
        indexes = ((("namespace", "name"), False),)


class LedgerRow(Row):
    """What one run of a job sent to one peer's site, and received from it."""

    job_id = pw.CharField(25)
    run = pw.IntegerField()
    party = pw.BigIntegerField(index=True)
    record = Document()

    class Meta:
        primary_key = pw.CompositeKey("job_id", "run", "party")


class AuditRow(Row):
    number = pw.BigIntegerField(primary_key=True)
    action = pw.CharField(32, index=True)
    entry = Document()
    digest = pw.CharField(64)


class TokenRow(Row):
    name = pw.CharField(100, primary_key=True)
    digest = pw.CharField(64, unique=True)
    record = Document()


TABLES = tuple(Row.__subclasses__())
