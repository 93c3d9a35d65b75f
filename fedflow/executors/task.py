"""The body of an attempt's process: run the module's function for this member, and say how it went."""

import faulthandler
import logging
import signal
import time

from fedflow.runtime.assignment import Assignment
from fedflow.runtime.attempt import AttemptContext, Suspended
from fedflow.runtime.context import load_function
from fedflow.runtime.line import Pass
from fedflow.spec.attempt import Cost, Exit
from fedflow.spec.causes import SENTENCES, TaskError, is_disk_full
from fedflow.spec.module import Module

log = logging.getLogger("fedflow.task")
_LONGEST_DETAIL = 800


def run(assignment: Assignment, module: Module | None, remote: Pass | None = None) -> Exit:
    """Standard error is the attempt's log."""
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # a stopped task logs where it was
    if module is None or module.version != assignment.module_version:
        detail = f"{assignment.module} has been changed or removed here since the job was taken; restart the server"
        log.error("%s", detail)
        return Exit("module_mismatch", detail)
    context = AttemptContext(module, assignment, remote)
    startup = max(0.0, time.time() - assignment.launched)
    log.info("%s starts as %s, attempt %d", module.name, assignment.member, assignment.attempt)
    try:
        parameters = module.parameters.model_validate(assignment.parameters)
        load_function(module.roles[assignment.member.role])(context, parameters)
        context.finish()
    except Suspended as suspension:
        log.info("Suspended at the checkpoint of step %s", suspension)
        return Exit("suspended", cost=_cost(context, startup), traffic=context.traffic)
    except Exception as error:
        code, detail = _explain(error)
        log.error("%s", detail, exc_info=not isinstance(error, TaskError))
        return Exit(code, detail[:_LONGEST_DETAIL], cost=_cost(context, startup))
    log.info("%s is done", module.name)
    outputs = tuple(context.outputs.values())
    return Exit(outputs=outputs, cost=_cost(context, startup), traffic=context.traffic, scores=context.scores)


def _cost(context: AttemptContext, startup: float) -> Cost:
    return Cost(startup, context.waiting_seconds, sent_bytes=context.sent_bytes, received_bytes=context.received_bytes)


def _explain(error: Exception) -> tuple[str, str]:
    if isinstance(error, TaskError):
        return error.code if error.code in SENTENCES else "module_error", str(error)
    if is_disk_full(error):
        return "disk_full", "the disk is full"
    if isinstance(error, MemoryError):
        return "out_of_memory", "the task ran out of memory"
    return "module_error", f"{type(error).__name__}: {error}".encode(errors="replace").decode()
