import { html, useRef, useState } from "../ui.js";
import { Notice } from "./loaded.js";

/** A button, `label`, that asks before it awaits `onConfirm()`. An error stays in the dialog. */
export function Confirm({ label, title, confirm = label, danger, onConfirm, children }) {
  const dialog = useRef();
  const [{ busy, error }, setProgress] = useState({});
  function open() {
    setProgress({});
    dialog.current.showModal();
  }
  async function proceed() {
    setProgress({ busy: true });
    try {
      await onConfirm();
      dialog.current?.close();
    } catch (caught) {
      setProgress({ error: caught });
    }
  }
  return html`<button type="button" class=${danger ? "danger" : ""} onClick=${open}>${label}</button>
    <dialog ref=${dialog} aria-label=${title}>
      <div class="stack">
        <h2>${title}</h2>
        <div>${children}</div>
        ${error && html`<${Notice} kind="error">${error.message}<//>`}
        <div class="row end">
          <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
          <button type="button" class=${danger ? "danger" : "primary"} disabled=${busy} onClick=${proceed}>${confirm}</button>
        </div>
      </div>
    </dialog>`;
}
