// The form that grants a table or a namespace.
import { announce, send, useApi } from "../../api.js";
import { html, useState } from "../../ui.js";
import { Dialog } from "../../widgets/dialog.js";
import { Choice } from "../../widgets/confirm.js";
import { formatTable } from "../../widgets/formats.js";
import { Loaded } from "../../widgets/loaded.js";

const DAY_MS = 86_400_000;

/** A table as the form takes it: {namespace, name, columns}, without the id column, which every grant includes. */
export const grantable = ({ namespace, name, columns }) => ({ namespace, name, columns: columns.slice(1).map((column) => column.name) });

function withNamespaces(tables) {
  const whole = [...Map.groupBy(tables, (table) => table.namespace)].map(([namespace, members]) => ({
    namespace,
    name: null,
    columns: [...new Set(members.flatMap((table) => table.columns))],
  }));
  return [...tables, ...whole];
}

function Ticks({ legend, name, options, ticked }) {
  const tickAll = (checked) => (event) => event.target.closest("fieldset").querySelectorAll("input").forEach((box) => (box.checked = checked));
  return html`<fieldset class="choices">
    <legend>${legend}</legend>
    <div>${options.map((option) => html`<label key=${option}><input type="checkbox" name=${name} value=${option} defaultChecked=${ticked.includes(option)} /> ${option}</label>`)}</div>
    ${options.length > 5 &&
    html`<p class="row"><button type="button" class="link" onClick=${tickAll(true)}>Tick all</button>
      <button type="button" class="link" onClick=${tickAll(false)}>Untick all</button></p>`}
  </fieldset>`;
}

function Terms({ subjects, parties, modules, asked, onGranted, close }) {
  const [index, setIndex] = useState(subjects.length === 1 ? "0" : "");
  const [limited, setLimited] = useState(Boolean(asked));
  const subject = subjects[index];
  async function grant(_, form) {
    const [days, jobs] = [form.get("days"), form.get("max_jobs")];
    await send("POST", "/grants", {
      party_id: Number(form.get("party")),
      namespace: subject.namespace,
      name: subject.name,
      columns: form.getAll("columns"),
      modules: limited ? form.getAll("modules") : null,
      job_type: form.get("job_type") || null,
      expires_at: days ? new Date(Date.now() + days * DAY_MS).toISOString() : null,
      max_jobs: jobs ? Number(jobs) : null,
    });
    announce();
    onGranted();
  }
  return html`<${Choice} confirm="Grant" onConfirm=${grant} close=${close}><div class="stack">
    <div class="form-fields">
      <label class="field">Table
        <select required value=${index} onChange=${(event) => setIndex(event.target.value)}>
          ${subjects.length !== 1 && html`<option value="">Choose…</option>`}
          ${subjects.map((each, at) => html`<option value=${at}>${formatTable(each)}</option>`)}
        </select>
      </label>
      <label class="field">To party
        <select name="party" required>
          ${parties.length !== 1 && html`<option value="">Choose…</option>`}
          ${parties.map((party) => html`<option value=${party}>${party}</option>`)}
        </select>
      </label>
    </div>
    ${subject?.columns.length > 0 &&
    html`<${Ticks} key=${index} legend="Columns, besides the id" name="columns" options=${subject.columns} ticked=${subject.columns} />`}
    <div class="form-fields">
      <label class="field">For
        <select name="job_type">
          ${[["", "Training and prediction"], ["train", "Training only"], ["predict", "Prediction only"]].map(
            ([value, text]) => html`<option value=${value} defaultSelected=${value === (asked?.job_type ?? "")}>${text}</option>`,
          )}
        </select>
      </label>
      <label class="field">Modules
        <select value=${limited ? "chosen" : ""} onChange=${(event) => setLimited(Boolean(event.target.value))}>
          <option value="">Any that is built in</option>
          <option value="chosen">Only those ticked</option>
        </select>
      </label>
    </div>
    ${limited &&
    html`<${Ticks} legend="Modules that may run here, besides Reader" name="modules" options=${modules}
      ticked=${asked?.modules.map((module) => module.name) ?? []} />`}
    <div class="form-fields">
      <label class="field">Days until it expires <input name="days" type="number" min="1" max="36500" placeholder="Never" /></label>
      <label class="field">Number of jobs <input name="max_jobs" type="number" min="1" max="1000000000" placeholder="Any" /></label>
    </div>
    <p class="muted">A grant follows new versions of a table, but not new columns. Waiting jobs that it covers start at once.</p>
  </div><//>`;
}

function Fetched({ table, asked, ...rest }) {
  const all = { limit: 1000 };
  const results = [useApi("/parties", all), useApi("/modules", all), useApi(table ? null : "/tables", all)];
  const [parties, modules, tables] = results.map((result) => result.data?.items);
  const awaited = results.find((result) => result.loading || (result.error && !result.data));
  if (awaited) return html`<${Loaded} result=${awaited}>${() => null}<//>`;
  return html`<${Terms} ...${rest} asked=${asked} subjects=${table ? [table] : withNamespaces(tables.map(grantable))}
    parties=${asked ? [asked.initiator.party_id] : parties.map((party) => party.party_id)}
    modules=${modules.map((module) => module.name).filter((name) => name !== "Reader")} />`;
}

/** `table` fixes what is granted. `asked`, a job that waits for approval, fixes the party and suggests the limits. */
export function NewGrant({ label = "Grant…", class: kind, ...rest }) {
  return html`<${Dialog} label=${label} class=${kind} title="Let another party's jobs use a table">
    ${(close) => html`<${Fetched} ...${rest} close=${close} />`}
  <//>`;
}
