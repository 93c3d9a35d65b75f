"""Who may call each route. A new route fails here until it has a line in the table."""

import itertools
import re
import time

from fedflow.compat import face as compat
from fedflow.store import tokens
from fedflow.store.schema import TABLES, AuditRow

# The least that a caller must be. Whatever can show a row, or quote a cell, needs a submitter and `shows=`.
TABLE = """
public     GET     /
public     DELETE  /api/v1/session
public     GET     /api/v1/session
public     POST    /api/v1/session
public     GET     /board/<path:name>
public     GET     /healthz
public     GET     /index.html
public     GET     /readyz
viewer     GET     /api/v1/approvals
viewer     GET     /api/v1/approvals/<job_id>
viewer     GET     /api/v1/events
viewer     GET     /api/v1/examples
viewer     GET     /api/v1/grants
viewer     GET     /api/v1/grants/received
viewer     GET     /api/v1/grants/warnings
viewer     GET     /api/v1/jobs
viewer     GET     /api/v1/jobs/<job_id>
viewer     GET     /api/v1/jobs/<job_id>/conf
viewer     GET     /api/v1/jobs/<job_id>/preview
viewer     GET     /api/v1/jobs/<job_id>/results
viewer     GET     /api/v1/jobs/<job_id>/tasks
viewer     GET     /api/v1/jobs/<job_id>/tasks/<component>
viewer     GET     /api/v1/jobs/<job_id>/tasks/<component>/metrics
viewer     GET     /api/v1/ledger
viewer     GET     /api/v1/model-tags
viewer     GET     /api/v1/models
viewer     GET     /api/v1/models/<version>
viewer     GET     /api/v1/models/<version>/checkpoints/<component>
viewer     GET     /api/v1/modules
viewer     GET     /api/v1/openapi.json
viewer     GET     /api/v1/parties
viewer     GET     /api/v1/predictions/<job_id>
viewer     GET     /api/v1/queue
viewer     GET     /api/v1/schedules
viewer     GET     /api/v1/schedules/<name>
viewer     GET     /api/v1/schedules/<name>/firings
viewer     POST    /api/v1/session/tickets
viewer     GET     /api/v1/site
viewer     GET     /api/v1/site/card
viewer     GET     /api/v1/sweeps
viewer     GET     /api/v1/sweeps/<sweep>
viewer     GET     /api/v1/sweeps/<sweep>/trials
viewer     GET     /api/v1/tables
viewer     GET     /api/v1/tables/<namespace>/<name>
viewer     GET     /metrics
viewer     POST    /v1/checkpoint/list
viewer     POST    /v1/data/upload/history
viewer     POST    /v1/job/config
viewer     POST    /v1/job/data/view/query
viewer     POST    /v1/job/list/job
viewer     POST    /v1/job/list/task
viewer     POST    /v1/job/query
viewer     POST    /v1/job/task/query
viewer     POST    /v1/model/get/predict/conf
viewer     POST    /v1/model/get/predict/dsl
viewer     POST    /v1/model/model_tag/retrieve
viewer     POST    /v1/model/query
viewer     POST    /v1/model/tag/list
viewer     POST    /v1/model/tag/retrieve
viewer     POST    /v1/resource/query
viewer     POST    /v1/server/version/get
viewer     POST    /v1/table/table_info
viewer     POST    /v1/tracking/component/list
viewer     POST    /v1/tracking/component/metric/all
viewer     POST    /v1/tracking/component/metric_data
viewer     POST    /v1/tracking/component/metrics
viewer     POST    /v1/tracking/component/output/data/table
viewer     POST    /v1/tracking/component/parameters
viewer     POST    /v1/tracking/component/summary/download
viewer     POST    /v1/version/get
submitter  POST    /api/v1/examples/<name>/tables
submitter  POST    /api/v1/jobs
submitter  PATCH   /api/v1/jobs/<job_id>
submitter  GET     /api/v1/jobs/<job_id>/logs/download
submitter  GET     /api/v1/jobs/<job_id>/report
submitter  POST    /api/v1/jobs/<job_id>/rerun
submitter  POST    /api/v1/jobs/<job_id>/resume
submitter  POST    /api/v1/jobs/<job_id>/stop
submitter  POST    /api/v1/jobs/<job_id>/suspend
submitter  GET     /api/v1/jobs/<job_id>/tasks/<component>/log
submitter  GET     /api/v1/jobs/<job_id>/tasks/<component>/outputs/<name>
submitter  GET     /api/v1/jobs/<job_id>/tasks/<component>/outputs/<name>/download
submitter  POST    /api/v1/jobs/check
submitter  POST    /api/v1/jobs/dry-run
submitter  POST    /api/v1/jobs/stop
submitter  DELETE  /api/v1/model-tags/<name>
submitter  PUT     /api/v1/model-tags/<name>
submitter  DELETE  /api/v1/models/<version>
submitter  GET     /api/v1/models/<version>/archive
submitter  GET     /api/v1/models/<version>/checkpoints/<component>/<step>
submitter  POST    /api/v1/models/<version>/deploy
submitter  GET     /api/v1/models/<version>/weights
submitter  POST    /api/v1/predictions
submitter  GET     /api/v1/predictions/<job_id>/download
submitter  POST    /api/v1/schedules
submitter  DELETE  /api/v1/schedules/<name>
submitter  PATCH   /api/v1/schedules/<name>
submitter  GET     /api/v1/sources
submitter  PUT     /api/v1/sources/<source>/tables/<namespace>/<text:name>
submitter  POST    /api/v1/sweeps
submitter  POST    /api/v1/sweeps/<sweep>/stop
submitter  GET     /api/v1/tables/<namespace>/<name>/download
submitter  GET     /api/v1/tables/<namespace>/<name>/rows
submitter  PUT     /api/v1/tables/<namespace>/<text:name>
submitter  POST    /v1/checkpoint/get
submitter  POST    /v1/data/download
submitter  POST    /v1/data/upload
submitter  POST    /v1/job/dsl/generate
submitter  POST    /v1/job/log/download
submitter  POST    /v1/job/parameter/update
submitter  POST    /v1/job/rerun
submitter  POST    /v1/job/stop
submitter  POST    /v1/job/submit
submitter  POST    /v1/model/deploy
submitter  GET     /v1/model/export
submitter  POST    /v1/model/model_tag/create
submitter  POST    /v1/model/model_tag/remove
submitter  POST    /v1/model/tag/create
submitter  POST    /v1/model/tag/destroy
submitter  POST    /v1/model/tag/update
submitter  POST    /v1/table/bind
submitter  POST    /v1/tracking/component/output/data
submitter  GET     /v1/tracking/component/output/data/download
submitter  POST    /v1/tracking/component/output/model
admin      POST    /api/v1/approvals/<job_id>/approve
admin      POST    /api/v1/approvals/<job_id>/reject
admin      GET     /api/v1/audit
admin      GET     /api/v1/audit/export
admin      POST    /api/v1/audit/verify
admin      GET     /api/v1/doctor
admin      POST    /api/v1/grants
admin      DELETE  /api/v1/grants/<grant_id>
admin      POST    /api/v1/jobs/remove
admin      PUT     /api/v1/model-archive
admin      POST    /api/v1/parties
admin      DELETE  /api/v1/parties/<party_id>
admin      PATCH   /api/v1/queue
admin      POST    /api/v1/retention
admin      POST    /api/v1/site/rotate
admin      DELETE  /api/v1/tables/<namespace>/<name>
admin      GET     /api/v1/tables/<namespace>/<name>/erasure
admin      GET     /api/v1/tokens
admin      POST    /api/v1/tokens
admin      DELETE  /api/v1/tokens/<name>
admin      GET     /api/v1/webhooks
admin      POST    /v1/job/clean
admin      POST    /v1/model/import
admin      POST    /v1/table/delete
"""
NEEDS = {(method, rule): needs for needs, method, rule in map(str.split, TABLE.strip().splitlines())}
RANKS = ["public", "viewer", "submitter", "admin"]


