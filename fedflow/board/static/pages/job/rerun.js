import { send } from "../../api.js";
import { parseExact } from "../../numbers.js";
import { html } from "../../ui.js";
import { Confirm } from "../../widgets/confirm.js";
import { hasEnded } from "../../widgets/state.js";

/** Lines of `path = value`. A value is JSON if it can be, and otherwise text. */
function parseChanges(text) {
  const changes = new Map();
  text.split("\n").forEach((line, index) => {
    if (!line.trim()) return;
    const [, path, value] = line.trim().match(/^([^=]+?)\s*=\s*(.+)$/) ?? [];
    if (!path) throw new Error(`Line ${index + 1} must look like "lr.alpha = 0.1".`);
    if (changes.has(path)) throw new Error(`Line ${index + 1} sets ${path} a second time.`);
    try {
      changes.set(path, parseExact(value));
    } catch {
      changes.set(path, value);
    }
  });
  return Object.fromEntries(changes);
}

export function Rerun({ job, reload }) {
  if (!job.coordinated_here || !hasEnded(job)) return null;
  const rerun = ({ component, changes }) =>
    send("POST", `/jobs/${job.job_id}/rerun`, { component: component || null, parameters: parseChanges(changes) }).then(reload);
  return html`<${Confirm} label="Rerun" title="Rerun this job?" confirm="Rerun the job" onConfirm=${rerun}>
    <p>It keeps its id, and the outputs that come before this point and that the changes do not affect.</p>
    <label class="field">Start from
      <select name="component">
        <option value="">${job.state === "success" ? "The first changed component" : "Where it failed or stopped"}</option>
        ${job.components.map(({ name, state }) => html`<option value=${name}>${name} (${state})</option>`)}
      </select>
    </label>
    <label class="field">Changed parameters, one on each line
      <textarea name="changes" class="mono" rows="3" spellcheck=${false} placeholder=${"lr.alpha = 0.1\nhost[0].reader.table.name = june"} />
    </label>
  <//>`;
}
