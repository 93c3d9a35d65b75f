import { html } from "../ui.js";
import { formatNumber } from "../widgets/formats.js";
import { extent } from "./axis.js";
import { Paged } from "./paged.js";

/** A function that draws one of these values as a bar, left or right of zero. */
export function barsFor(values) {
  const [low, high] = extent([values, [0]]);
  const percent = (length) => `${(100 * length) / (high - low || 1)}%`;
  return (value) => html`<svg class="weight" aria-hidden="true">
    <rect class=${value < 0 ? "negative" : "positive"} x=${percent(Math.min(value, 0) - low)} y="3"
      width=${percent(Math.abs(value))} height="12" />
    <line x1=${percent(-low)} x2=${percent(-low)} y1="-8" y2="26" />
  </svg>`;
}

/** Largest first. */
export function Weights({ result, label }) {
  const rows = Object.entries(result.values).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const bar = barsFor(Object.values(result.values));
  const columns = [
    { label: "Name", cell: ([name]) => html`<span class="result-text">${name}</span>` },
    { label: "Weight", numeric: true, cell: ([, value]) => html`<span title=${value}>${formatNumber(value)}</span>` },
    { label: html`<span class="visually-hidden">Bar</span>`, class: "weight-cell", cell: ([, value]) => bar(value) },
  ];
  return html`<${Paged} label=${label} columns=${columns} rows=${rows} />`;
}
