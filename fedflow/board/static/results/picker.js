import { html, useState } from "../ui.js";

/** A choice among a result's parts: the position of the chosen name, and the control to draw. */
export function usePicker(label, names) {
  const [wanted, setWanted] = useState(0);
  const at = wanted < names.length ? wanted : 0;
  const control = html`<label class="field result-picker">
    <span class="muted">${label}</span>
    <select aria-label=${label} value=${at} onChange=${(event) => setWanted(Number(event.target.value))}>
      ${names.map((name, index) => html`<option value=${index}>${name}</option>`)}
    </select>
  </label>`;
  return [at, control];
}
