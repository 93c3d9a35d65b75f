// Several jobs side by side: what differs in their parameters, and their scores and curves.

import { useApi } from "../api.js";
import { heading } from "../results/heading.js";
import { Paged } from "../results/paged.js";
import { Result } from "../results/views.js";
import { link, setQuery } from "../router.js";
import { html, useEffect, useMemo, useRef, useState } from "../ui.js";
import { Card } from "../widgets/card.js";
import { formatDuration, formatNumber, formatTime } from "../widgets/formats.js";
import { Empty, Notice } from "../widgets/loaded.js";
import { State, hasEnded } from "../widgets/state.js";
import { curves, differences, scores } from "./compare/lining_up.js";
import { Picker } from "./compare/picker.js";

// One letter, and one of the charts' colours, for each job.
const LETTERS = [..."ABCDEFGH"];

const Letter = ({ index }) => html`<span class="job-letter chart-colour-${index + 1}">${LETTERS[index]}</span>`;

export default function ComparePage({ query }) {
  const named = [...new Set((query.jobs ?? "").split(",").map((id) => id.trim()).filter(Boolean))];
  const ids = named.slice(0, LETTERS.length);
  const choose = (chosen) => setQuery({ jobs: chosen.join(",") });
  const [read, setRead] = useState(new Map());
  const onRead = (id, tasks) => setRead((last) => new Map([...last].filter(([other]) => ids.includes(other))).set(id, tasks));
  const jobs = useMemo(
    () => ids.flatMap((id, index) => (read.has(id) ? [{ index, label: `Job ${LETTERS[index]}`, tasks: read.get(id) }] : [])),
    [read, query.jobs],
  );
  return html`<h1>Compare jobs</h1>
    ${named.length > ids.length && html`<${Notice} kind="warning">Only the first ${ids.length} of these jobs are compared.<//>`}
    <${Card} flush>
      <ul class="compared" aria-label="Chosen jobs">
        ${ids.map(
          (id, index) => html`<${Job} key=${id} id=${id} index=${index} onRead=${onRead}
            onRemove=${() => choose(named.filter((other) => other !== id))} />`,
        )}
      </ul>
      ${ids.length < LETTERS.length && html`<${Picker} chosen=${ids} onAdd=${(id) => choose([...ids, id])} />`}
    <//>
    ${ids.length < 2 && html`<${Empty}>Add two or more jobs to see how their parameters, scores and curves differ.<//>`}
    ${jobs.length > 1 && html`<${Comparison} jobs=${jobs} />`}`;
}

/** A chosen job's line. It reads the job's results for as long as they can change. */
function Job({ id, index, onRead, onRemove }) {
  const path = `/jobs/${encodeURIComponent(id)}`;
  const { data: job, error } = useApi(path, {}, { every: (data) => (hasEnded(data) ? null : 2000) });
  const ended = job && hasEnded(job);
  const results = useApi(job ? `${path}/results` : null, {}, { every: ended ? null : 2000, exact: true });
  const wasLive = useRef(false);
  useEffect(() => {
    if (wasLive.current) results.reload();
    wasLive.current = ended === false;
  }, [ended]);
  useEffect(() => {
    // Parameters are compared as written; results are drawn, so they need ordinary numbers.
    const drawable = (task) => ({ ...task, results: JSON.parse(JSON.stringify(task.results)) });
    if (results.data) onRead(id, results.data.tasks.map(drawable));
  }, [results.data]);

  const problem = [error, results.error].find((each) => each?.status > 0);
  return html`<li>
    <${Letter} index=${index} />
    <div class="row">
      <a class="mono wrap" href=${link("/dashboard", { job_id: id })}>${id}</a>
      ${job &&
      html`<${State} state=${job.state} provisional=${job.provisional} />
        <span class="muted">${formatTime(job.created_at)}, ${formatDuration(job.elapsed_seconds)}</span>
        <span class="wrap">${job.note}</span>`}
      ${problem ? html`<span class="wrap" role="alert">${problem.message}</span>` : !results.data && html`<span class="muted">Loading…</span>`}
    </div>
    <button class="quiet" aria-label="Remove job ${LETTERS[index]}" onClick=${onRemove}>Remove</button>
  </li>`;
}

function Comparison({ jobs }) {
  const [differing, scored, drawn] = useMemo(() => [differences(jobs), scores(jobs), curves(jobs)], [jobs]);
  const perJob = (column, show) =>
    jobs.map(({ index }, place) => ({ ...column, label: html`<${Letter} index=${index} />`, cell: (row) => show(row.cells[place]) }));
  const absent = html`<span class="muted">absent</span>`;
  const parameter = ({ component, path, members }) =>
    html`<code>${path}</code> <span class="muted">of ${component} on ${members.join(", ")}</span>`;
  const parameterColumns = [
    { label: "Parameter", class: "compare-parameter", cell: parameter },
    ...perJob({ class: "compare-value" }, (text) => (text === null ? absent : html`<code>${text}</code>`)),
  ];
  const score = ({ value, source }) => html`<div><span title=${value}>${formatNumber(value)}</span> <span class="muted">${source}</span></div>`;
  const scoreColumns = [
    { label: "Score", class: "compare-parameter", cell: (row) => html`${heading(row.name)} <span class="muted">${row.split}</span>` },
    ...perJob({ class: "compare-value" }, (cell) => (cell.length ? cell.map(score) : absent)),
  ];
  const table = (title, columns, rows, empty) => html`<${Card} flush title=${title}>
    ${rows.length ? html`<${Paged} label=${title} columns=${columns} rows=${rows} limit=${50} />` : html`<${Empty}>${empty}<//>`}
  <//>`;
  return html`<div class="stack comparison">
      ${table("Parameters that differ", parameterColumns, differing, "The components' parameters that this site can see are the same in these jobs.")}
      ${table("Scores", scoreColumns, scored, "These jobs have reported no scores at this site.")}
    </div>
    <div class="results">
      ${drawn.map(({ key, result, lines }) => html`<${Result} key=${key} result=${{ ...result, subject: "" }} lines=${lines} />`)}
    </div>`;
}
