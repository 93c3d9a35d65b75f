// One view for each type of result in fedflow/spec/results.py. A new type adds a row to VIEWS.

import { html } from "../ui.js";
import { Card } from "../widgets/card.js";
import { Bins } from "./bins.js";
import { ConfusionMatrix } from "./confusion_matrix.js";
import { Curve } from "./curve.js";
import { heading } from "./heading.js";
import { Scores } from "./scores.js";
import { Table } from "./table.js";
import { Trees } from "./trees.js";
import { Weights } from "./weights.js";

/** A view gets {result, label}. A `wide` one has a row of the page to itself. */
const VIEWS = new Map([
  ["scores", { view: Scores, wide: true }],
  ["curve", { view: Curve }],
  ["weights", { view: Weights }],
  ["confusion_matrix", { view: ConfusionMatrix }],
  ["table", { view: Table, wide: true }],
  ["trees", { view: Trees }],
  ["bins", { view: Bins, wide: true }],
]);

function Unknown({ result, label }) {
  return html`<pre class="scroll json" role="group" aria-label=${label} tabindex="0">${JSON.stringify(result, null, 2)}</pre>`;
}

/** A card for a result. Any other props go to its view. */
export function Result({ result, ...props }) {
  const { view, wide } = VIEWS.get(result.type) ?? { view: Unknown };
  const about = [result.subject, result.split].filter(Boolean).join(", ");
  const title = html`${heading(result.name)} <span class="result-about">${about}</span>`;
  return html`<${Card} flush title=${title} class=${wide ? "result-wide" : ""}>
    <${view} result=${result} label=${`${heading(result.name)} (${about})`} ...${props} />
  <//>`;
}

export function Results({ results }) {
  const key = ({ type, name, subject, split }) => JSON.stringify([type, name, subject, split]);
  return html`<div class="results">${results.map((result) => html`<${Result} key=${key(result)} result=${result} />`)}</div>`;
}
