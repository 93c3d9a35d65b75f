// Starting a draft from an example or an earlier job, which the address names.
import { send, useApi } from "../../api.js";
import { go } from "../../router.js";
import { html, useEffect, useState } from "../../ui.js";
import { formatModules, formatTime } from "../../widgets/formats.js";
import { Notice } from "../../widgets/loaded.js";

const asText = (document) => (document ? JSON.stringify(document, null, 2) : "");

function Choice({ label, prompt, value = "", options, onChoose }) {
  return html`<select aria-label=${label} value=${value} onChange=${(event) => onChoose(event.target.value)}>
    <option value="">${prompt}</option>
    ${options.map(([id, text]) => html`<option key=${id} value=${id}>${text}</option>`)}
    ${value && !options.some(([id]) => id === value) && html`<option value=${value}>${value}</option>`}
  </select>`;
}

function MissingTables({ example, onUploaded }) {
  const [{ busy, error, done }, setStage] = useState({});
  function upload() {
    setStage({ busy: true });
    send("POST", `/examples/${encodeURIComponent(example.name)}/tables`)
      .then(() => setStage({ done: true }), (caught) => setStage({ error: caught }))
      .then(onUploaded);
  }
  if (done) return html`<div role="status"><${Notice} kind="success">The example's tables are uploaded.<//></div>`;
  if (example.missing_tables.length === 0) return null;
  return html`<${Notice} kind=${error ? "error" : "warning"}>
    <p>This example reads tables that this site lacks: ${example.missing_tables.join(", ")}.</p>
    ${error && html`<p>${error.message}</p>`}
    <p><button type="button" disabled=${busy} onClick=${upload}>Upload the example's tables</button></p>
  <//>`;
}

export function Sources({ query, draft, onTablesChanged }) {
  const from = query.example ? undefined : query.from;
  const origin = query.example ? `example ${query.example}` : from && `job ${from}`;
  // A draft that already began here is left alone, so that a reload keeps the edits.
  const wanted = origin && origin !== draft.origin;
  const examples = useApi("/examples", {}, { exact: true });
  const jobs = useApi("/jobs", { limit: 20 });
  const earlier = useApi(wanted && from ? `/jobs/${encodeURIComponent(from)}/conf` : null, {}, { exact: true });
  const example = examples.data?.items.find((each) => each.name === query.example);
  const source = wanted && (example ?? earlier.data);
  useEffect(() => {
    if (source) draft.replace({ conf: asText(source.conf), dsl: asText(source.dsl) }, origin);
  }, [source]);

  const leaving = (action) => () => {
    go("/submit", {}, { replace: true });
    action();
  };
  function uploaded() {
    examples.reload();
    onTablesChanged();
  }
  const describe = (job) => `${formatTime(job.created_at)} · ${job.state} · ${(job.note || formatModules(job.modules)).slice(0, 60)}`;
  const unknown = query.example && examples.data && !example && `There is no example called ${query.example}. Choose one above.`;
  const problem = unknown || [earlier, examples, jobs].find((result) => result.error?.status > 0)?.error.message;
  return html`<div class="row submit-sources">
      <span class="muted">Start from</span>
      <${Choice} label="Start from an example" prompt="an example…" value=${query.example}
        options=${examples.data?.items.map(({ name }) => [name, name]) ?? []} onChoose=${(name) => go("/submit", { example: name })} />
      <${Choice} label="Start from an earlier job" prompt=${jobs.data?.total === 0 ? "an earlier job (none yet)" : "an earlier job…"} value=${from}
        options=${jobs.data?.items.map((job) => [job.job_id, describe(job)]) ?? []} onChoose=${(id) => go("/submit", { from: id })} />
      ${(draft.conf || draft.dsl) &&
      html`<button type="button" onClick=${leaving(() => draft.replace({ conf: "", dsl: "" }, null))}>Clear</button>`}
      ${draft.previous && !draft.edited &&
      html`<button type="button" class="link" onClick=${leaving(draft.restore)}>Bring back my draft</button>`}
    </div>
    ${problem && html`<${Notice} kind="error">${problem}<//>`}
    ${example && html`<${MissingTables} key=${example.name} example=${example} onUploaded=${uploaded} />`}`;
}
