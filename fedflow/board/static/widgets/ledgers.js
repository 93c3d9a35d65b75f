// What crossed this site's boundary: one ledger for each run of a job and each link.
import { useApi } from "../api.js";
import { link, setQuery } from "../router.js";
import { html } from "../ui.js";
import { Card } from "./card.js";
import { DataTable } from "./data-table.js";
import { formatAmount, formatBytes, formatCount, formatTime } from "./formats.js";
import { Loaded } from "./loaded.js";
import { Pager } from "./pager.js";
import { State } from "./state.js";

const LIMIT = 20;
const member = ({ role, party_id }) => `${role} ${party_id}`;

const COLUMNS = [
  {
    label: "Way",
    class: "nowrap",
    cell: ({ direction, sender, receiver, sealed }) => html`<strong>${direction === "out" ? "Sent" : "Received"}</strong>${sealed && ", sealed"}
      ${sender && html`<p class="aside">${member(sender)} → ${member(receiver)}</p>`}`,
  },
  {
    label: "Message",
    cell: ({ kind, component, attempt }) => html`<code>${kind}</code>
      <p class="aside">${component ?? "the scheduler's"}${attempt > 0 && `, attempt ${attempt}`}</p>`,
  },
  { label: "What the receiver can learn", class: "prose", cell: (entry) => entry.reveals },
  { label: "Amount", numeric: true, cell: (entry) => html`${formatAmount(entry.messages, "message")}
    <p class="aside" title="${formatCount(entry.bytes)} bytes">${formatBytes(entry.bytes)}</p>` },
  { label: "Digest", cell: ({ digest }) => html`<code class="digest" title=${digest}>${digest}</code>` },
];

function total(entries, direction) {
  const sum = (key) => entries.filter((entry) => entry.direction === direction).reduce((all, entry) => all + entry[key], 0);
  return `${formatAmount(sum("messages"), "message")}, ${formatBytes(sum("bytes"))}`;
}

function Ledger({ ledger: { job_id, run, party_id, closed, entries }, ofJob }) {
  // What left comes first, and the modules' messages before the scheduler's.
  const rank = (entry) => 2 * (entry.direction === "in") + (entry.component === null);
  const last = entries.map((entry) => entry.last_at).sort().at(-1);
  return html`<details class="ledger" open=${ofJob}>
    <summary>
      <span class="ledger-name"><strong>Party ${party_id}</strong>${!ofJob && html`, job <span class="mono">${job_id}</span>`}${run > 0 && `, rerun ${run}`}</span>
      <span><span class="muted">Sent</span> ${total(entries, "out")}</span>
      <span><span class="muted">Received</span> ${total(entries, "in")}</span>
      <span class="muted">${formatTime(last)}</span>
      <${State} state=${closed ? "success" : "waiting"} label=${closed ? "in the audit log" : "open"} />
    </summary>
    <${DataTable} label="Ledger of job ${job_id}, run ${run}, with party ${party_id}" columns=${COLUMNS}
      rows=${entries.toSorted((a, b) => rank(a) - rank(b))} />
    ${!ofJob && html`<p class="card-foot"><a href=${link("/dashboard", { job_id })}>Open the job</a></p>`}
  </details>`;
}

/** `filter` is any of {job_id, party_id, table}. */
export function Ledgers({ filter, offset, empty }) {
  const every = ({ items }) => (items.length > 0 && items.every((ledger) => ledger.closed) ? 15000 : 3000);
  const ledgers = useApi("/ledger", { ...filter, offset, limit: LIMIT }, { every });
  return html`<${Card} flush class="records">
    <${Loaded} result=${ledgers} empty=${empty} isEmpty=${(page) => page.total === 0}>
      ${(page) => html`
        ${page.items.map((each) => html`<${Ledger} key="${each.job_id} ${each.run} ${each.party_id}" ledger=${each} ofJob=${Boolean(filter.job_id)} />`)}
        ${(page.total > LIMIT || offset > 0) &&
        html`<${Pager} total=${page.total} offset=${offset} limit=${LIMIT} onChange=${(to) => setQuery({ offset: to || null })} />`}`}
    <//>
  <//>`;
}
