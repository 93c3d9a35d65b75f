import { html } from "../ui.js";

/**
 * A column is {label, cell: (row) => content, numeric?, class?, sort?}. A column with a `sort` key has a button
 * that calls `onSort(key)`; `sort` and `order` say which is in force. `label` names the table for a screen reader.
 */
export function DataTable({ label, columns, rows, rowKey = (_, index) => index, sort, order, onSort }) {
  const classes = (column) => `${column.numeric ? "numeric" : ""} ${column.class ?? ""}`;
  // For a narrow layout that has no row of headings.
  const caption = ({ label }) => (typeof label === "string" ? label : null);
  function heading(column) {
    const direction = column.sort && column.sort === sort ? (order === "asc" ? "ascending" : "descending") : null;
    return html`<th scope="col" class=${classes(column)} aria-sort=${direction}>
      ${column.sort ? html`<button class="sort" onClick=${() => onSort(column.sort)}>${column.label}</button>` : column.label}
    </th>`;
  }
  return html`<div class="scroll" role="group" aria-label=${label} tabindex="0">
    <table class="data" aria-label=${label}>
      <thead><tr>${columns.map(heading)}</tr></thead>
      <tbody>
        ${rows.map(
          (row, index) => html`<tr key=${rowKey(row, index)}>
            ${columns.map((column) => html`<td class=${classes(column)} data-label=${caption(column)}>${column.cell(row, index)}</td>`)}
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}
