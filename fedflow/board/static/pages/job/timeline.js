// Where each attempt's time went. Only totals are measured, so a bar does not show when its waits fell.
import { useApi } from "../../api.js";
import { link, setQuery } from "../../router.js";
import { html, useEffect } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { DataTable } from "../../widgets/data-table.js";
import { formatDuration, shorten } from "../../widgets/formats.js";
import { Loaded } from "../../widgets/loaded.js";
import { Pager, parseOffset } from "../../widgets/pager.js";
import { jobPace, State } from "../../widgets/state.js";

const LIMIT = 100;
const PHASES = { queued: "Queueing", startup: "Start-up", computing: "Computing", waiting: "Waiting for a peer" };

/** In seconds since the job was submitted. "Now" is the server's, since the browser's clock may differ. */
function Bar({ job, attempt }) {
  const since = (time) => (time ? (Date.parse(time) - Date.parse(job.created_at)) / 1000 : job.elapsed_seconds);
  const start = since(attempt.started_at ?? attempt.ended_at);
  const parts = Object.keys(PHASES).map((phase) => [phase, attempt[`${phase}_seconds`]]);
  if (attempt.started_at && attempt.computing_seconds === null) parts.push(["unsplit", since(attempt.ended_at) - start]);
  const share = (seconds) => `${(100 * Math.max(0, seconds)) / job.elapsed_seconds}%`;
  return html`<div class="track" aria-hidden="true">
    <span style=${{ width: share(start - attempt.queued_seconds) }} />
    ${parts.map(([phase, seconds]) => seconds > 0 && html`<span class="phase phase-${phase}" style=${{ width: share(seconds) }} />`)}
  </div>`;
}

function columns(job) {
  function name({ task: { component, role, party_id }, attempt: { attempt }, first }) {
    const details = link("/details", { job_id: job.job_id, role, party_id, component, attempt });
    return html`<a href=${details} aria-label="${component}, ${role} ${party_id}, attempt ${attempt}" title=${component}
      class=${first ? "" : "muted"}>${shorten(component, 27)}</a>`;
  }
  const member = ({ task, attempt }) =>
    html`${task.role} ${task.party_id}${task.attempts.length > 1 && html` <span class="muted">attempt ${attempt.attempt}</span>`}`;
  return [
    { label: "Component", class: "timeline-name", cell: name },
    { label: "Member", class: "nowrap", cell: member },
    { label: "State", cell: ({ attempt }) => html`<${State} state=${attempt.state} />` },
    {
      label: html`<span class="axis"><span>0</span><span>${formatDuration(job.elapsed_seconds)}</span></span>`,
      class: "timeline-bar",
      cell: ({ attempt }) => html`<${Bar} job=${job} attempt=${attempt} />`,
    },
    ...Object.entries(PHASES).map(([phase, label]) => ({
      label: html`<span class="phase swatch phase-${phase}" />${label}`,
      numeric: true,
      cell: ({ attempt }) => html`<span class="swatch phase-${phase}" />${formatDuration(attempt[`${phase}_seconds`])}`,
    })),
  ];
}

/** The attempts that have started or could. */
function rows(tasks) {
  return tasks
    .flatMap((task) => task.attempts.map((attempt) => ({ task, attempt })))
    .filter(({ attempt }) => attempt.started_at || attempt.queued_seconds !== null)
    .map((row, index, all) => ({ ...row, first: row.task.component !== all[index - 1]?.task.component }));
}

export function Timeline({ job, query }) {
  const offset = parseOffset(query.offset);
  const tasks = useApi(`/jobs/${job.job_id}/tasks`, { offset, limit: LIMIT }, { every: jobPace(job), keep: true });
  // The pace slows when the job ends, so the last change must not wait for it.
  useEffect(() => void (tasks.loading || tasks.reload()), [job.state, job.provisional]);
  const unsplit = tasks.data && rows(tasks.data.items).some(({ attempt }) => attempt.started_at && attempt.computing_seconds === null);
  let hint = unsplit ? "An outlined bar is time that the attempt did not split" : "Bars show each phase's total";
  if (job.state === "running") hint = "An attempt's time is split when it ends";
  const rowKey = ({ task, attempt }) => [task.component, task.role, task.party_id, attempt.attempt].join(" ");
  return html`<${Card} flush class="timeline" title="Timeline" actions=${html`<span class="muted">${hint}</span>`}>
    <${Loaded} result=${tasks} empty="No attempt has started." isEmpty=${({ items }) => !offset && rows(items).length === 0}>
      ${({ items, total }) => html`
        <${DataTable} label="Timeline" columns=${columns(job)} rows=${rows(items)} rowKey=${rowKey} />
        ${(total > LIMIT || offset > 0) &&
        html`<${Pager} total=${total} offset=${offset} limit=${LIMIT} onChange=${(next) => setQuery({ offset: next || null })} />`}`}
    <//>
  <//>`;
}
