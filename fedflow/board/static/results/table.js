import { isNumber } from "../numbers.js";
import { html } from "../ui.js";
import { formatNumber } from "../widgets/formats.js";
import { Paged } from "./paged.js";

function Cell({ value }) {
  if (value === null) return html`<span class="muted" title="missing">–</span>`;
  if (isNumber(value)) {
    // An integer may be an id, so all its digits are shown.
    const text = JSON.stringify(value);
    return html`<span title=${text}>${/^-?\d+$/.test(text) ? text : formatNumber(Number(text))}</span>`;
  }
  return html`<span class="result-text">${typeof value === "string" ? value : JSON.stringify(value)}</span>`;
}

/** DataTable's columns for rows that are lists of values. */
export function valueColumns(names, rows) {
  return names.map((label, index) => ({
    label,
    numeric: rows.every((row) => row[index] === null || isNumber(row[index])),
    cell: (row) => html`<${Cell} value=${row[index]} />`,
  }));
}

export function Table({ result: { columns, rows }, label }) {
  return html`<${Paged} label=${label} columns=${valueColumns(columns, rows)} rows=${rows} />`;
}
