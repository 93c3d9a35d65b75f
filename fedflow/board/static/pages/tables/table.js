import { href, useApi } from "../../api.js";
import { isNumber } from "../../numbers.js";
import { Only, useSession } from "../../role.js";
import { link, setQuery } from "../../router.js";
import { html } from "../../ui.js";
import { Card, Facts } from "../../widgets/card.js";
import { DataTable } from "../../widgets/data-table.js";
import { formatBytes, formatCount, formatTime } from "../../widgets/formats.js";
import { Icon } from "../../widgets/icon.js";
import { Loaded, Notice } from "../../widgets/loaded.js";
import { Pager } from "../../widgets/pager.js";
import { Given } from "../grants/list.js";
import { grantable } from "../grants/new.js";
import { Delete } from "./delete.js";

const LIMIT = 20;
const SCHEMA = [
  { label: "Column", class: "wrap", cell: (column) => column.name },
  { label: "Type", class: "muted nowrap", cell: (column) => column.type },
];

export const tablePath = (namespace, name) => `/tables/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;

function Cell({ value }) {
  if (value === null) return html`<em class="muted">missing</em>`;
  return typeof value === "string" ? html`<div class="table-text" title=${value}>${value}</div>` : JSON.stringify(value);
}

function Preview({ path, offset }) {
  const preview = useApi(`${path}/rows`, { offset, limit: LIMIT }, { keep: true, exact: true });
  const columns = ({ columns: names, rows }) =>
    names.map((name, index) => ({
      label: html`<${Cell} value=${name} />`,
      numeric: rows.some((row) => isNumber(row[index])),
      cell: (row) => html`<${Cell} value=${row[index]} />`,
    }));
  return html`<${Loaded} result=${preview}>
    ${(data) => html`<${DataTable} label="Rows" columns=${columns(data)} rows=${data.rows} />
      <${Pager} total=${data.total} offset=${offset} limit=${LIMIT} onChange=${(to) => setQuery({ offset: to || null })} />`}
  <//>`;
}

function Receipt({ table }) {
  return html`<div role="status"><${Notice} kind="success">
    <strong>Uploaded ${formatCount(table.rows)} ${table.rows === 1 ? "row" : "rows"}.</strong>
    ${table.notes.map((note) => html`<p>${note}</p>`)}
  <//></div>`;
}

/** `uploaded` is the reply to this page's last upload, which alone says what was detected. */
export function Table({ namespace, name, offset, uploaded, onDeleted }) {
  const paired = useSession().required;
  const whole = `${namespace}.${name}`;
  const path = tablePath(namespace, name);
  const result = useApi(path, {}, { every: 15000 });
  const download = (format, label) =>
    html`<a class="button" download href=${href(`${path}/download`, { format })} aria-label="Download ${label}">
      <${Icon} name="download" />${label}
    </a>`;
  const facts = (table) => [
    ["Namespace", table.namespace],
    ["Rows", formatCount(table.rows)],
    ["Columns", formatCount(table.columns.length)],
    ["Size", formatBytes(table.bytes)],
    ["Uploaded", formatTime(table.created_at)],
    ["Version", html`<code>${table.version}</code>`],
  ];
  return html`<div class="page-head">
      <h1><a href=${link("/tables")}>Tables</a> / ${name}</h1>
      ${result.data &&
      html`<div class="row">
        <${Only} role="submitter">
          ${download("csv", "CSV")}${download("parquet", "Parquet")}
          <a class="button" href=${link("/tables", { view: "upload", namespace, name })}>Replace…</a>
        <//>
        <${Only} role="admin"><${Delete} path=${path} table=${whole} onDeleted=${onDeleted} /><//>
      </div>`}
    </div>
    <${Loaded} result=${result}>
      ${(table) => html`
        ${uploaded?.version === table.version && html`<${Receipt} table=${uploaded} />`}
        <${Card}><${Facts} facts=${facts(table)} /><//>
        ${paired &&
        html`<${Given} title="Who may use it" table=${grantable(table)} actions=${html`<a class="button" href=${link("/ledger", { table: whole })}>What has left</a>`} />`}
        <div class="table-parts">
          <${Card} title="Rows" flush>
            <${Only} role="submitter" what="Rows are"><${Preview} key=${table.version} path=${path} offset=${offset} /><//>
          <//>
          <${Card} title="Schema" flush class="table-schema"><${DataTable} label="Schema" columns=${SCHEMA} rows=${table.columns} /><//>
        </div>`}
    <//>`;
}
