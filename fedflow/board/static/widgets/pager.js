import { html } from "../ui.js";
import { formatCount } from "./formats.js";

/** A query's `offset` as a number, whatever was typed. */
export const parseOffset = (text) => (/^\d{1,15}$/.test(text) ? Number(text) : 0);

/** `onChange` gets the new offset. */
export function Pager({ total, offset, limit, onChange }) {
  const last = Math.max(0, Math.ceil(total / limit) - 1) * limit;
  const shown = offset < total ? `${formatCount(offset + 1)}–${formatCount(Math.min(offset + limit, total))}` : "0";
  return html`<div class="pager">
    <span class="muted">${shown} of ${formatCount(total)}</span>
    ${(total > limit || offset > 0) &&
    html`<button disabled=${offset === 0} onClick=${() => onChange(Math.max(0, Math.min(offset - limit, last)))}>Previous</button>
      <button disabled=${offset + limit >= total} onClick=${() => onChange(offset + limit)}>Next</button>`}
  </div>`;
}
