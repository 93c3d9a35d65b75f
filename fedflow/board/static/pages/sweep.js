// One sweep: its state, plots and leaderboard.
import { send, useApi } from "../api.js";
import { link } from "../router.js";
import { html, useEffect, useMemo } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { Confirm } from "../widgets/confirm.js";
import { Force } from "../widgets/fields.js";
import { formatDuration, formatNumber, formatTime } from "../widgets/formats.js";
import { Tags } from "../widgets/job.js";
import { Empty, Loaded, Notice } from "../widgets/loaded.js";
import { hasEnded, jobPace, State } from "../widgets/state.js";
import { Leaderboard } from "./sweep/leaderboard.js";
import { Plots } from "./sweep/plots.js";

const LIMIT = 1000;
const NOTICES = { running: "warning", success: "success", failed: "error", canceled: "info" };

function Stop({ sweep, reload }) {
  const stop = ({ force }) => send("POST", `/sweeps/${sweep.sweep_id}/stop`, { force: Boolean(force) }).then(reload);
  return html`<${Confirm} danger label="Stop" title="Stop this sweep?" confirm="Stop the sweep" onConfirm=${stop}>
    <p>No further trial is submitted, and the open ones are canceled. The scores so far are kept.</p>
    <${Force} />
  <//>`;
}

function Summary({ sweep }) {
  const { counts, best } = sweep;
  const standing = ["success", "running", "waiting", "failed", "canceled"].filter((state) => counts[state] > 0);
  const facts = [
    ["Best score", best ? html`<strong>${formatNumber(best.score)}</strong> in trial ${best.number}` : "–"],
    [sweep.direction === "maximize" ? "Maximizes" : "Minimizes", sweep.metric],
    sweep.goal && ["Goal", sweep.goal],
    [`Trials (${counts.submitted} of ${counts.planned})`, standing.map((state) => `${counts[state]} ${state}`).join(", ") || "–"],
    ["Search", sweep.search === "random" ? `random, seed ${sweep.seed}` : sweep.search],
    ["At once", sweep.max_running],
    ["Failure limit", sweep.max_failures ?? "none"],
    ["Reuse", sweep.reuse ? "on" : "off"],
    sweep.priority !== 0 && ["Priority", sweep.priority],
    sweep.tags.length > 0 && ["Tags", html`<${Tags} tags=${sweep.tags} />`],
    ["Submitted", formatTime(sweep.created_at)],
    ["Elapsed", formatDuration(sweep.elapsed_seconds)],
    sweep.budget_seconds && ["Time budget", formatDuration(sweep.budget_seconds)],
  ];
  return html`<${Card}><${Facts} facts=${facts} /><//>`;
}

/** The plots need every trial, so this reads a page, and then itself again for the rest. */
function Trials({ sweep, query, offset = 0, earlier }) {
  const every = (hasEnded(sweep) ? 15000 : 2000) * Math.ceil((sweep.counts.submitted + 1) / LIMIT);
  const page = useApi(`/sweeps/${sweep.sweep_id}/trials`, { offset, limit: LIMIT }, { every });
  // The pace slows when the sweep ends, so the last change must not wait for it.
  useEffect(() => void (page.loading || page.reload()), [sweep.state]);
  const trials = useMemo(() => {
    // A trial can move from one page to another between two reads.
    const all = [...(earlier ?? []), ...(page.data?.items ?? [])];
    return [...new Map(all.map((trial) => [trial.number, trial])).values()];
  }, [earlier, page.data]);
  return html`<${Loaded} result=${page}>
    ${({ total }) =>
      offset + LIMIT < total
        ? html`<${Trials} ...${{ sweep, query }} offset=${offset + LIMIT} earlier=${trials} />`
        : html`<${Plots} ...${{ sweep, trials, query }} /><${Leaderboard} ...${{ sweep, trials, query }} />`}
  <//>`;
}

function Overview({ sweep, query, reload }) {
  return html`<div class="page-head">
      <div class="row job-title">
        <h1>Sweep ${sweep.name ?? html`<span class="mono">${sweep.sweep_id}</span>`}</h1>
        <span role="status" aria-label="State of the sweep"><${State} state=${sweep.state} /></span>
      </div>
      ${!hasEnded(sweep) && html`<${Stop} sweep=${sweep} reload=${reload} />`}
    </div>
    ${sweep.reason &&
    html`<${Notice} kind=${NOTICES[sweep.state]}><strong>${hasEnded(sweep) ? "Ended:" : "Not moving:"}</strong> ${sweep.reason}<//>`}
    <${Summary} sweep=${sweep} />
    <${Trials} sweep=${sweep} query=${query} />`;
}

export default function Sweep({ query }) {
  const id = /^\w/.test(query.sweep ?? "") ? query.sweep : null;
  const sweep = useApi(id && `/sweeps/${encodeURIComponent(id)}`, {}, { every: jobPace });
  if (!id || sweep.error?.status === 404) {
    return html`<h1>Sweep not found</h1>
      <${Empty}>${id ? `This site has no sweep ${id}.` : "The address names no sweep."} <a href=${link("/sweeps")}>See the sweeps</a>.<//>`;
  }
  return html`<${Loaded} result=${sweep}>${(data) => html`<${Overview} sweep=${data} query=${query} reload=${sweep.reload} />`}<//>`;
}
