// The inbox of other parties' jobs that no grant covers.
import { link } from "../router.js";
import { html } from "../ui.js";
import { formatTable, formatTime } from "../widgets/formats.js";
import { Listing } from "../widgets/listing.js";
import { Approval } from "./approvals/approval.js";

const COLUMNS = [
  {
    label: "Job",
    class: "lead nowrap",
    cell: ({ job_id, job_type }) => html`<a class="mono" href=${link("/approvals", { job_id })}>${job_id}</a><p class="aside">${job_type}</p>`,
  },
  { label: "From", class: "nowrap", cell: (asked) => `Party ${asked.initiator.party_id}` },
  { label: "Tables", class: "prose", cell: (asked) => asked.tables.map(formatTable).join(", ") || "No table" },
  { label: "Modules", class: "prose", cell: (asked) => asked.modules.map((module) => module.name).join(", ") },
  { label: "Asked", numeric: true, cell: (asked) => formatTime(asked.asked_at) },
];

function Inbox() {
  const empty = html`Nothing waits for approval. A job that <a href=${link("/grants")}>a grant</a> covers does not come here.`;
  return html`<div><h1>Approvals</h1><p class="muted">Other parties' jobs that no grant covers. Nothing of them runs here until an admin agrees.</p></div>
    <${Listing} path="/approvals" label="Waiting jobs" columns=${() => COLUMNS} rowKey=${(asked) => asked.job_id} empty=${empty} />`;
}

export default function Approvals({ query, site }) {
  if (/^\d+$/.test(query.job_id)) return html`<${Approval} jobId=${query.job_id} own=${site?.party_id} />`;
  return html`<${Inbox} />`;
}
