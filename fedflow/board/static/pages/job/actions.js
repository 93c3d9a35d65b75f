// What can be done to a job. Each action is a component of {job, reload} that draws nothing where it does not apply.
import { send } from "../../api.js";
import { link } from "../../router.js";
import { html } from "../../ui.js";
import { Confirm } from "../../widgets/confirm.js";
import { EditNote } from "../../widgets/note.js";
import { ACTIVE } from "../../widgets/state.js";
import { Downloads } from "./downloads.js";

const Note = ({ job, reload }) => html`<${EditNote} job=${job} onSaved=${reload} />`;

/** Only the initiator's site holds every party's parameters. */
function SubmitAgain({ job }) {
  const coordinates = job.parties.some((party) => party.local && party.party_id === job.initiator.party_id);
  return coordinates && html`<a class="button" href=${link("/submit", { from: job.job_id })}>Submit again</a>`;
}

function Stop({ job, reload }) {
  const stop = () => send("POST", `/jobs/${job.job_id}/stop`).then(reload);
  return (
    ACTIVE.includes(job.state) &&
    html`<${Confirm} danger label="Stop" title="Stop this job?" confirm="Stop the job" onConfirm=${stop}>
      Its tasks end at every party. Logs, and the outputs of finished components, are kept.
    <//>`
  );
}

const ACTIONS = [Note, Downloads, SubmitAgain, Stop];

export function Actions(props) {
  return html`<div class="row" role="group" aria-label="Actions">${ACTIONS.map((Action) => html`<${Action} ...${props} />`)}</div>`;
}
