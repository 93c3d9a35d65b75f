// One job that waits for approval: what it asks for, what it would send, and the owner's answer.
import { announce, send, useApi } from "../../api.js";
import { Only, useRole } from "../../role.js";
import { go, link } from "../../router.js";
import { html } from "../../ui.js";
import { Card, Facts } from "../../widgets/card.js";
import { Confirm } from "../../widgets/confirm.js";
import { DataTable } from "../../widgets/data-table.js";
import { formatTable, formatTime } from "../../widgets/formats.js";
import { Empty, Loaded, Notice } from "../../widgets/loaded.js";
import { JobPreview } from "../../widgets/preview.js";
import { State } from "../../widgets/state.js";
import { ColumnNames } from "../grants/list.js";
import { NewGrant } from "../grants/new.js";

function showJob({ job_id }) {
  announce();
  go("/dashboard", { job_id });
}

function Answers({ asked }) {
  const answer = (verb, body) => send("POST", `/approvals/${asked.job_id}/${verb}`, body).then(() => showJob(asked));
  const tables = asked.tables.map(formatTable).join(", ");
  return html`<div class="row" role="group" aria-label="Answer">
    <${Confirm} danger label="Reject…" title="Reject this job?" confirm="Reject the job"
      onConfirm=${({ reason }) => answer("reject", { reason })}>
      <label class="field">Reason (party ${asked.initiator.party_id} will read it) <textarea name="reason" rows="3" required /></label>
    <//>
    <${Confirm} class="primary" label="Approve…" title="Approve this job?" confirm="Approve the job"
      onConfirm=${() => answer("approve", { run: asked.run })}>
      <p class="wrap">
        Party ${asked.initiator.party_id}'s job runs here once${tables && `, with every listed column of ${tables}`}. Its next job, or a rerun, has to ask again.
      </p>
    <//>
  </div>`;
}

function Asked({ asked, reload }) {
  const uncovered = [...asked.tables, ...asked.modules].filter((each) => each.problem);
  const granted = () => (asked.tables.filter((table) => table.problem).length > 1 ? reload() : showJob(asked));
  const name = (table) =>
    table.exists
      ? html`<a href=${link("/tables", { namespace: table.namespace, name: table.name })}>${formatTable(table)}</a>`
      : html`${formatTable(table)}<p class="aside">This site has no such table. The initiator is not told.</p>`;
  const cover = ({ problem, grant_id }) =>
    problem
      ? html`<${State} state="timeout" label="not covered" /><p>${problem}</p>`
      : html`<${State} state="success" label=${grant_id ? `grant ${grant_id}` : "covered"} />`;
  const columns = [
    { label: "Table", class: "lead", cell: name },
    { label: "Columns", class: "prose", cell: (table) => table.exists && html`<${ColumnNames} names=${table.columns} />` },
    { label: "Grant", class: "prose", cell: cover },
    {
      label: html`<span class="visually-hidden">Actions</span>`,
      numeric: true,
      cell: (table) => table.problem && table.exists && html`<${Only} role="admin"><${NewGrant} table=${table} asked=${asked} onGranted=${granted} /><//>`,
    },
  ];
  const facts = [
    ["From", `Party ${asked.initiator.party_id}`],
    ["Parties", asked.party_ids.join(", ")],
    ["Type", asked.job_type],
    asked.run > 0 && ["Rerun", asked.run],
    ["Asked", formatTime(asked.asked_at)],
    ["Would run here", asked.modules.map((module) => module.name).join(", ")],
    ["Graph and parameters", html`<a href=${link("/dashboard", { job_id: asked.job_id })}>Open the job</a>`],
  ];
  return html`<${Card}><${Facts} facts=${facts} /><//>
    ${uncovered.length === 0 && html`<${Notice} kind="success">Grants now cover this job, so it is about to go on.<//>`}
    ${asked.modules.map(({ name, problem }) => problem && html`<${Notice} kind="warning"><strong>${name}:</strong> ${problem}<//>`)}
    <${Card} flush class="records" title="Tables that it asks for">
      ${asked.tables.length > 0
        ? html`<${DataTable} label="Tables that it asks for" columns=${columns} rows=${asked.tables} rowKey=${formatTable} />`
        : html`<${Empty}>It reads no table of this site.<//>`}
    <//>`;
}

export function Approval({ jobId, own }) {
  // Not polled: an answer must be to the run that was read, and a rerun can ask for other things.
  const approval = useApi(`/approvals/${jobId}`);
  const admin = useRole("admin");
  const settled = approval.error?.status === 409;
  return html`<div class="page-head">
      <h1><a href=${link("/approvals")}>Approvals</a> / <span class="mono">${jobId}</span></h1>
      ${approval.data && !settled && (admin ? html`<${Answers} asked=${approval.data} />` : html`<span class="muted">An admin of this site can answer.</span>`)}
    </div>
    ${settled
      ? html`<${Empty}>This job does not wait for this site's approval. <a href=${link("/dashboard", { job_id: jobId })}>Open the job</a>.<//>`
      : html`<${Loaded} result=${approval}>
          ${(asked) => html`<${Asked} asked=${asked} reload=${approval.reload} /><${JobPreview} key=${asked.run} jobId=${asked.job_id} own=${own} />`}
        <//>`}`;
}
