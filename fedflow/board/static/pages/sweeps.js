import { link } from "../router.js";
import { html } from "../ui.js";
import { formatDuration, formatNumber, formatTime } from "../widgets/formats.js";
import { Listing } from "../widgets/listing.js";
import { State } from "../widgets/state.js";

function name({ sweep_id, name, direction, metric }) {
  return html`<a class=${name ? "" : "mono"} href=${link("/sweep", { sweep: sweep_id })}>${name ?? sweep_id}</a>
    <p class="aside">${direction} ${metric}</p>`;
}

function trials({ counts: { success, failed, planned } }) {
  return `${success} of ${planned} scored${failed > 0 ? `, ${failed} failed` : ""}`;
}

const COLUMNS = [
  { label: "Sweep", class: "lead", cell: name },
  { label: "State", cell: (sweep) => html`<${State} state=${sweep.state} /><p class="aside">${sweep.reason}</p>` },
  { label: "Trials", cell: trials },
  { label: "Best score", numeric: true, cell: (sweep) => formatNumber(sweep.best?.score) },
  { label: "Submitted", class: "nowrap", cell: (sweep) => formatTime(sweep.created_at) },
  { label: "Elapsed", numeric: true, cell: (sweep) => formatDuration(sweep.elapsed_seconds) },
];

export default function Sweeps() {
  return html`<h1>Sweeps</h1>
    <${Listing} path="/sweeps" label="Sweeps" columns=${() => COLUMNS} rowKey=${(sweep) => sweep.sweep_id}
      empty=${html`No sweeps yet. A sweep searches for a job's best parameters: see <code>fedflow sweep submit --help</code>.`} />`;
}
