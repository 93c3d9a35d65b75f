import { html } from "../ui.js";
import { formatNumber } from "../widgets/formats.js";
import { Paged } from "./paged.js";

function Cell({ value }) {
  if (value === null) return html`<span class="muted" title="missing">–</span>`;
  if (typeof value === "number") return html`<span title=${value}>${formatNumber(value)}</span>`;
  return html`<span class="result-text">${typeof value === "string" ? value : JSON.stringify(value)}</span>`;
}

/** DataTable's columns for rows that are lists of values. */
export function valueColumns(names, rows) {
  return names.map((label, index) => ({
    label,
    numeric: rows.every((row) => row[index] === null || typeof row[index] === "number"),
    cell: (row) => html`<${Cell} value=${row[index]} />`,
  }));
}

export function Table({ result: { columns, rows }, label }) {
  return html`<${Paged} label=${label} columns=${valueColumns(columns, rows)} rows=${rows} />`;
}
