// The list of jobs: all of them at /history, and those that have not ended at /running.
import { useApi } from "../api.js";
import { useRole } from "../role.js";
import { link, setQuery } from "../router.js";
import { html, useState } from "../ui.js";
import { Card } from "../widgets/card.js";
import { DataTable } from "../widgets/data-table.js";
import { ChosenFilter, TypedFilter } from "../widgets/filters.js";
import { formatDuration, formatModules, formatTime } from "../widgets/formats.js";
import { JobName, JobState } from "../widgets/job.js";
import { Loaded } from "../widgets/loaded.js";
import { EditNote } from "../widgets/note.js";
import { Pager, parseOffset } from "../widgets/pager.js";
import { ACTIVE, ENDED, hasEnded } from "../widgets/state.js";
import { Comparing, parseChosen, tickColumn } from "../widgets/ticking.js";
import { Outcomes, TickedActions } from "./jobs/ticked.js";

const LIMIT = 25;
const FILTERS = ["search", "state", "job_type", "tag", "initiator"];

function Filters({ query, states }) {
  return html`<div class="row job-filters" role="search">
    <${TypedFilter} name="search" value=${query.search} label="Search jobs" type="search" maxlength="200"
      placeholder="Search ids, labels, modules and parties" />
    <${ChosenFilter} name="state" value=${query.state} label="State" options=${states} />
    <${ChosenFilter} name="job_type" value=${query.job_type} label="Type" options=${["train", "predict"]} />
    <${TypedFilter} name="tag" value=${query.tag} label="Tag" placeholder="Tag" />
    <${TypedFilter} name="initiator" value=${query.initiator} label="Initiator's party id" inputmode="numeric"
      pattern="[0-9]*" placeholder="Initiator's id" />
  </div>`;
}

function Standing({ job }) {
  const { cause } = job;
  const why = job.reason ?? (job.state === "failed" && cause && `${cause.component ?? `party ${cause.party_id}`}: ${cause.message}`);
  return html`<div class="row">
      <${JobState} job=${job} />
      ${job.state === "running" && html`<progress max="100" value=${job.progress} aria-label="Components done" />`}
    </div>
    ${why && html`<p class="aside" title=${why}>${why}</p>`}`;
}

function Identity({ job }) {
  const about = [job.job_type, job.priority !== 0 && `priority ${job.priority}`, job.pinned && "pinned", formatModules(job.modules)];
  const tag = (name) =>
    html`<button class="tag" title="Show only the jobs with this tag" onClick=${() => setQuery({ tag: name, offset: null })}>${name}</button>`;
  return html`<${JobName} job=${job} />
    <div class="row job-about">
      <p class="aside" title=${job.modules.join(", ")}>${about.filter(Boolean).join(" · ")}</p>
      ${job.tags.length > 0 && html`<div class="tags">${job.tags.map(tag)}</div>`}
    </div>`;
}

function columns(chosen, reload) {
  const parties = (job) => [...new Set([job.initiator, ...job.members].map((member) => member.party_id))].join(", ");
  return [
    tickColumn(chosen, (job) => `job ${job.job_id}`),
    { label: "Job", class: "job-name", cell: (job) => html`<${Identity} job=${job} />` },
    { label: "State", sort: "state", class: "job-state", cell: (job) => html`<${Standing} job=${job} />` },
    { label: "Parties", cell: parties },
    { label: "Submitted", sort: "created", class: "nowrap", cell: (job) => formatTime(job.created_at) },
    { label: "Elapsed", sort: "duration", numeric: true, cell: (job) => formatDuration(job.elapsed_seconds) },
    {
      label: "Note",
      class: "job-note",
      cell: (job) => html`${job.note && html`<p title=${job.note}>${job.note}</p>`}
        <${EditNote} job=${job} class="link" onSaved=${reload} />`,
    },
  ];
}

export default function Jobs({ path, query }) {
  const running = path === "/running";
  const { search, job_type, tag, initiator, sort = "created", order = "desc" } = query;
  const state = query.state || (running ? ACTIVE.join(",") : null);
  const offset = parseOffset(query.offset);
  const every = ({ items }) => (running || !items.every(hasEnded) ? 1500 : 5000);
  const jobs = useApi("/jobs", { search, state, job_type, tag, initiator, sort, order, offset, limit: LIMIT }, { every, keep: true });
  const chosen = parseChosen(query);
  const [outcomes, setOutcomes] = useState();
  function onDone(reply) {
    setOutcomes(reply);
    jobs.reload();
  }
  const onSort = (key) => setQuery({ sort: key, order: key === sort && order === "desc" ? "asc" : "desc", offset: null });

  const submitter = useRole("submitter");
  const uses = useRole("admin") ? "compare, stop or remove them" : submitter ? "compare or stop them" : "compare them";
  const submit = html`<a href=${link("/submit")}>Submit a job</a>`;
  let empty = html`No jobs yet. ${submit}, starting from an example if you like.`;
  if (running) empty = html`Nothing is running or waiting. ${submit}, or <a href=${link("/history")}>see past jobs</a>.`;
  if (!submitter) empty = running ? "Nothing is running or waiting." : "No jobs yet.";
  if (FILTERS.some((name) => query[name])) {
    empty = html`No job matches. <a href=${link(path, { chosen: query.chosen })}>Clear the filters</a>.`;
  }
  return html`
    <div class="page-head">
      <h1>${running ? "Running and waiting jobs" : "Job history"}</h1>
      <div class="row">
        <${Comparing} chosen=${chosen} hint="Tick jobs to ${uses}." />
        <${TickedActions} chosen=${chosen} onDone=${onDone} />
        ${submitter && html`<a class="button primary" href=${link("/submit")}>New job</a>`}
      </div>
    </div>
    ${outcomes && html`<div role="status"><${Outcomes} outcomes=${outcomes} onClose=${() => setOutcomes()} /></div>`}
    <${Filters} query=${query} states=${running ? ACTIVE : [...ACTIVE, ...ENDED]} />
    <${Card} flush class="jobs">
      <${Loaded} result=${jobs} empty=${empty} isEmpty=${({ total }) => total === 0}>
        ${({ items, total }) => html`
          <${DataTable} label="Jobs" columns=${columns(chosen, jobs.reload)} rows=${items} rowKey=${(job) => job.job_id}
            ...${{ sort, order, onSort }} />
          <${Pager} total=${total} offset=${offset} limit=${LIMIT} onChange=${(next) => setQuery({ offset: next || null })} />`}
      <//>
    <//>`;
}
