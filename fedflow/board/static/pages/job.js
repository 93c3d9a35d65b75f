// One job: its state, graph, parties, input tables and timeline; what it sends, and what it has sent.
import { useApi } from "../api.js";
import { useRole, useSession } from "../role.js";
import { link } from "../router.js";
import { html } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { DataTable } from "../widgets/data-table.js";
import { formatCount, formatDuration, formatTime } from "../widgets/formats.js";
import { Graph } from "../widgets/graph.js";
import { JobLink, JobState, Tags } from "../widgets/job.js";
import { Ledgers } from "../widgets/ledgers.js";
import { Empty, Loaded, Notice } from "../widgets/loaded.js";
import { parseOffset } from "../widgets/pager.js";
import { JobPreview } from "../widgets/preview.js";
import { hasEnded, jobPace, State } from "../widgets/state.js";
import { Tabs } from "../widgets/tabs.js";
import { Actions } from "./job/actions.js";
import { Events } from "./job/events.js";
import { Timeline } from "./job/timeline.js";

const ENDINGS = { canceled: "Stopped", timeout: "Timed out" };

function Cause({ job }) {
  const { party_id, role, component, message, fix } = job.cause;
  const local = job.parties.some((party) => party.party_id === party_id && party.local);
  const submitter = useRole("submitter");
  const log = link("/details", { job_id: job.job_id, role, party_id, component, tab: "log" });
  return html`<${Notice} kind=${job.state === "canceled" ? "info" : "error"}>
    <h2>${ENDINGS[job.state] ?? "Failed"}${component && ` in ${component}`} at party ${party_id}${role && ` (${role})`}</h2>
    <p class="cause-message">${message}</p>
    <p><strong>What to do:</strong> ${fix}</p>
    ${component &&
    (submitter || !local) &&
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

function Overview({ job, query }) {
  const linkTo = (component) => link("/details", { job_id: job.job_id, role: query.role, party_id: query.party_id, component });
  return html`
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

const Sends = ({ job, site }) => html`<${JobPreview} jobId=${job.job_id} own=${site?.party_id} />`;
const Sent = ({ job, query }) => html`<${Ledgers} filter=${{ job_id: job.job_id }} offset=${parseOffset(query.offset)}
  empty="Nothing of this job has crossed the site's boundary." />`;

const TABS = [
  { id: "overview", label: "Overview", view: Overview },
  { id: "preview", label: "What it sends", view: Sends },
  { id: "ledger", label: "Ledger", view: Sent, paired: true },
];

function Reason({ job: { job_id, reason } }) {
  const asked = reason.startsWith("waiting for this site's approval");
  return html`<${Notice} kind="warning">
    <strong>Not moving:</strong> ${asked ? html`waiting for this site's approval. <a href=${link("/approvals", { job_id })}>See what it asks for</a>.` : reason}
  <//>`;
}

function Sections({ job, query, site, reload }) {
  const paired = useSession().required;
  const tabs = TABS.filter((tab) => paired || !tab.paired);
  const tab = tabs.find(({ id }) => id === query.tab) ?? tabs[0];
  return html`
    <div class="page-head">
      <div class="row job-title">
        <h1>Job ${job.name ?? html`<span class="mono">${job.job_id}</span>`}</h1>
        <span role="status" aria-label="State of the job"><${JobState} job=${job} /></span>
      </div>
      <${Actions} job=${job} reload=${reload} />
    </div>
    ${job.cause && html`<${Cause} job=${job} />`}
    ${job.reason && html`<${Reason} job=${job} />`}
    ${job.dropped.map(({ party_id, component, message }) => html`<${Notice}><h2>Party ${party_id} was dropped in ${component}</h2><p>${message}</p><//>`)}
    ${job.remarks.length > 0 && html`<${Notice}><h2>On success</h2>${job.remarks.map((remark) => html`<p>${remark}</p>`)}<//>`}
    <${Tabs} tabs=${tabs} current=${tab.id} />
    <${tab.view} ...${{ job, query, site }} />`;
}

export default function Job({ query, site }) {
  const id = /^\d+$/.test(query.job_id) ? query.job_id : null;
  const job = useApi(id && `/jobs/${id}`, {}, { every: jobPace });
  if (!id || job.error?.status === 404) {
    return html`<h1>Job not found</h1>
      <${Empty}>
        ${id ? `This site has no job ${id}.` : "The address has no job id."} <a href=${link("/history")}>See the jobs</a>.
      <//>`;
  }
  return html`<${Loaded} result=${job}>${(data) => html`<${Sections} job=${data} query=${query} site=${site} reload=${job.reload} />`}<//>`;
}