def test_the_table_lists_every_route_of_the_app(alone):
    rules = alone.http.application.url_map.iter_rules()
    served = {(method, rule.rule) for rule in rules if rule.endpoint != "fate" for method in rule.methods - {"HEAD"}}
    assert set(NEEDS) == served | {(method, compat.PREFIX + path) for method, path in compat.ROUTES}


def test_each_route_lets_in_exactly_the_roles_that_the_table_says(serve):
    served = serve(9999)
    db, http = served.site.db, served.http.application.test_client()
    callers = {"nobody": None}
    for name in ("viewer", "submitter", "admin", "expired", "revoked"):
        wanted = {"name": name, "role": name if name in RANKS else "admin"}
        callers[name] = served.http.post("/api/v1/tokens", json=wanted).json["token"]
    served.http.delete("/api/v1/tokens/revoked")
    tokens.update(db, tokens.named(db, "expired").model_copy(update={"expires": time.time()}))
    addresses = (f"127.1.{high}.{low}" for high, low in itertools.product(range(256), repeat=2))

    def call(method, rule, caller):
        """The unknown parameter stops a caller who was let in before the route does anything."""
        path = re.sub(r"<.*?>", "1", rule.replace("<path:name>", "main.js"))
        headers = {"X-Requested-With": "test"}
        if callers[caller]:
            headers["Authorization"] = f"Bearer {callers[caller]}"
        origin = {"REMOTE_ADDR": next(addresses)}  # so that the limit on failed sign-ins hides no answer
        reply = http.open(f"{path}?walked=1", method=method, headers=headers, environ_overrides=origin)
        if reply.status_code in (401, 403):
            return reply.status_code
        reached = "walked" in reply.text or "part `file`" in reply.text if reply.is_json else reply.status_code == 200
        return "let in" if reached else (reply.status_code, reply.text[:200])

    def expected(needs, caller):
        if caller not in RANKS:
            return "let in" if needs == "public" else 401
        return "let in" if RANKS.index(caller) >= RANKS.index(needs) else 403

    def stored():
        audited = db.rows(AuditRow.select().where(AuditRow.action != "sign_in.fail"))
        return audited, [db.rows(table.select()) for table in TABLES if table is not AuditRow]

    before = stored()
    wrong = [
        (method, rule, caller, answer)
        for ((method, rule), needs), caller in itertools.product(NEEDS.items(), callers)
        if (answer := call(method, rule, caller)) != expected(needs, caller)
    ]
    assert wrong == []
    assert stored() == before
