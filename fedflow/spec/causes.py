"""Why a task or a job did not succeed.

Only the code crosses to another site, where it is shown as the fixed sentence below. Details can hold
names and values, so they stay at the site where the failure happened. The exception is the reason for a
rejection, which an owner writes for the initiator.
"""

import errno
from dataclasses import dataclass

from fedflow.spec.members import Role

# code: (what happened, what to do)
SENTENCES: dict[str, tuple[str, str]] = {
    "bad_input": ("the input does not suit the module", "Check that party's table and parameters; its log has more."),
    "bad_parameters": ("the parameters do not suit the data", "Change the component's parameters and submit again."),
    "bad_message": ("a message from another member was malformed", "Check that all parties run the same release."),
    "empty_intersection": (
        "the intersection is empty",
        "The parties share no id. Check that they use the same id column, written the same way.",
    ),
    "unaligned_rows": ("the parties' rows have different ids", "Put an Intersection before this component."),
    "different_columns": ("the parties' tables have different columns", "Give every party the same columns."),
    "different_from_model": (
        "the table's columns are not those of the model to start from",
        "Prepare the table as for that model, or train without it.",
    ),
    "diverged": ("the loss grew without bound", "Scale the columns with FeatureScale, or lower learning_rate."),
    "probe_failure": ("Probe failed on purpose", "Lower fail_attempts."),
    "table_missing": ("an input table does not exist", "Upload the table at that party, then rerun the job."),
    "model_missing": ("the trained model is not there", "Use the model_version of a job that succeeded."),
    "module_mismatch": (
        "the module is missing or has another version",
        "Install the same release of it at every party.",
    ),
    "refused": ("the site refused the job", "That site's log says why."),
    "module_error": ("the module raised an error", "That party's log has the traceback."),
    "crashed": ("the task's process crashed", "That party's log has the details."),
    "out_of_memory": (
        "the task went over its memory limit",
        "Raise max_task_memory_mb at that site, or use less data.",
    ),
    "disk_full": ("the disk is full", "Free some space at that site, then submit again."),
    "lost": ("the task's process vanished", "Check whether that machine restarted or ran out of memory."),
    "not_started": ("the site's cluster did not start the task", "Run `fedflow doctor` at that site."),
    "unreachable": ("the site could not be reached for too long", "Rerun the job to train with it."),
    "slot_released": ("the attempt gave up its slots", "Nothing: it starts again when every party is ready."),
    "deadlock": (
        "members were waiting for messages that will never be sent",
        "This is a fault in the module. Each member's log ends with its stack.",
    ),
    "stalled": (
        "the task did nothing for too long",
        "Its log ends with its stack. If it was fine, raise stall_seconds.",
    ),
    "log_pattern": ("a line of the task's log matched retry_on_log", "That party's log shows the line."),
    "task_timeout": ("the attempt ran out of time", "Raise the component's timeout in the DSL."),
    "suspended": ("the attempt ended at a checkpoint, because the job was suspended", "Resume the job."),
    "changed": (
        "the outputs to take over are gone, or were made from other inputs",
        "Rerun the job, which then makes them anew.",
    ),
    "outputs_missing": ("an earlier component's output has been removed", "Rerun the job from that component."),
    "unmeasured": ("a condition's metric has no value", "Correct the condition, and submit the job again."),
    "after_failed": ("the job that this one follows did not succeed", "Rerun that job, and then this one."),
    "rejected": ("the data owner rejected the job", "Agree on a grant with that party, then rerun the job."),
    "revoked": ("a grant that the job relied on was revoked or has expired", "Ask that party for a new grant."),
    "erased": ("a table that the job drew on was deleted by its owner", "Ask that party which table to use."),
    "policy": ("the site's policy does not allow the job", "Submit it with --dry-run, which names the rule."),
    "unpaired": ("a party of the job was removed from a site's peers", "Pair the two sites again, then rerun the job."),
    "restored": ("the site was restored from a backup while the job was open", "Submit the job again."),
    "stopped": ("a user stopped the job", "Submit it again to run it."),
    "timeout": ("the job ran out of time", "Raise job_parameters.common.timeout."),
}
_UNKNOWN = ("it failed for a reason that this release does not know", "That party's log has the details.")
MAX_REASON = 500


def printable(text: str) -> str:
    """Another party's words, without what could steer a terminal or forge a line of a log."""
    return "".join(character if character.isprintable() else " " for character in text)


@dataclass(frozen=True)
class Cause:
    code: str
    party: int
    role: Role | None = None
    component: str | None = None
    detail: str | None = None  # never leaves this site
    reason: str | None = None  # an owner's own words on a rejection, which only the initiator is told

    @property
    def message(self) -> str:
        said = self.detail or SENTENCES.get(self.code, _UNKNOWN)[0]
        return f"{said}: {self.reason}" if self.reason else said

    @property
    def advice(self) -> str:
        return SENTENCES.get(self.code, _UNKNOWN)[1]

    def __str__(self) -> str:
        place = f"{self.role or 'party'} {self.party}"
        return f"{self.component} on {place}: {self.message}" if self.component else f"{place}: {self.message}"


class TaskError(Exception):
    """Raised by a module to fail its task. Peers are told `code`, one of SENTENCES; `detail` stays home."""

    def __init__(self, code: str, detail: str | None = None) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail or SENTENCES.get(self.code, _UNKNOWN)[0]


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
