import { href, useApi } from "../../api.js";
import { Only } from "../../role.js";
import { html, useEffect, useMemo, useState } from "../../ui.js";
import { Dialog } from "../../widgets/dialog.js";
import { formatCount } from "../../widgets/formats.js";
import { Icon } from "../../widgets/icon.js";
import { Loaded } from "../../widgets/loaded.js";

const FileLink = ({ url, name = "", children }) =>
  html`<a class="button" href=${url} download=${name}><${Icon} name="download" />${children}</a>`;

function JsonLink({ value, ...rest }) {
  const url = useMemo(() => URL.createObjectURL(new Blob([JSON.stringify(value, null, 2)], { type: "application/json" })), [value]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return html`<${FileLink} url=${url} ...${rest} />`;
}

function Outputs({ job }) {
  const components = job.components.filter(({ state }) => state === "success").map(({ name }) => name);
  const [picked, pick] = useState();
  // A component that feeds another is sure to have an output; the last one, often an Evaluation, is not.
  const feeds = (name) => job.components.some(({ upstream }) => upstream.includes(name));
  const component = picked ?? components.findLast(feeds) ?? components.at(-1);
  const tasks = useApi(`/jobs/${job.job_id}/tasks`, { limit: 1000 });
  const local = tasks.data?.items.filter((task) => task.local && task.state === "success" && task.component === component) ?? [];
  if (!component) return html`<p class="muted">There are no outputs until a component succeeds.</p>`;
  return html`
    <label class="field">Outputs of
      <select value=${component} onChange=${(event) => pick(event.target.value)}>
        ${components.map((name) => html`<option value=${name}>${name}</option>`)}
      </select>
    </label>
    <${Loaded} result=${tasks} isEmpty=${() => local.length === 0} empty="This component ran at other sites only.">
      ${() => local.map((task) => html`<${TaskOutputs} job=${job} task=${task} />`)}
    <//>`;
}

function TaskOutputs({ job, task: { component, role, party_id } }) {
  const path = `/jobs/${job.job_id}/tasks/${encodeURIComponent(component)}`;
  const task = useApi(path, { role, party_id });
  const file = ({ name, kind, rows }) =>
    html`<${FileLink} url=${href(`${path}/outputs/${encodeURIComponent(name)}/download`, { role, party_id })}>
      ${name} (${kind === "table" ? `CSV, ${formatCount(rows)} rows` : "JSON"})
    <//>`;
  return html`<div class="downloads" role="group" aria-label="${role} ${party_id}">
    <p class="muted">${role} ${party_id}</p>
    <${Loaded} result=${task}>${({ outputs }) => (outputs.length > 0 ? outputs.map(file) : "No outputs.")}<//>
  </div>`;
}

function Files({ job }) {
  const id = job.job_id;
  const submitted = useApi(`/jobs/${id}/conf`, {}, { exact: true });
  return html`<div class="downloads">
      <${Loaded} result=${submitted}>
        ${({ conf, dsl }) => html`<${JsonLink} value=${conf} name="${id}_conf.json">Conf<//>
          <${JsonLink} value=${dsl} name="${id}_dsl.json">DSL<//>
          <${Only} role="submitter">
            <${FileLink} url=${href(`/jobs/${id}/logs/download`)}>Logs (zip)<//>
            <${FileLink} url=${href(`/jobs/${id}/report`)} name="${id}_report.json">Report<//>
          <//>`}
      <//>
    </div>
    <${Only} role="submitter" what="Logs, outputs and the report can hold rows, so they are"><${Outputs} job=${job} /><//>`;
}

export function Downloads({ job }) {
  return html`<${Dialog} label="Download" title="Download from this site">
    ${(close) => html`<${Files} job=${job} /><div class="row end"><button onClick=${close}>Close</button></div>`}
  <//>`;
}
