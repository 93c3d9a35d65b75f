// A job, as other pages mention it.
import { link } from "../router.js";
import { html } from "../ui.js";
import { State } from "./state.js";

export const JobLink = ({ id }) => (id ? html`<a class="mono" href=${link("/dashboard", { job_id: id })}>${id}</a>` : "–");

export const JobName = ({ job }) => html`${job.name && html`<strong class="job-label">${job.name}</strong>`}<${JobLink} id=${job.job_id} />`;

/** Held before it started, as opposed to suspended later. */
export const awaitsRelease = (job) => job.held && job.started_at === null;

export function JobState({ job }) {
  if (awaitsRelease(job)) return html`<${State} state="suspended" label="held" />`;
  if (job.held && job.state === "running") return html`<${State} state="running" label="suspending" />`;
  return html`<${State} state=${job.state} provisional=${job.provisional} />`;
}

/** Each leads to the jobs that have it. */
export function Tags({ tags }) {
  return html`<span class="tags">${tags.map((tag) => html`<a class="tag" href=${link("/history", { tag })}>${tag}</a>`)}</span>`;
}
