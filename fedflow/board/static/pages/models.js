// The trained models that this site has a share of, and the tags that name their versions.
import { href, send } from "../api.js";
import { Only } from "../role.js";
import { html, useState } from "../ui.js";
import { Confirm } from "../widgets/confirm.js";
import { Field } from "../widgets/fields.js";
import { formatTime } from "../widgets/formats.js";
import { JobLink, JobName, Tags } from "../widgets/job.js";
import { Listing } from "../widgets/listing.js";

const address = (name) => `/model-tags/${encodeURIComponent(name)}`;
const point = (name, model) => send("PUT", address(name), { model_version: model.trim() });

const Model = () => html`<${Field} name="model" label="Model" required hint="A training job's id or name, a deployed version, or a tag." />`;

function Actions({ tag: { name }, reload }) {
  return html`<div class="row end">
    <${Confirm} label="Move" title="Move ${name}" confirm="Move the tag" onConfirm=${({ model }) => point(name, model).then(reload)}>
      <${Model} />
    <//>
    <${Confirm} danger label="Remove" title="Remove ${name}?" confirm="Remove the tag"
      onConfirm=${() => send("DELETE", address(name)).then(reload)}>
      Its model stays. A job or a schedule that names the tag will be refused.
    <//>
  </div>`;
}

const columns = (reload) => [
  { label: "Tag", class: "lead", cell: (tag) => html`<strong>${tag.name}</strong>` },
  { label: "Model version", cell: (tag) => html`<span class="mono">${tag.model_version}</span>` },
  { label: "Trained by", cell: (tag) => html`<${JobLink} id=${tag.job_id} />` },
  { label: "Moved", class: "nowrap", cell: (tag) => formatTime(tag.moved_at) },
  { label: html`<span class="visually-hidden">Actions</span>`, cell: (tag) => html`<${Actions} tag=${tag} reload=${reload} />` },
];

function Downloads({ model: { job_id, horizontal } }) {
  return html`<${Only} role="submitter"><div class="row end">
    ${horizontal.map((component) => html`<a class="button" download href=${href(`/models/${job_id}/weights`, { component })}>Weights of ${component}</a>`)}
    <a class="button" download href=${href(`/models/${job_id}/archive`)}>Export</a>
  </div><//>`;
}

const modelColumns = () => [
  { label: "Trained by", class: "lead", cell: (model) => html`<${JobName} job=${model} /><${Tags} tags=${model.job_tags} />` },
  { label: "Modules", cell: (model) => model.modules.join(", ") },
  { label: "Members", cell: (model) => model.members.map(({ role, party_id }) => `${role} ${party_id}`).join(", ") },
  { label: "Model tags", cell: (model) => model.model_tags.join(", ") || "–" },
  { label: "Deployments", numeric: true, cell: (model) => model.deployments.length },
  { label: "Trained", class: "nowrap", cell: (model) => formatTime(model.trained_at) },
  { label: html`<span class="visually-hidden">Downloads</span>`, cell: (model) => html`<${Downloads} model=${model} />` },
];

export default function Models() {
  const [round, setRound] = useState(0);
  const add = ({ name, model }) => point(name.trim(), model).then(() => setRound(round + 1));
  return html`<div class="page-head">
      <h1>Models</h1>
      <${Confirm} class="primary" label="Tag a model" title="Tag a model" confirm="Save" onConfirm=${add}>
        <${Field} name="name" label="Tag" required hint="A tag that exists is moved." />
        <${Model} />
      <//>
    </div>
    <${Listing} path="/models" label="Trained models" title="Trained models" columns=${modelColumns} rowKey=${(model) => model.job_id}
      empty="No models yet. A training job that succeeds leaves one." />
    <${Listing} key=${round} path="/model-tags" param="tags" label="Model tags" title="Model tags" columns=${columns} rowKey=${(tag) => tag.name}
      empty=${html`No model tags yet. A predict job's <code>model_version</code> may name one, and <code>on_success</code> can move it.`} />`;
}
