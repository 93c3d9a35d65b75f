"""Members agree on the last checkpoint that all of them hold.

An attempt can end after some members have saved a step and before others have. So each host lists its steps,
and the guest answers with the latest that is on every list. Nothing but step numbers crosses.
"""

from typing import Any

from fedflow.components.receiving import listed, receive
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError


def resume(context: Context) -> Any | None:
    """This member's state at that checkpoint, or None to start afresh. Every member must call it."""
    step = _choose(context) if context.member == context.guest else _ask(context)
    if step is None:
        return None
    context.log.info("resuming from the checkpoint at step %d", step)
    return context.load_checkpoint(step)


def _choose(context: Context) -> int | None:
    shared = set(context.checkpoints())
    for host in context.hosts:
        shared.intersection_update(receive(context, host, "checkpoints_held", lambda sent: listed(sent, int)))
    latest = max(shared, default=None)
    for host in context.hosts:
        context.send(host, "resume_step", latest)
    return latest


def _ask(context: Context) -> int | None:
    held = context.checkpoints()
    context.send(context.guest, "checkpoints_held", held)
    step: int | None = context.receive(context.guest, "resume_step")
    if step is not None and step not in held:
        raise TaskError("bad_message", f"{context.guest} chose a checkpoint that {context.member} does not hold")
    return step
