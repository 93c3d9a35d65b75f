import { html } from "../ui.js";
import { formatCount } from "../widgets/formats.js";
import { Table } from "./table.js";

const MOST_CLASSES = 30;

/** A grid shaded by each cell's share of its row, or for many classes a list of the pairs that occur. */
export function ConfusionMatrix({ result: { labels, counts }, label }) {
  if (labels.length > MOST_CLASSES) {
    const rows = counts
      .flatMap((row, actual) => row.flatMap((count, predicted) => (count ? [[labels[actual], labels[predicted], count]] : [])))
      .sort((a, b) => b[2] - a[2]);
    return html`<${Table} label=${label} result=${{ columns: ["Actual", "Predicted", "Rows"], rows }} />`;
  }
  function cells(row, actual) {
    const total = row.reduce((sum, count) => sum + count, 0);
    return row.map(
      (count, predicted) => html`<td class=${actual === predicted ? "agreed" : ""} style=${{ "--share": count / (total || 1) }}>
        <strong>${formatCount(count)}</strong> <small>${total ? `${((100 * count) / total).toFixed(1)}%` : "–"}</small>
      </td>`,
    );
  }
  return html`<div class="scroll confusion" role="group" aria-label=${label} tabindex="0">
    <table aria-label=${label}>
      <thead><tr><td></td>${labels.map((name) => html`<th scope="col">Predicted ${name}</th>`)}</tr></thead>
      <tbody>
        ${counts.map((row, actual) => html`<tr><th scope="row">Actual ${labels[actual]}</th>${cells(row, actual)}</tr>`)}
      </tbody>
    </table>
    <p class="muted">Percentages are shares of the actual class.</p>
  </div>`;
}
