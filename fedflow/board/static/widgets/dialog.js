import { html, useLayoutEffect, useRef, useState } from "../ui.js";

function Modal({ title, onClose, children }) {
  const dialog = useRef();
  useLayoutEffect(() => dialog.current.showModal(), []);
  return html`<dialog ref=${dialog} aria-label=${title} onClose=${onClose}>
    <div class="stack"><h2>${title}</h2>${children(() => dialog.current?.close())}</div>
  </dialog>`;
}

/** A button, `label`, that opens a dialog. Its child is a function of `close`, drawn afresh at each opening. */
export function Dialog({ label, title, class: kind, children }) {
  const [open, setOpen] = useState(false);
  return html`<button type="button" class=${kind} aria-haspopup="dialog" onClick=${() => setOpen(true)}>${label}</button>
    ${open && html`<${Modal} title=${title} onClose=${() => setOpen(false)}>${children}<//>`}`;
}
