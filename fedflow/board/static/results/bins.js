import { html } from "../ui.js";
import { formatNumber } from "../widgets/formats.js";
import { Empty } from "../widgets/loaded.js";
import { heading } from "./heading.js";
import { Paged } from "./paged.js";
import { usePicker } from "./picker.js";
import { Scores } from "./scores.js";
import { barsFor } from "./weights.js";

/** A table column for each name under the bins' `part`, with a bar beside each figure. */
function figures(bins, part, title, range) {
  const names = new Set(bins.flatMap((bin) => Object.keys(bin[part])));
  return [...names].map((name) => {
    const read = (bin) => (Object.hasOwn(bin[part], name) ? bin[part][name] : null);
    const bar = barsFor(range ?? bins.map((bin) => read(bin) ?? 0));
    const cell = (bin) => html`<div class="bin-figure bin-${part}">
      <span title=${read(bin)}>${formatNumber(read(bin))}</span>${bar(read(bin) ?? 0)}
    </div>`;
    return { label: title(name), cell };
  });
}

export function Bins({ result, label }) {
  const [at, picker] = usePicker("Column", result.columns.map(({ name }) => name));
  if (!result.columns.length) return html`<${Empty}>No column was binned.<//>`;
  const column = result.columns[at];
  const counts = column.bins.flatMap((bin) => Object.values(bin.counts));
  const columns = [
    { label: "Bin", cell: ({ text }) => html`<span class="result-text bin-text">${text}</span>` },
    ...figures(column.bins, "counts", (name) => (name === "rows" ? "Rows" : `Rows “${name}”`), counts),
    ...figures(column.bins, "values", heading),
  ];
  return html`<div class="result-choice">${picker}<${Scores} result=${column} /></div>
    <${Paged} key=${at} label="${label}, ${column.name}" columns=${columns} rows=${column.bins} limit=${40} />`;
}
