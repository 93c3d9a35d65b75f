// One schedule: its rules, its next ticks, and what became of the past ones.
import { useApi } from "../api.js";
import { link } from "../router.js";
import { html } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { formatTime } from "../widgets/formats.js";
import { JobLink, Tags } from "../widgets/job.js";
import { Listing } from "../widgets/listing.js";
import { Empty, Loaded } from "../widgets/loaded.js";
import { formatTick, Outcome, PauseOrResume, Standing } from "./schedule/parts.js";

const MISSED = { latest: "the latest missed tick fires", all: "all missed ticks fire", skip: "no missed tick fires" };
const OVERLAP = { allow: "both run", skip: "the tick is skipped", replace: "it is stopped" };

/** A tick that submitted a job has no reason of its own for that job's failure. */
function Cause({ firing: { reason, job_id, job_state } }) {
  const job = useApi(["failed", "timeout", "canceled"].includes(job_state) ? `/jobs/${job_id}` : null);
  return [reason, job.data?.cause?.message].filter(Boolean).join("; ") || null;
}

const COLUMNS = [
  { label: "Tick", class: "nowrap", cell: (firing) => formatTick(firing.tick) },
  { label: "Outcome", cell: (firing) => html`<${Outcome} firing=${firing} />` },
  { label: "Job", cell: (firing) => html`<${JobLink} id=${firing.job_id} />` },
  { label: "Cause", class: "prose", cell: (firing) => html`<${Cause} firing=${firing} />` },
];

function Overview({ schedule, path, reload }) {
  const facts = [
    ["Cron line", html`<code>${schedule.cron}</code>`],
    ["Time zone", schedule.time_zone],
    ["After an outage", MISSED[schedule.missed]],
    ["If the last job has not ended", OVERLAP[schedule.overlap]],
    ["Tags", html`<${Tags} tags=${schedule.tags} />`],
    ["Priority", schedule.priority],
    ["Reuse", schedule.reuse ? "on" : "off"],
    ["Added", formatTime(schedule.created_at)],
  ];
  return html`<div class="page-head">
      <div class="row job-title">
        <h1>Schedule ${schedule.name}</h1>
        <span role="status" aria-label="State of the schedule"><${Standing} schedule=${schedule} /></span>
      </div>
      <${PauseOrResume} schedule=${schedule} reload=${reload} />
    </div>
    <${Card}><${Facts} facts=${facts} /><//>
    <${Card} title="Next ticks" actions=${html`<span class="muted">Ticks are in ${schedule.time_zone} time</span>`}>
      ${schedule.paused
        ? html`<p class="muted">None while it is paused.</p>`
        : html`<ol class="ticks" aria-label="Next ticks">${schedule.next_ticks.map((tick) => html`<li>${formatTick(tick)}</li>`)}</ol>`}
    <//>
    <${Listing} path="${path}/firings" title="Past ticks" label="Past ticks" columns=${() => COLUMNS}
      rowKey=${(firing) => `${firing.tick} ${firing.outcome}`} empty="No tick has come yet." />`;
}

export default function Schedule({ query }) {
  const path = /^\w/.test(query.schedule ?? "") ? `/schedules/${encodeURIComponent(query.schedule)}` : null;
  const schedule = useApi(path, {}, { every: 3000 });
  if (!path || schedule.error?.status === 404) {
    return html`<h1>Schedule not found</h1>
      <${Empty}>
        ${path ? `This site has no schedule ${query.schedule}.` : "The address names no schedule."}
        ${" "}<a href=${link("/schedules")}>See the schedules</a>.
      <//>`;
  }
  return html`<${Loaded} result=${schedule}>${(data) => html`<${Overview} schedule=${data} path=${path} reload=${schedule.reload} />`}<//>`;
}
