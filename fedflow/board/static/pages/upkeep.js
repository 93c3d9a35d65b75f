// The site's background work: how far its webhooks have come, and what retention would remove.
import { send } from "../api.js";
import { html, useState } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { DataTable } from "../widgets/data-table.js";
import { Field } from "../widgets/fields.js";
import { formatAmount, formatBytes, formatCount, formatTime } from "../widgets/formats.js";
import { JobLink } from "../widgets/job.js";
import { Listing } from "../widgets/listing.js";
import { Notice, Refusal } from "../widgets/loaded.js";
import { Pager } from "../widgets/pager.js";
import { State } from "../widgets/state.js";

const LIMIT = 25;
const LIMITS = {
  keep_logs_days: "Keep logs (days)",
  keep_intermediate_days: "Keep intermediate tables (days)",
  keep_replaced_days: "Keep replaced versions (days)",
  disk_budget_gb: "Disk budget (GB)",
};
const KINDS = { logs: "logs", intermediate: "intermediate tables", replaced: "replaced version", stray: "stray file" };

function Delivery({ hook: { failures, pending, problem, retry_at, lost_until } }) {
  const [state, label] = failures > 0 ? ["failed", formatAmount(failures, "failure")] : pending > 0 ? ["waiting", "behind"] : ["success", "up to date"];
  return html`<${State} state=${state} label=${label} />
    <p class="aside">${problem}</p>
    <p class="aside">${retry_at && `Next try: ${formatTime(retry_at)}`}</p>
    <p class="aside">${lost_until !== null && `Some events up to ${lost_until} were pruned before they were sent.`}</p>`;
}

const HOOK_COLUMNS = [
  { label: "Address", class: "lead", cell: (hook) => html`<code>${hook.origin}</code><p class="aside">Secret: ${hook.secret_file}</p>` },
  { label: "Delivery", class: "prose", cell: (hook) => html`<${Delivery} hook=${hook} />` },
  { label: "Events to send", numeric: true, cell: (hook) => formatCount(hook.pending) },
  { label: "Last delivery", class: "nowrap", cell: (hook) => formatTime(hook.delivered_at) },
];

const ITEM_COLUMNS = [
  { label: "Of", class: "lead", cell: (item) => item.table ?? (item.job_id ? html`<${JobLink} id=${item.job_id} />` : item.version) },
  { label: "What", cell: (item) => KINDS[item.kind] },
  { label: "Since", class: "nowrap", cell: (item) => formatTime(item.since) },
  { label: "Why", class: "prose", cell: (item) => item.reason },
  { label: "Frees", numeric: true, cell: (item) => formatBytes(item.freed_bytes) },
];

function DryRun({ found: { items, limits, events, freed_bytes, remaining_bytes, problem } }) {
  const [offset, setOffset] = useState(0);
  const facts = [
    ["Would free", formatBytes(freed_bytes)],
    ["Items", formatCount(items.length)],
    ["Events", formatCount(events)],
    remaining_bytes !== null && ["Left against the budget", formatBytes(remaining_bytes)],
    ...Object.entries(limits).map(([name, value]) => [LIMITS[name], value]),
  ];
  return html`<${Card} flush class="records" title="What would go">
    <div class="stack card-body">
      ${problem && html`<${Notice} kind="warning">${problem}<//>`}
      ${Object.keys(limits).length === 0 && html`<${Notice}>The site's settings have no limit, and you gave none.<//>`}
      <${Facts} facts=${facts} />
    </div>
    ${items.length > 0 &&
    html`<${DataTable} label="What would go" columns=${ITEM_COLUMNS} rows=${items.slice(offset, offset + LIMIT)} />
      <${Pager} total=${items.length} offset=${offset} limit=${LIMIT} onChange=${setOffset} />`}
  <//>`;
}

function Retention() {
  const [{ busy, error, found }, setStage] = useState({});
  async function dryRun(event) {
    event.preventDefault();
    const given = [...new FormData(event.target)].filter(([, value]) => value).map(([name, value]) => [name, Number(value)]);
    setStage({ busy: true });
    try {
      setStage({ found: await send("POST", "/retention", { ...Object.fromEntries(given), dry_run: true }) });
    } catch (caught) {
      setStage({ error: caught });
    }
  }
  return html`<${Card} title="Retention">
      <form class="stack" onSubmit=${dryRun}>
        <p>A dry run lists what these limits would remove, and removes nothing. <code>fedflow clean</code> does remove it.</p>
        <div class="fields">
          ${Object.entries(LIMITS).map(
            ([name, label]) => html`<${Field} name=${name} label=${label} type="number" min="0" step="any" placeholder="The site's setting" />`,
          )}
          <div class="fields-end"><button class="primary" disabled=${busy}>Dry run</button></div>
        </div>
        ${error && html`<${Refusal} error=${error} />`}
      </form>
    <//>
    ${found && html`<${DryRun} found=${found} />`}`;
}

export default function Upkeep() {
  return html`<h1>Upkeep</h1>
    <${Listing} path="/webhooks" title="Webhooks" label="Webhooks" columns=${() => HOOK_COLUMNS} rowKey=${(hook) => hook.id}
      empty=${html`This site sends no webhooks. Its operator lists their addresses in the <code>webhook_urls</code> setting.`} />
    <${Retention} />`;
}
