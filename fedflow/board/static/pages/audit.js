import { href, send, useApi } from "../api.js";
import { link, setQuery } from "../router.js";
import { html, useState } from "../ui.js";
import { Card } from "../widgets/card.js";
import { DataTable } from "../widgets/data-table.js";
import { TypedFilter } from "../widgets/filters.js";
import { formatCount, formatTime } from "../widgets/formats.js";
import { Icon } from "../widgets/icon.js";
import { Loaded, Notice } from "../widgets/loaded.js";
import { Pager, parseOffset } from "../widgets/pager.js";

const LIMIT = 25;
const LONGEST = 48;

function asText(key, value) {
  if (key === "expires" && typeof value === "number") return formatTime(value * 1000);
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The short values in a line, and the whole entry on request. */
function Details({ details, digest }) {
  const gist = Object.entries(details)
    .map(([key, value]) => [key, asText(key, value)])
    .filter(([key, text]) => details[key] !== null && text.length <= LONGEST);
  return html`<details>
    <summary>${gist.length > 0 ? gist.map(([key, text]) => html`<span class="gist"><span class="muted">${key}</span> ${text}</span> `) : "Show"}</summary>
    <pre class="audit-entry">${JSON.stringify(details, null, 2)}</pre>
    <p class="aside">Digest <code>${digest}</code></p>
  </details>`;
}

const COLUMNS = [
  { label: "Entry", numeric: true, cell: (entry) => entry.number },
  { label: "Time", class: "nowrap", cell: (entry) => formatTime(entry.at) },
  { label: "By", cell: (entry) => entry.actor },
  { label: "Action", class: "nowrap", cell: ({ action }) => html`<a href=${link("/audit", { action })}>${action}</a>` },
  { label: "Details", class: "prose audit-details", cell: (entry) => html`<${Details} ...${entry} />` },
];

function Verdict({ verdict: { entries, fault } }) {
  if (fault) return html`<${Notice} kind="error"><strong>The log cannot be trusted from entry ${fault.entry} on.</strong><p>${fault.message}</p><//>`;
  return html`<${Notice} kind="success">
    <strong>The chain and the signatures of all ${formatCount(entries)} entries hold.</strong>
    <p>Whoever has this site's key could rewrite the whole log, and a cut-off end leaves no trace. To find those, keep an export
      elsewhere, and check against it with <code>fedflow audit verify</code>.</p>
  <//>`;
}

export default function Audit({ query }) {
  const offset = parseOffset(query.offset);
  const log = useApi("/audit", { action: query.action, offset, limit: LIMIT }, { every: 10000, keep: true });
  const [{ busy, verdict, error }, setStage] = useState({});
  function verify() {
    setStage({ busy: true });
    send("POST", "/audit/verify", {})
      .then((found) => setStage({ verdict: found }), (caught) => setStage({ error: caught }))
      .then(log.reload);
  }
  const empty = query.action ? html`No entry has this action. <a href=${link("/audit")}>Show all</a>.` : "Nothing has been recorded yet.";
  return html`<div class="page-head">
      <h1>Audit log</h1>
      <div class="row">
        <${TypedFilter} name="action" value=${query.action} label="Action" type="search" pattern="[a-z_.\\-]{1,32}" placeholder="Action, such as grant.add" />
        <a class="button" download href=${href("/audit/export")}><${Icon} name="download" />Export</a>
        <button class="primary" disabled=${busy} onClick=${verify}>${busy ? "Verifying…" : "Verify"}</button>
      </div>
    </div>
    ${error && html`<${Notice} kind="error">${error.message}<//>`}
    ${verdict && html`<div role="status"><${Verdict} verdict=${verdict} /></div>`}
    <${Card} flush class="records">
      <${Loaded} result=${log} empty=${empty} isEmpty=${(page) => page.total === 0}>
        ${(page) => html`<${DataTable} label="Entries" columns=${COLUMNS} rows=${page.items} rowKey=${(entry) => entry.number} />
          <${Pager} total=${page.total} offset=${offset} limit=${LIMIT} onChange=${(to) => setQuery({ offset: to || null })} />`}
      <//>
    <//>`;
}
