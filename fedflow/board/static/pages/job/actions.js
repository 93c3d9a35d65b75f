// What can be done to a job. Each action is a component of {job, reload} that draws nothing where it does not apply.
import { send } from "../../api.js";
import { useRole } from "../../role.js";
import { link } from "../../router.js";
import { html } from "../../ui.js";
import { Confirm } from "../../widgets/confirm.js";
import { Field, Force, parseTags, Tick } from "../../widgets/fields.js";
import { awaitsRelease } from "../../widgets/job.js";
import { EditNote } from "../../widgets/note.js";
import { ACTIVE } from "../../widgets/state.js";
import { Downloads } from "./downloads.js";
import { Rerun } from "./rerun.js";

const Note = ({ job, reload }) => html`<${EditNote} job=${job} onSaved=${reload} />`;

function Labels({ job, reload }) {
  const save = ({ name, tags, pinned }) =>
    send("PATCH", `/jobs/${job.job_id}`, { name: name.trim() || null, tags: parseTags(tags), pinned: Boolean(pinned) }).then(reload);
  return html`<${Confirm} label="Edit labels" title="Labels (they stay at this site)" confirm="Save" onConfirm=${save}>
    <${Field} name="name" label="Name" hint="It stands for the id in commands." defaultValue=${job.name ?? ""} />
    <${Field} name="tags" label="Tags" hint="Separate them with commas." defaultValue=${job.tags.join(", ")} />
    <${Tick} name="pinned" label="Pinned: retention and removal leave it alone" defaultChecked=${job.pinned} />
  <//>`;
}

/** Only the initiator's site holds every party's parameters. */
function SubmitAgain({ job }) {
  return useRole("submitter") && job.coordinated_here && html`<a class="button" href=${link("/submit", { from: job.job_id })}>Submit again</a>`;
}

function Suspend({ job, reload }) {
  if (!job.coordinated_here || !ACTIVE.includes(job.state) || job.held) return null;
  const suspend = () => send("POST", `/jobs/${job.job_id}/suspend`).then(reload);
  const [verb, effect] = job.started_at
    ? ["Suspend", "It goes on to its next checkpoint or the end of a component, and then frees its slots at every party."]
    : ["Hold", "It will not start until you release it."];
  return html`<${Confirm} label=${verb} title="${verb} this job?" confirm="${verb} the job" onConfirm=${suspend}>${effect}<//>`;
}

function Resume({ job, reload }) {
  if (!job.coordinated_here || !job.held) return null;
  const resume = () => send("POST", `/jobs/${job.job_id}/resume`).then(reload);
  const [verb, effect] = awaitsRelease(job)
    ? ["Release", "It joins the queue."]
    : ["Resume", "It goes on from where it was, once every party has slots for it."];
  return html`<${Confirm} class="primary" label=${verb} title="${verb} this job?" confirm="${verb} the job" onConfirm=${resume}>
    ${effect}
  <//>`;
}

function Stop({ job, reload }) {
  if (!ACTIVE.includes(job.state)) return null;
  const stop = ({ force }) => send("POST", `/jobs/${job.job_id}/stop`, { force: Boolean(force) }).then(reload);
  return html`<${Confirm} danger label="Stop" title="Stop this job?" confirm="Stop the job" onConfirm=${stop}>
    <p>Its tasks end at every party. Logs, and the outputs of finished components, are kept.</p>
    <${Force} />
  <//>`;
}

const ACTIONS = [Labels, Note, Downloads, SubmitAgain, Rerun, Suspend, Resume, Stop];

export function Actions(props) {
  return html`<div class="row" role="group" aria-label="Actions">${ACTIONS.map((Action) => html`<${Action} ...${props} />`)}</div>`;
}
