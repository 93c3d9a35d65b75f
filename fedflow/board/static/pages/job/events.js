// A job's part of the event stream. It is read only once it is opened.
import { useApi } from "../../api.js";
import { setQuery } from "../../router.js";
import { html, useEffect, useState } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { DataTable } from "../../widgets/data-table.js";
import { formatTime } from "../../widgets/formats.js";
import { Loaded } from "../../widgets/loaded.js";
import { jobPace, State } from "../../widgets/state.js";

const LIMIT = 100;

const subject = ({ component, role, party_id, attempt }) =>
  component ? html`${component} <span class="muted">${role} ${party_id}, attempt ${attempt}</span>` : html`<strong>The job</strong>`;

const COLUMNS = [
  { label: "Time", class: "nowrap", cell: (event) => formatTime(event.at) },
  { label: "Subject", class: "wrap", cell: subject },
  { label: "State", cell: (event) => html`<${State} state=${event.state} />` },
];

function Stream({ job }) {
  // The stream reads only forwards, so going back needs the cursors that led here.
  const [cursors, setCursors] = useState([]);
  const events = useApi("/events", { job_id: job.job_id, after: cursors.at(-1), limit: LIMIT }, { every: jobPace(job), keep: true });
  useEffect(() => void (events.loading || events.reload()), [job.state, job.provisional]);
  return html`<${Loaded} result=${events} empty="This job's events are no longer kept.">
    ${({ items, next, more }) => html`<${DataTable} label="Events" columns=${COLUMNS} rows=${items} rowKey=${(event) => event.id} />
      ${(more || cursors.length > 0) &&
      html`<div class="pager">
        <button disabled=${cursors.length === 0} onClick=${() => setCursors(cursors.slice(0, -1))}>Earlier</button>
        <button disabled=${!more || cursors.includes(next)} onClick=${() => setCursors([...cursors, next])}>Later</button>
      </div>`}`}
  <//>`;
}

export function Events({ job, query }) {
  const open = Boolean(query.events);
  const toggle = html`<button class="link" aria-expanded=${String(open)} onClick=${() => setQuery({ events: open ? null : 1 }, { replace: true })}>
    ${open ? "Hide" : "Show"} the events
  </button>`;
  return html`<${Card} flush class="events" title="Events" actions=${toggle}>${open && html`<${Stream} job=${job} />`}<//>`;
}
