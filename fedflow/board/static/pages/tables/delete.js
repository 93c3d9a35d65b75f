// Deleting a table: first what would go, then the deletion.
import { announce, send, useApi } from "../../api.js";
import { link } from "../../router.js";
import { html } from "../../ui.js";
import { Dialog } from "../../widgets/dialog.js";
import { Choice } from "../../widgets/confirm.js";
import { formatAmount, formatBytes, formatTable } from "../../widgets/formats.js";
import { Loaded, Notice } from "../../widgets/loaded.js";

function Part({ title, items, describe }) {
  return items.length > 0 && html`<div><h3>${title}</h3><ul class="points wrap">${items.map((item) => html`<li>${describe(item)}</li>`)}</ul></div>`;
}

const version = (each) => `${formatTable(each)}, ${formatAmount(each.rows, "row")}${each.job_id ? `, saved by job ${each.job_id}` : ""}`;
const job = (each) => `Job ${each.job_id} of party ${each.initiator.party_id}${each.stopped ? ", which will be stopped" : ""}`;
const model = ({ job_id, components, deployments, model_tags }) =>
  [`${components.join(", ")} of job ${job_id}`, ...deployments.map((id) => `deployed as ${id}`), ...model_tags.map((tag) => `tagged ${tag}`)].join("; ");

function Survey({ path, table, onDeleted, close }) {
  const survey = useApi(`${path}/erasure`);
  async function erase() {
    onDeleted({ table, ...(await send("DELETE", path)) });
    announce();
  }
  return html`<${Loaded} result=${survey}>
    ${(found) => html`<${Choice} danger confirm="Erase for good" onConfirm=${erase} close=${close}><div class="stack">
      <p>This erases ${formatBytes(found.bytes)} at this site, and cannot be undone. What has already left stays with the other parties.</p>
      <${Part} title="Versions that are erased" items=${found.versions} describe=${version} />
      <${Part} title="Jobs that lose their outputs, results and logs" items=${found.jobs} describe=${job} />
      <${Part} title="Grants that are revoked" items=${found.grants} describe=${(each) => `${each.grant_id}, to party ${each.party_id}`} />
      <${Part} title="Models that were trained on it, and stay" items=${found.models} describe=${model} />
    </div><//>`}
  <//>`;
}

export function Delete(props) {
  return html`<${Dialog} label="Delete…" class="danger" title="Delete ${props.table}?">${(close) => html`<${Survey} ...${props} close=${close} />`}<//>`;
}

export function Deleted({ erasure: { table, versions, jobs, models, erased } }) {
  return html`<div role="status"><${Notice} kind=${erased ? "success" : "warning"}>
    <p><strong>Deleted ${table}:</strong> ${formatAmount(versions.length, "version")}, and the outputs of ${formatAmount(jobs.length, "job")}.</p>
    ${!erased && html`<p>A task is being stopped, or a backup runs; the rest goes when that has ended.</p>`}
    ${models.length > 0 && html`<p>These models stay: ${models.map(model).join(". ")}.</p>`}
    ${jobs.length > 0 && html`<p><a href=${link("/ledger", { table })}>Its ledger</a> stays.</p>`}
  <//></div>`;
}
