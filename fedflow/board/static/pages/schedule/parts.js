// What the list of schedules and a schedule's own page both show.
import { send } from "../../api.js";
import { html } from "../../ui.js";
import { Confirm } from "../../widgets/confirm.js";
import { State } from "../../widgets/state.js";

const LOOKS = { submitted: "success", failed: "failed", skipped: "skipped", missed: "timeout" };

/** As the site wrote it, in the schedule's time zone and not the browser's. */
export const formatTick = (iso) => (iso ? iso.slice(0, 16).replace("T", " ") : "–");

export const Standing = ({ schedule: { paused } }) =>
  html`<${State} state=${paused ? "suspended" : "success"} label=${paused ? "paused" : "active"} />`;

/** Its job's state if it has a job, since that is the news. */
export function Outcome({ firing: { outcome, job_state } }) {
  if (job_state) return html`<${State} state=${job_state} label="job ${job_state}" />`;
  return html`<${State} state=${LOOKS[outcome]} label=${outcome === "failed" ? "not submitted" : outcome} />`;
}

export function PauseOrResume({ schedule: { name, paused }, reload }) {
  const verb = paused ? "Resume" : "Pause";
  const change = () => send("PATCH", `/schedules/${encodeURIComponent(name)}`, { paused: !paused }).then(reload);
  return html`<${Confirm} label=${verb} title="${verb} ${name}?" confirm="${verb} the schedule" onConfirm=${change}>
    ${paused ? "It fires again from its next tick." : "Its jobs go on."} The ticks during a pause never fire.
  <//>`;
}
