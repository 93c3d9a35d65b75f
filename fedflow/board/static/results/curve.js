import { html, useMemo, useState } from "../ui.js";
import { Empty } from "../widgets/loaded.js";
import { Chart } from "./chart.js";
import { Table } from "./table.js";

function asTable({ x_label, y_label }, lines) {
  if (lines.every((line) => line.x === lines[0].x)) {
    return {
      columns: [x_label, ...(lines.length > 1 ? lines.map((line) => line.name) : [y_label])],
      rows: lines[0].x.map((x, index) => [x, ...lines.map((line) => line.y[index])]),
    };
  }
  return {
    columns: ["line", x_label, y_label],
    rows: lines.flatMap((line) => line.x.map((x, index) => [line.name, x, line.y[index]])),
  };
}

/** The result's own series, or `lines` from several results drawn on its axes. */
export function Curve({ result, label, lines: given }) {
  const [tabulated, setTabulated] = useState(false);
  const lines = useMemo(() => {
    const all = given ?? Object.entries(result.series).map(([name, y]) => ({ name, x: result.x, y }));
    return all.filter((line) => line.x.length > 0);
  }, [result, given]);
  if (lines.length === 0) return html`<${Empty}>This curve has no points.<//>`;
  return html`<div class="curve">
    <button class="link" onClick=${() => setTabulated(!tabulated)}>${tabulated ? "Show as chart" : "Show as table"}</button>
    ${tabulated
      ? html`<${Table} label=${label} result=${asTable(result, lines)} />`
      : html`<${Chart} label=${label} lines=${lines} xLabel=${result.x_label} yLabel=${result.y_label} diagonal=${result.diagonal} />`}
  </div>`;
}
