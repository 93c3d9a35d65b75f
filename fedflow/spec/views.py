"""The conf as one party or member may see it. Only what is named here is copied, so nothing new can leak."""

from collections.abc import Sequence

from fedflow.spec.conf import Roster, frame, merge, read_blocks
from fedflow.spec.findings import Findings
from fedflow.spec.members import Member
from fedflow.spec.plan import Json, Plan


def conf_for_party(conf: Json, plan: Plan, party: int) -> Json:
    return _view(conf, plan, [member for member in plan.members if member.party == party])


def conf_for_member(conf: Json, plan: Plan, member: Member) -> Json:
    return {**_view(conf, plan, [member]), "local": {"role": member.role, "party_id": member.party}}


def _view(conf: Json, plan: Plan, members: Sequence[Member]) -> Json:
    roster, view = Roster.of(plan.members), frame(plan.initiator, plan.members)
    for section in ("job_parameters", "component_parameters"):
        blocks = read_blocks(conf, section, roster, Findings())
        view[section] = {"common": merge(block.values for block in blocks if block.shared), "role": {}}
        for member in members:
            if own := merge(block.values for block in blocks if member in block.members and not block.shared):
                view[section]["role"].setdefault(member.role, {})[str(roster.indexes[member])] = own
    view["job_parameters"]["common"].pop("role_parameters", None)  # where FATE keeps a copy of every party's own
    if all(member.party != plan.initiator.party for member in members):
        for block in [view["job_parameters"]["common"], *_role_blocks(view["job_parameters"])]:
            block.pop("on_success", None)  # it names the initiator's tables
            if plan.trained_by and not str(block.get("model_version", 0)).isdigit():  # a model tag is the initiator's
                block["model_version"] = plan.trained_by
    return view


def _role_blocks(section: Json) -> list[Json]:
    return [block for blocks in section["role"].values() for block in blocks.values()]
