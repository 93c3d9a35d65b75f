"""The environment variables of a task."""

import os
import re

# A library's thread pool does not survive a fork, and tasks share the machine by slots.
ONE_THREAD = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}
# Any other variable may hold a secret: a proxy's password, a cloud's key.
GENERAL = r"PATH|HOME|USER|LOGNAME|TMPDIR|TZ|LANG|LC_\w+|PYTHON[A-Z]+|VIRTUAL_ENV|(DY)?LD_LIBRARY_PATH"
FOR_MODULES = r"FEDFLOW_MODULE_\w+"


def inherited(*patterns: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch("|".join(patterns), name)}
