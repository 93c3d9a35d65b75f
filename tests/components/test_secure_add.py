import numpy as np

from fedflow.components.secure_add import MODULE
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.members import Member

MEMBERS = [Member("guest", 1), Member("host", 2), Member("host", 3)]


def test_every_member_gets_the_sum_and_a_seed_does_not_fix_the_masks():
    runs = [run_in_memory(MODULE, dict.fromkeys(MEMBERS, Given({"data_num": 50, "seed": 1}))) for _ in range(2)]
    assert [runs[0].produced[member].summary for member in MEMBERS] == [{"secure_sum": 150}] * 3
    masked = [sent.value for run in runs for sent in run.transcript if sent.kind == "masked_values"]
    assert len(np.unique(masked)) == 4 * 50
