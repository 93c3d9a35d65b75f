// Which component, member and attempt the address means, and the controls that change it.

import { setQuery } from "../../router.js";
import { html } from "../../ui.js";

export const memberName = ({ role, party_id }) => `${role} ${party_id}`;

/** Where the job went wrong, or else where it has got to. */
function likeliest(job) {
  return (
    job.components.find(({ name }) => name === job.cause?.component) ??
    job.components.find(({ state }) => state === "running") ??
    job.components.findLast(({ state }) => state === "success") ??
    job.components[0]
  );
}

/** `missed` says so when the address names something that this site does not know. */
export function choose(job, tasks, query) {
  const named = job.components.find(({ name }) => name === query.component);
  const component = named ?? likeliest(job);
  const members = tasks.filter((task) => task.component === component?.name);
  const fitting = members.filter(
    ({ role, party_id }) => (query.role ?? role) === role && (query.party_id ?? String(party_id)) === String(party_id),
  );
  const rank = (task) =>
    (task.local ? 0 : 4) + (task.state === "skipped" ? 2 : 0) + (memberName(task) === memberName(job.initiator) ? 0 : 1);
  const [task] = (fitting.length ? fitting : members).toSorted((a, b) => rank(a) - rank(b));
  const numbered = task?.attempts.find(({ attempt }) => String(attempt) === query.attempt);

  let missed = null;
  if (query.component && !named) missed = `This job has no component “${query.component}”, so another is shown.`;
  else if (task && !fitting.length) missed = `This site knows no such task of that member, so ${memberName(task)}'s is shown.`;
  else if (task && query.attempt && !numbered) missed = `There is no attempt ${query.attempt}, so the latest is shown.`;
  return { component, members, task, attempt: numbered ?? task?.attempts.at(-1), missed };
}

function Chooser({ label, options, current, describe, changes }) {
  const pick = (event) => setQuery({ attempt: null, output: null, offset: null, ...changes(options[event.target.value]) });
  return html`<label class="field">
    <span class="muted">${label}</span>
    <select aria-label=${label} value=${options.indexOf(current)} onChange=${pick}>
      ${options.map((option, index) => html`<option value=${index}>${describe(option)}</option>`)}
    </select>
  </label>`;
}

export function Choosers({ job, component, members, task, attempt }) {
  return html`<div class="row choosers">
    <${Chooser} label="Component" options=${job.components} current=${component}
      describe=${({ name, state }) => `${name} (${state})`} changes=${({ name }) => ({ component: name })} />
    ${task &&
    html`<${Chooser} label="Member" options=${members} current=${task}
      describe=${(each) => `${memberName(each)} (${each.state}${each.local ? "" : ", other site"})`}
      changes=${({ role, party_id }) => ({ role, party_id })} />`}
    ${task?.attempts.length > 1 &&
    html`<${Chooser} label="Attempt" options=${task.attempts} current=${attempt}
      describe=${(each) => `${each.attempt} (${each.state})`} changes=${(each) => ({ attempt: each.attempt })} />`}
  </div>`;
}
