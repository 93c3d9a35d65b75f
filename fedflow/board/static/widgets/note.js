import { send } from "../api.js";
import { html } from "../ui.js";
import { Confirm } from "./confirm.js";

/** The button that changes a job's note. */
export function EditNote({ job, onSaved, class: kind }) {
  const save = ({ note }) => send("PATCH", `/jobs/${job.job_id}`, { note }).then(onSaved);
  return html`<${Confirm} label=${job.note ? "Edit note" : "Add note"} class=${kind} title="Note on job ${job.job_id}"
    confirm="Save" onConfirm=${save}>
    <label class="field">Note (it stays at this site)
      <textarea name="note" rows="4" maxlength="2000" defaultValue=${job.note} />
    </label>
  <//>`;
}
