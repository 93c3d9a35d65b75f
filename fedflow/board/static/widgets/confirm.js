import { html, useState } from "../ui.js";
import { Dialog } from "./dialog.js";
import { Notice } from "./loaded.js";

function Choice({ confirm, danger, onConfirm, close }) {
  const [{ busy, error }, setProgress] = useState({});
  async function proceed() {
    setProgress({ busy: true });
    try {
      await onConfirm();
      close();
    } catch (caught) {
      setProgress({ error: caught });
    }
  }
  return html`${error && html`<${Notice} kind="error">${error.message}<//>`}
    <div class="row end">
      <button type="button" onClick=${close}>Cancel</button>
      <button type="button" class=${danger ? "danger" : "primary"} disabled=${busy} onClick=${proceed}>${confirm}</button>
    </div>`;
}

/** A button, `label`, that asks before it awaits `onConfirm()`. An error stays in the dialog. */
export function Confirm({ label, title, confirm = label, danger, onConfirm, class: kind, children }) {
  return html`<${Dialog} label=${label} title=${title} class=${danger ? "danger" : kind}>
    ${(close) => html`<div>${children}</div><${Choice} ...${{ confirm, danger, onConfirm, close }} />`}
  <//>`;
}
