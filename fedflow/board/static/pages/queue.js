// This site's queue: what holds each slot, what is next, and its controls.
import { send, useApi } from "../api.js";
import { link } from "../router.js";
import { html } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { Confirm } from "../widgets/confirm.js";
import { DataTable } from "../widgets/data-table.js";
import { Field } from "../widgets/fields.js";
import { formatCount, formatDuration } from "../widgets/formats.js";
import { JobName, JobState } from "../widgets/job.js";
import { Empty, Loaded, Notice } from "../widgets/loaded.js";
import { State } from "../widgets/state.js";

const MODES = {
  open: { verb: "Resume", look: "success", effect: "Waiting jobs start as slots come free." },
  paused: { verb: "Pause", look: "suspended", effect: "Running jobs go on, and no other job starts." },
  draining: { verb: "Drain", look: "timeout", effect: "The jobs that are here already still run, and later ones wait." },
};

function Controls({ queue, reload }) {
  const change = (body) => send("PATCH", "/queue", body).then(reload);
  const others = Object.entries(MODES).filter(([mode]) => mode !== queue.mode);
  return html`<div class="row" role="group" aria-label="Actions">
    <${Confirm} needs="admin" label="Change slots" title="Change the slots" confirm="Save"
      onConfirm=${({ slots }) => change({ slots: slots ? Number(slots) : null })}>
      <${Field} name="slots" label="Slots" type="number" min="1" defaultValue=${queue.slots}
        hint="Running jobs keep theirs. Leave it empty to go back to the site's setting." />
    <//>
    ${others.map(
      ([mode, { verb, effect }]) => html`<${Confirm} key=${mode} needs="admin" label=${verb} class=${mode === "open" ? "primary" : ""}
        title="${verb} the queue?" confirm="${verb} the queue" onConfirm=${() => change({ mode })}>${effect}<//>`,
    )}
  </div>`;
}

const HOLDER_COLUMNS = [
  { label: "Job", class: "lead", cell: ({ job }) => html`<${JobName} job=${job} />` },
  { label: "Slots", cell: ({ slots }) => slots },
  { label: "State", cell: ({ job }) => html`<${JobState} job=${job} />` },
  { label: "Initiator", cell: ({ job }) => job.initiator.party_id },
  { label: "Running here", class: "prose", cell: ({ job, components }) => components.join(", ") || (job.reason ?? "–") },
  { label: "Elapsed", numeric: true, cell: ({ job }) => formatDuration(job.elapsed_seconds) },
];

const NEXT_COLUMNS = [
  { label: "Job", class: "lead", cell: (job) => html`<${JobName} job=${job} />` },
  { label: "Place", cell: (_, index) => index + 1 },
  { label: "Priority", cell: (job) => job.priority },
  { label: "Initiator", cell: (job) => job.initiator.party_id },
  { label: "Why it waits", class: "prose", cell: (job) => job.reason ?? "–" },
  { label: "Elapsed", numeric: true, cell: (job) => formatDuration(job.elapsed_seconds) },
];

function Overview({ queue, reload }) {
  const { mode, holders, next } = queue;
  const counted = (state) => html`<a href=${link("/running", { state })}>${formatCount(queue[state])}</a>`;
  const facts = [
    ["Free slots", `${queue.free_slots} of ${queue.slots}`],
    ["Running", counted("running")],
    ["Waiting or held", counted("waiting")],
    ["Suspended", counted("suspended")],
  ];
  return html`<div class="page-head">
      <div class="row job-title">
        <h1>Queue</h1>
        <span role="status" aria-label="State of the queue"><${State} state=${MODES[mode].look} label=${mode} /></span>
      </div>
      <${Controls} queue=${queue} reload=${reload} />
    </div>
    ${mode !== "open" &&
    html`<${Notice} kind="warning">
      ${queue.drained ? "No job holds a slot, and none will start until you resume the queue." : MODES[mode].effect}
      ${" "}New jobs are still accepted.
    <//>`}
    <${Card}><${Facts} facts=${facts} /><//>
    <${Card} flush class="records" title="Holding slots">
      ${holders.length > 0
        ? html`<${DataTable} label="Holding slots" columns=${HOLDER_COLUMNS} rows=${holders} rowKey=${({ job }) => job.job_id} />`
        : html`<${Empty}>Every slot is free.<//>`}
    <//>
    <${Card} flush class="records" title="Next" actions=${html`<span class="muted">Up to 50, in their likely order</span>`}>
      ${next.length > 0
        ? html`<${DataTable} label="Next" columns=${NEXT_COLUMNS} rows=${next} rowKey=${(job) => job.job_id} />`
        : html`<${Empty}>No job is waiting for a slot.<//>`}
    <//>`;
}

export default function Queue() {
  const queue = useApi("/queue", {}, { every: 1500 });
  return html`<${Loaded} result=${queue}>${(data) => html`<${Overview} queue=${data} reload=${queue.reload} />`}<//>`;
}
