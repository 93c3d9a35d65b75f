import { link } from "../router.js";
import { html } from "../ui.js";
import { Listing } from "../widgets/listing.js";
import { formatTick, Outcome, PauseOrResume, Standing } from "./schedule/parts.js";

function lastTick({ last_firing: firing }) {
  if (!firing) return "–";
  return html`<div class="row">${formatTick(firing.tick)}<${Outcome} firing=${firing} /></div><p class="aside">${firing.reason}</p>`;
}

const columns = (reload) => [
  { label: "Schedule", class: "lead", cell: ({ name }) => html`<a href=${link("/schedule", { schedule: name })}>${name}</a>` },
  { label: "State", cell: (schedule) => html`<${Standing} schedule=${schedule} />` },
  { label: "Cron line", cell: ({ cron, time_zone }) => html`<code>${cron}</code><p class="aside">${time_zone}</p>` },
  { label: "Next tick", class: "nowrap", cell: ({ next_ticks }) => formatTick(next_ticks[0]) },
  { label: "Last tick", class: "prose", cell: lastTick },
  {
    label: html`<span class="visually-hidden">Actions</span>`,
    numeric: true,
    cell: (schedule) => html`<${PauseOrResume} schedule=${schedule} reload=${reload} />`,
  },
];

export default function Schedules() {
  return html`<div class="page-head"><h1>Schedules</h1><span class="muted">Ticks are in each schedule's time zone.</span></div>
    <${Listing} path="/schedules" label="Schedules" columns=${columns} rowKey=${({ name }) => name}
      empty=${html`No schedules yet. A schedule submits a job at set times: see <code>fedflow schedule add --help</code>.`} />`;
}
