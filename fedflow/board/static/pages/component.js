// One component of a job, on one member, in one attempt.

import { useApi } from "../api.js";
import { Only, useRole } from "../role.js";
import { link, setQuery } from "../router.js";
import { html, useEffect } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { whySkipped } from "../widgets/course.js";
import { formatBytes, formatDuration, formatTime } from "../widgets/formats.js";
import { Empty, Loaded, Notice } from "../widgets/loaded.js";
import { State, hasEnded, jobPace } from "../widgets/state.js";
import { Tabs } from "../widgets/tabs.js";
import { Choosers, choose, memberName } from "./component/choice.js";
import { Log } from "./component/log.js";
import { Model, Rows } from "./component/outputs.js";
import { Parameters, Reported } from "./component/reported.js";

/** A view gets {path, choice, task, detail, ended, query}. Only a `local` one needs the task's files. `rows` says why a viewer does not see it. */
const TABS = [
  { id: "results", label: "Results", view: Reported, local: true },
  { id: "log", label: "Log", view: Log, local: true, rows: "A log can hold rows, so it is" },
  { id: "output", label: "Output", view: Rows, local: true, rows: "Rows are" },
  { id: "model", label: "Model", view: Model, local: true, rows: "A model can reveal rows, so it is" },
  { id: "parameters", label: "Parameters", view: Parameters },
];

export default function ComponentPage({ query }) {
  const path = query.job_id ? `/jobs/${encodeURIComponent(query.job_id)}` : null;
  const job = useApi(path, {}, { every: jobPace });
  const every = (page) => (job.data && hasEnded(job.data) && page.items.every(hasEnded) ? 15000 : 1000);
  const tasks = useApi(job.data ? `${path}/tasks` : null, { limit: 1000 }, { every });
  if (job.data && tasks.data) return html`<${Chosen} path=${path} job=${job.data} tasks=${tasks.data.items} query=${query} />`;
  return html`<h1>Component</h1>
    ${path
      ? html`<${Loaded} result=${job.data ? tasks : job}>${() => null}<//>`
      : html`<${Empty}>This address names no job. <a href=${link("/history")}>Choose one from the history</a>.<//>`}`;
}

function Chosen({ path, job, tasks, query }) {
  const chosen = choose(job, tasks, query);
  const { component, task, attempt, missed } = chosen;
  // Written into the address, so that the page stays on this component while the job moves on.
  useEffect(() => {
    if (component && !query.component) setQuery({ component: component.name }, { replace: true });
  }, [component?.name, query.component]);

  const back = link("/dashboard", { job_id: job.job_id, role: query.role, party_id: query.party_id });
  return html`<div class="page-head">
      <div>
        <p class="muted wrap"><a href=${back}>Job ${job.name ?? job.job_id}</a></p>
        <div class="row">
          <h1>${component?.name ?? "Component"}</h1>
          ${attempt && html`<${State} state=${attempt.state} />`}
        </div>
      </div>
      ${component && html`<${Choosers} job=${job} ...${chosen} />`}
    </div>
    ${missed && html`<${Notice} kind="warning">${missed}<//>`}
    ${task
      ? html`<${Task} key=${`${task.component} ${memberName(task)} ${attempt.attempt}`} job=${job} task=${task}
          component=${component} attempt=${attempt} query=${query} path=${`${path}/tasks/${encodeURIComponent(task.component)}`} />`
      : html`<${Empty}>This site knows no task of this component. Choose another component.<//>`}`;
}

function Task({ path, job, component, task, attempt, query }) {
  const choice = { role: task.role, party_id: task.party_id, attempt: attempt.attempt };
  const ended = hasEnded(attempt);
  const over = (data) => data.attempts.some((each) => each.attempt === attempt.attempt && hasEnded(each));
  const detail = useApi(path, choice, { every: (data) => (over(data) ? null : 1000), exact: true });
  const tabs = TABS.filter((tab) => !tab.local || (task.local && attempt.state !== "skipped"));
  const named = (id) => tabs.find((tab) => tab.id === id);
  const submitter = useRole("submitter");
  const tab = named(query.tab) ?? (attempt.state === "failed" && submitter ? named("log") : null) ?? tabs[0];
  const known = (label, value, format) => value !== null && [label, format(value)];
  const facts = [
    ["Module", task.module],
    ["Member", memberName(task)],
    component.when && ["Runs when", html`<code>${component.when}</code>`],
    component.retries > 0 && ["Retries used", component.retries],
    known("Started", attempt.started_at, formatTime),
    known("Start-up", attempt.startup_seconds, formatDuration),
    known("Computing", attempt.computing_seconds, formatDuration),
    known("Waiting for a peer", attempt.waiting_seconds, formatDuration),
    known("Peak memory", attempt.peak_memory_mb, (megabytes) => formatBytes(megabytes * 2 ** 20)),
  ];
  return html`<${Notes} ...${{ job, component, task, attempt }} />
    <${Card}><${Facts} facts=${facts} /><//>
    <${Tabs} tabs=${tabs} current=${tab.id} />
    ${tab.rows && !submitter
      ? html`<${Card}><${Only} role="submitter" what=${tab.rows} /><//>`
      : html`<${tab.view} ...${{ path, choice, task, detail, ended, query }} />`}
    ${tab.id === "results" && !submitter && html`<p class="muted">Curves and grids that could reveal rows are left out for a viewer.</p>`}`;
}

function Notes({ job, component, task, attempt: { attempt, state, cause, started_at } }) {
  const member = memberName(task);
  const latest = attempt === component.attempt;
  const skipped = latest && whySkipped(component, job.components);
  const origin = latest && state === "success" && component.reused_from;
  return html`
    ${cause &&
    html`<${Notice} kind=${state === "failed" ? "error" : "warning"}>
      <p><strong>${cause.message}</strong></p>
      <p>${cause.fix}</p>
    <//>`}
    ${origin &&
    html`<${Notice}>
      This component did not run: it reuses the outputs of <a href=${link("/dashboard", { job_id: origin })}>job ${origin}</a>.
    <//>`}
    ${skipped && html`<${Notice}>This component was skipped, because ${skipped}.<//>`}
    ${state === "skipped" &&
    !skipped &&
    html`<${Notice}>
      This component does not run on ${member} in this job, so it has no log or results there. Choose another member
      or component.
    <//>`}
    ${state === "waiting" && html`<${Notice}>This task has not started. ${job.reason ?? "It runs once its inputs are ready."}<//>`}
    ${state === "canceled" && !started_at && !cause && html`<${Notice}>The job ended before this task could start.<//>`}
    ${!task.local &&
    state !== "skipped" &&
    html`<${Notice}>The log, results and outputs of ${member} stay at that party's site. Ask there to see them.<//>`}`;
}
