// Grants as a table: those that this site gave, or those of one peer.
import { announce, send, useApi } from "../../api.js";
import { useRole } from "../../role.js";
import { link } from "../../router.js";
import { html, useState } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { Confirm } from "../../widgets/confirm.js";
import { DataTable } from "../../widgets/data-table.js";
import { formatAmount, formatCount, formatTable, formatTime } from "../../widgets/formats.js";
import { Loaded, Notice } from "../../widgets/loaded.js";
import { Pager } from "../../widgets/pager.js";
import { State } from "../../widgets/state.js";
import { NewGrant } from "./new.js";

const LIMIT = 20;
const SHOWN_COLUMNS = 8;
const LOOKS = { active: "success", used_up: "skipped", expired: "skipped", revoked: "canceled" };
const PURPOSES = { train: "Training only", predict: "Prediction only" };

export function ColumnNames({ names }) {
  const text = ["The id", ...names].join(", ");
  if (names.length <= SHOWN_COLUMNS) return names.length > 0 ? text : "Only the id";
  return html`<details><summary>The id and ${formatAmount(names.length, "column")}</summary>${text}</details>`;
}

function Standing({ grant: { state, expires_soon } }) {
  if (expires_soon) return html`<${State} state="timeout" label="expires soon" />`;
  return html`<${State} state=${LOOKS[state]} label=${state.replace("_", " ")} />`;
}

function Ending({ grant: { revoked_at, expires_at, state } }) {
  if (revoked_at) return `Revoked ${formatTime(revoked_at)}`;
  return expires_at ? `${state === "expired" ? "Expired" : "Expires"} ${formatTime(expires_at)}` : "Does not expire";
}

function Subject({ grant, own }) {
  const { namespace, name } = grant;
  const text = formatTable(grant);
  return html`${own && name && grant.state !== "revoked" ? html`<a href=${link("/tables", { namespace, name })}>${text}</a>` : text}
    <p class="aside">Grant <code>${grant.grant_id}</code>${own && html` to <strong>party ${grant.party_id}</strong>`}</p>`;
}

/** `own` is whether this site gave them. */
export const grantColumns = (own) => [
  { label: "Table", class: "lead", cell: (grant) => html`<${Subject} grant=${grant} own=${own} />` },
  { label: "Columns", class: "wrap", cell: (grant) => html`<${ColumnNames} names=${grant.columns} />` },
  {
    label: "For",
    cell: ({ job_type, modules }) => html`${PURPOSES[job_type] ?? "Training and prediction"}
      <p class="aside">${modules ? [...new Set(["Reader", ...modules])].join(", ") : "Any built-in module"}</p>`,
  },
  {
    label: "Used by",
    class: "nowrap",
    cell: ({ jobs_used: used, max_jobs: most }) => (most === null ? formatAmount(used, "job") : `${formatCount(used)} of ${formatAmount(most, "job")}`),
  },
  { label: "State", class: "nowrap", cell: (grant) => html`<${Standing} grant=${grant} /><p class="aside"><${Ending} grant=${grant} /></p>` },
];

/** With a `table`, as `grantable` gives it, only the grants that name that one. */
export function Given({ table, title, actions }) {
  const [offset, setOffset] = useState(0);
  const [revoked, setRevoked] = useState();
  const admin = useRole("admin");
  const grants = useApi("/grants", { namespace: table?.namespace, name: table?.name, offset, limit: LIMIT }, { every: 5000, keep: true });
  async function revoke(grant) {
    setRevoked(await send("DELETE", `/grants/${grant.grant_id}`));
    announce();
    grants.reload();
  }
  const revoking = {
    label: html`<span class="visually-hidden">Actions</span>`,
    numeric: true,
    cell: (grant) =>
      ["active", "used_up"].includes(grant.state) &&
      html`<${Confirm} danger label="Revoke" title="Revoke this grant?" confirm="Revoke the grant" onConfirm=${() => revoke(grant)}>
        <p class="wrap">It lets party ${grant.party_id} use ${formatTable(grant)}. Jobs that rely on it are stopped. What has already left stays with that party.</p>
      <//>`,
  };
  const empty = `No party has been granted ${table ? "this table" : "a table"}. Another party's job waits until an admin here approves it.`;
  return html`<${Card} flush class="records" title=${title}
    actions=${(actions || admin) && html`${actions}${admin && html`<${NewGrant} table=${table} class=${table ? "" : "primary"} onGranted=${grants.reload} />`}`}>
    ${revoked &&
    html`<div role="status" class="receipt"><${Notice} kind="success">
      Grant ${revoked.grant_id} is revoked. ${revoked.stopped_jobs.length > 0 ? `It stopped the jobs ${revoked.stopped_jobs.join(", ")}.` : "No job had to be stopped."}
    <//></div>`}
    <${Loaded} result=${grants} empty=${empty} isEmpty=${(page) => page.total === 0}>
      ${(page) => html`<${DataTable} label=${title} columns=${[...grantColumns(true), ...(admin ? [revoking] : [])]} rows=${page.items} rowKey=${(grant) => grant.grant_id} />
        ${page.total > LIMIT && html`<${Pager} total=${page.total} offset=${offset} limit=${LIMIT} onChange=${setOffset} />`}`}
    <//>
  <//>`;
}
