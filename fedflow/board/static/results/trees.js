import { html, useState } from "../ui.js";
import { formatAmount } from "../widgets/formats.js";
import { Empty } from "../widgets/loaded.js";
import { usePicker } from "./picker.js";

const OPEN_LEVELS = 4;

/** A node and what is below it. A closed branch is not drawn, so a large tree costs only what is read. */
function Branch({ nodes, at, answer, depth }) {
  const { text, children, rows } = nodes[at];
  const [open, setOpen] = useState(depth < OPEN_LEVELS);
  const content = html`${answer && html`<span class="tree-answer">${answer}</span> `}
    <span class="tree-text">${text}</span>${" "}
    ${rows !== null && html`<small class="muted">${formatAmount(rows, "row")}</small>`}`;
  const style = { "--share": (rows ?? 0) / (nodes[0].rows || 1) };
  if (!children) return html`<li><div class="tree-node tree-leaf" style=${style}>${content}</div></li>`;
  return html`<li>
    <button class="tree-node" style=${style} aria-expanded=${String(open)} onClick=${() => setOpen(!open)}>${content}</button>
    ${open &&
    html`<ul>
      ${children.map((child, side) => html`<${Branch} nodes=${nodes} at=${child} answer=${side ? "no" : "yes"} depth=${depth + 1} />`)}
    </ul>`}
  </li>`;
}

export function Trees({ result, label }) {
  const trees = Object.entries(result.trees);
  const [at, picker] = usePicker("Tree", trees.map(([title]) => title));
  if (!trees.length) return html`<${Empty}>There is no tree to show.<//>`;
  const [title, nodes] = trees[at];
  const leaves = nodes.filter(({ children }) => !children).length;
  return html`<div class="result-choice">
      ${picker}
      <dl class="scores"><div><dt>Leaves</dt><dd>${leaves}</dd></div></dl>
    </div>
    <div class="scroll tree" role="group" aria-label="${label}, ${title}" tabindex="0">
      <ul key=${title}><${Branch} nodes=${nodes} at=${0} depth=${0} /></ul>
    </div>`;
}
