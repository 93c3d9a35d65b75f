import { setQuery } from "../router.js";
import { html, useEffect, useLayoutEffect, useRef } from "../ui.js";

const TYPING_PAUSE_MS = 250;

/** A field for one part of the query. Refining a value adds no step for the back button. */
export function TypedFilter({ name, value = "", label, ...attributes }) {
  const field = useRef();
  const timer = useRef();
  useLayoutEffect(() => {
    if (field.current.value.trim() !== value && !timer.current) field.current.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);
  function typed() {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      timer.current = null;
      const text = field.current.value.trim();
      if (field.current.validity.valid) setQuery({ [name]: text, offset: null }, { replace: Boolean(value && text) });
    }, TYPING_PAUSE_MS);
  }
  return html`<input ref=${field} name=${name} aria-label=${label} autocomplete="off" onInput=${typed} ...${attributes} />`;
}

export function ChosenFilter({ name, value = "", label, options }) {
  const choose = (event) => setQuery({ [name]: event.target.value, offset: null });
  return html`<select aria-label=${label} value=${value} onChange=${choose}>
    <option value="">Any ${label.toLowerCase()}</option>
    ${[...new Set([...options, value])].filter(Boolean).map((option) => html`<option value=${option}>${option}</option>`)}
  </select>`;
}
