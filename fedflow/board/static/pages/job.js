// One job: its state, graph, parties, input tables and timeline.
import { useApi } from "../api.js";
import { link } from "../router.js";
import { html } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { DataTable } from "../widgets/data-table.js";
import { formatCount, formatDuration, formatTime } from "../widgets/formats.js";
import { Graph } from "../widgets/graph.js";
import { JobLink, JobState, Tags } from "../widgets/job.js";
import { Empty, Loaded, Notice } from "../widgets/loaded.js";
import { hasEnded, jobPace, State } from "../widgets/state.js";
import { Actions } from "./job/actions.js";
import { Events } from "./job/events.js";
import { Timeline } from "./job/timeline.js";

const ENDINGS = { canceled: "Stopped", timeout: "Timed out" };

function Cause({ job }) {
  const { party_id, role, component, message, advice } = job.cause;
  const local = job.parties.some((party) => party.party_id === party_id && party.local);
  const log = link("/details", { job_id: job.job_id, role, party_id, component, tab: "log" });
  return html`<${Notice} kind=${job.state === "canceled" ? "info" : "error"}>
    <h2>${ENDINGS[job.state] ?? "Failed"}${component && ` in ${component}`} at party ${party_id}${role && ` (${role})`}</h2>
    <p class="cause-message">${message}</p>
    <p><strong>What to do:</strong> ${advice}</p>
    ${component &&
    html`<p>${local ? html`<a href=${log}>Read the log</a>` : `The log is at party ${party_id}'s site: ask its operator.`}</p>`}
  <//>`;
}

function Summary({ job }) {
  const count = (wanted) => job.components.filter(({ state }) => state === wanted).length;
  const skipped = count("skipped") > 0 ? `, ${count("skipped")} skipped` : "";
  const origins = [...new Set(job.components.map(({ reused_from }) => reused_from).filter(Boolean))];
  const facts = [
    job.name && ["Id", html`<span class="mono">${job.job_id}</span>`],
    ["Type", job.job_type],
    ["Initiator", `${job.initiator.role} ${job.initiator.party_id}`],
    ["Submitted", formatTime(job.created_at)],
    hasEnded(job) ? ["Ended", formatTime(job.ended_at)] : ["Time limit", formatDuration(job.timeout_seconds)],
    ["Elapsed", formatDuration(job.elapsed_seconds)],
    ["Components done", `${count("success")} of ${job.components.length}${skipped}`],
    job.model_version !== job.job_id && ["Model from", html`<${JobLink} id=${job.model_version} />`],
    job.after && ["Follows", html`<${JobLink} id=${job.after} />`],
    origins.length > 0 && ["Reuses outputs of", html`<div class="row">${origins.map((id) => html`<${JobLink} id=${id} />`)}</div>`],
    job.priority !== 0 && ["Priority", job.priority],
    job.reruns > 0 && ["Reruns", job.reruns],
    job.pinned && ["Pinned", "yes"],
    job.tags.length > 0 && ["Tags", html`<${Tags} tags=${job.tags} />`],
    job.note && ["Note", html`<span class="note-text">${job.note}</span>`],
  ];
  return html`<${Card}><${Facts} facts=${facts} /><//>`;
}

const PARTY_COLUMNS = [
  { label: "Party", cell: (party) => html`${party.party_id} <span class="muted">${party.local ? "this site" : ""}</span>` },
  { label: "Roles", cell: (party) => party.roles.join(", ") },
  { label: "State", cell: (party) => html`<${State} state=${party.state} />` },
];

function tableName({ namespace, name, rows, component }) {
  const text = `${namespace}.${name}`;
  return html`${rows === null ? text : html`<a href=${link("/tables", { namespace, name })}>${text}</a>`}
    <div class="muted">${component}</div>`;
}

const TABLE_COLUMNS = [
  { label: "Table", class: "wrap", cell: tableName },
  { label: "Member", class: "nowrap", cell: (table) => `${table.role} ${table.party_id}` },
  { label: "Rows", numeric: true, cell: (table) => formatCount(table.rows) },
];

function Overview({ job, query, reload }) {
  const linkTo = (component) => link("/details", { job_id: job.job_id, role: query.role, party_id: query.party_id, component });
  return html`
    <div class="page-head">
      <div class="row job-title">
        <h1>Job ${job.name ?? html`<span class="mono">${job.job_id}</span>`}</h1>
        <span role="status" aria-label="State of the job"><${JobState} job=${job} /></span>
      </div>
      <${Actions} job=${job} reload=${reload} />
    </div>
    ${job.cause && html`<${Cause} job=${job} />`}
    ${job.reason && html`<${Notice} kind="warning"><strong>Not moving:</strong> ${job.reason}<//>`}
    ${job.remarks.length > 0 && html`<${Notice}><h2>On success</h2>${job.remarks.map((remark) => html`<p>${remark}</p>`)}<//>`}
    <${Summary} job=${job} />
    <div class="job-columns">
      <${Card} flush title="Components" actions=${html`<span class="muted">Open one for its results and log</span>`}>
        <${Graph} components=${job.components} linkTo=${linkTo} />
      <//>
      <div class="stack">
        <${Card} flush title="Parties"><${DataTable} label="Parties" columns=${PARTY_COLUMNS} rows=${job.parties} /><//>
        <${Card} flush title="Input tables">
          ${job.tables.length > 0
            ? html`<${DataTable} label="Input tables" columns=${TABLE_COLUMNS} rows=${job.tables} />`
            : html`<${Empty}>The job reads no table that this site may see.<//>`}
        <//>
      </div>
    </div>
    <${Timeline} job=${job} query=${query} />
    <${Events} job=${job} query=${query} />`;
}

export default function Job({ query }) {
  const id = /^\d+$/.test(query.job_id) ? query.job_id : null;
  const job = useApi(id && `/jobs/${id}`, {}, { every: jobPace });
  if (!id || job.error?.status === 404) {
    return html`<h1>Job not found</h1>
      <${Empty}>
        ${id ? `This site has no job ${id}.` : "The address has no job id."} <a href=${link("/history")}>See the jobs</a>.
      <//>`;
  }
  return html`<${Loaded} result=${job}>${(data) => html`<${Overview} job=${data} query=${query} reload=${job.reload} />`}<//>`;
}
