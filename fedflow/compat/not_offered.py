"""What to tell a caller of one of FATE's routes that fedflow lacks."""

import json

from flask import Response

from fedflow.spec.conf import FATE_2

FATE_2_PREFIX = "/v2/"
# By how the route starts. The first that fits is used.
_INSTEAD = {
    ("model/load", "model/bind", "model/transfer", "model/homo/deploy", "server/service", "service/"): (
        "It has no online serving. Score tables with `fedflow predict`, or with a predict job."
    ),
    ("model/homo/convert",): "Download a horizontal model's weights with `fedflow model weights`.",
    ("model/store", "model/restore"): "Keep a model as a file, with `flow model export` and `flow model import`.",
    ("model/migrate",): "A model stays with the party ids that trained it. Train again under the new ones.",
    ("component/hetero/", "component/woe_array/"): (
        "It never merges the parties' shares of a model. Read your own with `flow component output-model`."
    ),
    ("provider/", "component/"): "Modules are installed at the site as Python packages. /api/v1/modules lists them.",
    ("permission/",): "Let a party use a table with `fedflow table grant`, and give people roles with `fedflow token`.",
    ("key/",): "Sites pin each other's keys when they are paired. See `fedflow party`.",
    ("job/clean/queue",): "See the waiting jobs with `fedflow queue`, and end them with `fedflow stop`.",
    ("resource/return",): "A job's slots are freed when it ends. End it with `flow job stop`.",
    ("server/reload",): "Restart `fedflow server` to read its settings again. Running jobs go on.",
    ("template/",): "`fedflow demo` runs an example job, and the tutorial shows a job's files.",
    ("data/writer",): "It writes to no outside storage. Download the table with `fedflow table download`.",
    (
        "table/connector/",
        "table/add",
    ): "Upload a file, or a query on a source in the site's settings: `fedflow upload`.",
    ("table/disable", "table/enable"): "End a party's use of a table with `fedflow table revoke`, or delete it.",
    (
        "table/tracking/",
    ): "`fedflow table delete` lists what was made from a table, before it asks whether to erase it.",
    ("tracking/component/metric/delete",): "Metrics are removed with their job, by `fedflow remove`.",
    ("party/", "initiator/", "tracker/", "proxy/", "forward/"): "A fedflow site works with other fedflow sites only.",
}
_OTHERWISE = "docs/migrating.md lists the commands that work, and /api/v1/openapi.json describes fedflow's own API."


def instead_of(route: str) -> str:
    return next((advice for starts, advice in _INSTEAD.items() if route.startswith(starts)), _OTHERWISE)


def fate_2_refusal() -> Response:
    """In the form that FATE 2's client reads."""
    message = f"That route is not offered: {FATE_2}."
    return Response(json.dumps({"code": 404, "message": message}), 404, mimetype="application/json")
