import { html } from "../ui.js";

/** A labelled input. */
export function Field({ label, hint, ...attributes }) {
  return html`<label class="field">${label}
    <input autocomplete="off" ...${attributes} />
    ${hint && html`<small class="muted">${hint}</small>`}
  </label>`;
}

export const Tick = ({ label, ...attributes }) => html`<label class="tick"><input type="checkbox" ...${attributes} />${label}</label>`;

export const Force = () => html`<${Tick} name="force" label="Force: kill the tasks at once, with no grace period" />`;

export const parseTags = (text) => text.split(/[\s,]+/).filter(Boolean);
