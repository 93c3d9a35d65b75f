"""Each member masks a vector of ones, and the guest opens their sum; see `training/secure_sum.py`."""

import numpy as np

from fedflow.components.secure_add import SecureAddParameters
from fedflow.components.training.secure_sum import SecureSum
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Scores


def run(context: Context, parameters: SecureAddParameters) -> None:
    members = 1 + len(context.hosts)
    sums = SecureSum(context).add(np.ones(parameters.data_num)).values
    if (sums != members).any():
        raise TaskError("bad_message", f"the masks did not cancel: not every sum of {members} ones is {members}")
    total = float(sums.sum())
    # `flow test toy` prints the lines that contain secure_add_guest.
    context.log.info("secure_add_%s: the secure_sum over %d members is %s", context.member.role, members, total)
    context.report(Scores(name="sum", values={"secure_sum": total}))
    context.summarize({"secure_sum": total})
