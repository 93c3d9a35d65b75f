import { setQuery } from "../../router.js";
import { html } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { DataTable } from "../../widgets/data-table.js";
import { formatNumber, formatValue } from "../../widgets/formats.js";
import { JobLink } from "../../widgets/job.js";
import { Empty } from "../../widgets/loaded.js";
import { Pager, parseOffset } from "../../widgets/pager.js";
import { State } from "../../widgets/state.js";
import { Comparing, parseChosen, tickColumn } from "../../widgets/ticking.js";

const LIMIT = 25;

// Short enough to scan, with all the digits a hover away.
const exactly = (value, text) => html`<span title=${JSON.stringify(value)}>${text}</span>`;

function columns(sweep, chosen) {
  return [
    tickColumn(chosen, (trial) => `trial ${trial.number}`),
    { label: "Trial", cell: (trial) => trial.number },
    { label: "Score", cell: ({ score }) => html`<strong>${exactly(score, formatNumber(score))}</strong>` },
    ...Object.keys(sweep.parameters).map((path) => ({
      label: path,
      cell: ({ parameters }) => exactly(parameters[path], formatValue(parameters[path])),
    })),
    { label: "State", cell: (trial) => html`<${State} state=${trial.state} /><p class="aside">${trial.reason}</p>` },
    { label: "Job", cell: (trial) => html`<${JobLink} id=${trial.job_id} />` },
  ];
}

/** `trials` are all of them, best first. */
export function Leaderboard({ sweep, trials, query }) {
  const [chosen, offset] = [parseChosen(query), parseOffset(query.offset)];
  return html`<${Card} flush class="records" title="Leaderboard" actions=${html`<${Comparing} chosen=${chosen} hint="Tick trials to compare them." />`}>
    ${trials.length === 0
      ? html`<${Empty}>No trial has been submitted.<//>`
      : html`<${DataTable} label="Leaderboard" columns=${columns(sweep, chosen)} rows=${trials.slice(offset, offset + LIMIT)}
            rowKey=${(trial) => trial.number} />
          <${Pager} total=${trials.length} offset=${offset} limit=${LIMIT} onChange=${(next) => setQuery({ offset: next || null })} />`}
  <//>`;
}
