import { useRole } from "../role.js";
import { html, useState } from "../ui.js";
import { Dialog } from "./dialog.js";
import { Refusal } from "./loaded.js";

/** The form of a dialog. `onConfirm` also gets the FormData, for names that repeat. */
export function Choice({ confirm, danger, onConfirm, close, children }) {
  const [{ busy, error }, setProgress] = useState({});
  async function proceed(event) {
    event.preventDefault();
    event.stopPropagation(); // the button may stand in another form
    const form = new FormData(event.target);
    setProgress({ busy: true });
    try {
      await onConfirm(Object.fromEntries(form), form);
      close();
    } catch (caught) {
      setProgress({ error: caught });
    }
  }
  return html`<form class="stack" onSubmit=${proceed}>
    <div class="dialog-body">${children}</div>
    ${error && html`<${Refusal} error=${error} />`}
    <div class="row end">
      <button type="button" onClick=${close}>Cancel</button>
      <button class=${danger ? "danger" : "primary"} disabled=${busy}>${confirm}</button>
    </div>
  </form>`;
}

/**
 * A button, `label`, that asks before it awaits `onConfirm(values)`, those of its named fields. An error stays in the
 * dialog. It is offered only to the role that it `needs`, and never to a viewer, who can change nothing.
 */
export function Confirm({ label, title, confirm = label, danger, onConfirm, needs = "submitter", class: kind, children }) {
  if (!useRole(needs)) return null;
  return html`<${Dialog} label=${label} title=${title} class=${danger ? "danger" : kind}>
    ${(close) => html`<${Choice} ...${{ confirm, danger, onConfirm, close }}>${children}<//>`}
  <//>`;
}
