"""Tell a user what their request to stop a job did."""

from fedflow.spec.job import Job


def describe(job: Job, stopped: bool) -> str:
    """Takes what `jobs.stop` gave."""
    state = job.shown_state
    if stopped:
        return f"Job {job.id} is {state if state.ended else 'being stopped'}."
    if state.ended:
        return f"Job {job.id} had already ended, so its state stays {state}."
    return f"Job {job.id} was already ending, so nothing was changed."
