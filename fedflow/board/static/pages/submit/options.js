// How the job is queued and labelled. The draft keeps the values as they were typed.
import { html } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { Field, parseTags, Tick } from "../../widgets/fields.js";

export const optionsBody = ({ name = "", tags = "", priority = "", after = "", held = false, reuse = false }) => ({
  name: name.trim() || null,
  tags: parseTags(tags),
  // What is no whole number goes as it is, for the site to refuse by name.
  priority: /^\s*([-+]?\d+)?\s*$/.test(priority) ? Number(priority) : priority,
  after: after.trim() || null,
  held,
  reuse,
});

export function Options({ options, onChange }) {
  const text = (name) => ({ name, value: options[name] ?? "", onInput: (event) => onChange({ [name]: event.target.value }) });
  const tick = (name) => ({ checked: Boolean(options[name]), onChange: (event) => onChange({ [name]: event.target.checked }) });
  return html`<${Card}>
    <div class="fields" role="group" aria-label="Options">
      <${Field} label="Name" ...${text("name")} />
      <${Field} label="Tags" placeholder="monthly, risk" ...${text("tags")} />
      <${Field} label="Priority" placeholder="-100 to 100" ...${text("priority")} />
      <${Field} label="Start after job" placeholder="A name or an id" ...${text("after")} />
      <div class="fields-end">
        <${Tick} label="Hold it until it is released" ...${tick("held")} />
        <${Tick} label="Reuse unchanged outputs" ...${tick("reuse")} />
      </div>
    </div>
  <//>`;
}
