"""model/deploy."""

from typing import Any

from flask import Response
from pydantic import field_validator

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services import models
from fedflow.services.arguments import Arguments
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid
from fedflow.spec.plan import Json


class Deploy(Arguments):
    model_id: str | None = None
    model_version: str
    cpn_list: list[str] | None = None
    predict_dsl: Any = None
    components_checkpoint: Any = None

    @field_validator("components_checkpoint")
    @classmethod
    def _is_empty(cls, value: object) -> None:
        if value:
            raise ValueError("a checkpoint cannot be deployed; leave this empty to deploy the final model")


def deploy(site: Site) -> Response:
    given = envelope.read(Deploy)
    if given.cpn_list and given.predict_dsl:
        raise Invalid("Give cpn_list or predict_dsl, not both.")
    deployment, model = models.deploy(
        site, given.model_id, given.model_version, given.cpn_list or None, given.predict_dsl or None
    )
    plan = model.trained.plan
    data: Json = {"model_id": plan.model_id, "model_version": deployment.version, "detail": {}}
    for role, party in plan.members:
        data.setdefault(role, {})[str(party)] = 0
        data["detail"].setdefault(role, {})[str(party)] = {"retcode": 0, "retmsg": "success"}
    return envelope.success(data=data)


ROUTES: Routes = {
    ("POST", "model/deploy"): ("submitter", deploy),
}
