import { html } from "../ui.js";
import { formatNumber } from "../widgets/formats.js";
import { heading } from "./heading.js";

export function Scores({ result }) {
  return html`<dl class="scores">
    ${Object.entries(result.values).map(
      ([name, value]) => html`<div><dt>${heading(name)}</dt><dd title=${value}>${formatNumber(value)}</dd></div>`,
    )}
  </dl>`;
}
