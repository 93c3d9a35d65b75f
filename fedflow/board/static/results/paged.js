import { html, useState } from "../ui.js";
import { DataTable } from "../widgets/data-table.js";
import { Pager } from "../widgets/pager.js";

/** A DataTable of rows that are all at hand, but may be too many to draw. */
export function Paged({ rows, limit = 20, ...table }) {
  const [wanted, setOffset] = useState(0);
  const offset = wanted < rows.length ? wanted : 0;
  return html`<${DataTable} ...${table} rows=${rows.slice(offset, offset + limit)} />
    ${rows.length > limit && html`<${Pager} total=${rows.length} offset=${offset} limit=${limit} onChange=${setOffset} />`}`;
}
