// Stop or remove the ticked jobs, and say what became of each.
import { send } from "../../api.js";
import { html } from "../../ui.js";
import { Confirm } from "../../widgets/confirm.js";
import { Force } from "../../widgets/fields.js";
import { formatAmount } from "../../widgets/formats.js";
import { Notice } from "../../widgets/loaded.js";
import { setChosen } from "../../widgets/ticking.js";

export function TickedActions({ chosen, onDone }) {
  if (chosen.length === 0) return null;
  const jobs = formatAmount(chosen.length, "job");
  // Ticks outlast a change of page or filter, so some of these may be out of sight.
  const ids = html`<ul class="ticked mono" tabindex="0" aria-label="Ticked jobs">${chosen.map((id) => html`<li>${id}</li>`)}</ul>`;
  const stop = ({ force }) => send("POST", "/jobs/stop", { jobs: chosen, force: Boolean(force) }).then(onDone);
  async function remove() {
    const outcomes = await send("POST", "/jobs/remove", { jobs: chosen });
    setChosen(outcomes.items.filter(({ done }) => !done).map(({ job_id }) => job_id));
    onDone(outcomes);
  }
  return html`
    <${Confirm} danger label="Stop" title="Stop ${jobs}?" confirm="Stop ${jobs}" onConfirm=${stop}>
      <p>Tasks end at every party. A job that has ended keeps its state.</p>${ids}<${Force} />
    <//>
    <${Confirm} danger needs="admin" label="Remove" title="Remove ${jobs}?" confirm="Remove ${jobs}" onConfirm=${remove}>
      <p>Logs, outputs and models go from this site for good; other parties keep theirs. A job that runs, is pinned or is
        needed stays.</p>${ids}
    <//>`;
}

export function Outcomes({ outcomes: { items, unknown }, onClose }) {
  const refused = [...items.filter(({ done }) => !done).map(({ message }) => message), ...Object.values(unknown)];
  const done = items.filter(({ done }) => done).map(({ message }) => message);
  return html`<${Notice} kind=${refused.length > 0 ? "warning" : "success"}>
    ${[...refused, ...done].map((message) => html`<p>${message}</p>`)}
    <p><button class="link" onClick=${onClose}>Dismiss</button></p>
  <//>`;
}
