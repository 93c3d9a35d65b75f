import { useApi } from "../../api.js";
import { html, useState } from "../../ui.js";
import { formatTime } from "../../widgets/formats.js";
import { Loaded } from "../../widgets/loaded.js";
import { State } from "../../widgets/state.js";

const OFFERED = 6;

/** Offers the newest jobs that match a search, and the newest of all until two are chosen. */
export function Picker({ chosen, onAdd }) {
  const [search, setSearch] = useState("");
  const open = search !== "" || chosen.length < 2;
  const jobs = useApi(open ? "/jobs" : null, { search, limit: OFFERED + chosen.length }, { keep: true });
  const offered = (page) => page.items.filter((job) => !chosen.includes(job.job_id)).slice(0, OFFERED);
  function add(id) {
    setSearch("");
    onAdd(id);
  }
  const line = (job) => html`<li key=${job.job_id}>
    <div class="row">
      <span class="mono">${job.job_id}</span>
      <${State} state=${job.state} provisional=${job.provisional} />
      <span class="muted">${formatTime(job.created_at)}</span>
      <span class="wrap">${job.note || job.modules.join(", ")}</span>
    </div>
    <button aria-label="Add job ${job.job_id}" onClick=${() => add(job.job_id)}>Add</button>
  </li>`;
  return html`<div class="compare-search">
      <input type="search" maxlength="200" aria-label="Find a job to add" placeholder="Add a job: search by id, note or module"
        value=${search} onInput=${(event) => setSearch(event.target.value)} />
    </div>
    ${open &&
    html`<${Loaded} result=${jobs} isEmpty=${(page) => offered(page).length === 0}
      empty=${search ? "No other job matches. Try other words." : "There is no other job yet. Submit one first."}>
      ${(page) => html`<ul class="compared" aria-label="Jobs to add">${offered(page).map(line)}</ul>`}
    <//>`}`;
}
