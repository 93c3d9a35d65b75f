import { useApi } from "../api.js";
import { Only, useRole } from "../role.js";
import { go, link, setQuery } from "../router.js";
import { html, useState } from "../ui.js";
import { Card } from "../widgets/card.js";
import { DataTable } from "../widgets/data-table.js";
import { formatBytes, formatCount, formatTime } from "../widgets/formats.js";
import { Loaded } from "../widgets/loaded.js";
import { Pager, parseOffset } from "../widgets/pager.js";
import { Deleted } from "./tables/delete.js";
import { Table } from "./tables/table.js";
import { Upload } from "./tables/upload.js";

const LIMIT = 25;
const UPLOAD = link("/tables", { view: "upload" });
const COLUMNS = [
  { label: "Name", class: "table-name", cell: ({ namespace, name }) => html`<a href=${link("/tables", { namespace, name })}>${name}</a>` },
  { label: "Namespace", class: "table-name", cell: (table) => table.namespace },
  { label: "Rows", numeric: true, cell: (table) => formatCount(table.rows) },
  { label: "Columns", numeric: true, cell: (table) => formatCount(table.columns.length) },
  { label: "Size", numeric: true, cell: (table) => formatBytes(table.bytes) },
  { label: "Uploaded", numeric: true, cell: (table) => formatTime(table.created_at) },
];

function List({ offset, erasure }) {
  const submitter = useRole("submitter");
  const tables = useApi("/tables", { offset, limit: LIMIT }, { every: 5000, keep: true });
  const empty = html`This site has no tables yet. <a href=${UPLOAD}>Upload a CSV file</a>, or${" "}
    <a href=${link("/submit")}>start from an example job</a>, which brings its own.`;
  return html`<div class="page-head"><h1>Tables</h1>${submitter && html`<a class="button primary" href=${UPLOAD}>Upload a table</a>`}</div>
    ${erasure && html`<${Deleted} erasure=${erasure} />`}
    <${Card} flush>
      <${Loaded} result=${tables} empty=${submitter ? empty : "This site has no tables yet."} isEmpty=${(page) => page.total === 0}>
        ${(page) => html`<${DataTable} label="Tables" columns=${COLUMNS} rows=${page.items} rowKey=${(table) => table.version} />
          <${Pager} total=${page.total} offset=${page.offset} limit=${LIMIT} onChange=${(to) => setQuery({ offset: to || null })} />`}
      <//>
    <//>`;
}

export default function Tables({ query }) {
  const [uploaded, setUploaded] = useState();
  const [erasure, setErasure] = useState();
  const { view, namespace, name } = query;
  const offset = parseOffset(query.offset);
  function show(table) {
    setUploaded(table);
    setErasure(null);
    go("/tables", { namespace: table.namespace, name: table.name });
  }
  function onDeleted(found) {
    setErasure(found);
    go("/tables", {}, { replace: true });
  }
  if (view === "upload") {
    return html`<${Only} role="submitter" what="Uploading is"><${Upload} namespace=${namespace} name=${name} onUploaded=${show} /><//>`;
  }
  if (namespace && name) return html`<${Table} key="${namespace}/${name}" ...${{ namespace, name, offset, uploaded, onDeleted }} />`;
  return html`<${List} offset=${offset} erasure=${erasure} />`;
}
