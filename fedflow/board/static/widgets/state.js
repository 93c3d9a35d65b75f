import { html } from "../ui.js";
import { Icon } from "./icon.js";

export const ACTIVE = ["waiting", "running", "suspended"];
export const ENDED = ["success", "failed", "canceled", "timeout"];

/** Whether a job, task or attempt will change no more. */
export const hasEnded = ({ state, provisional }) => !ACTIVE.includes(state) && !provisional;

/** How often to read a job again, for useApi's `every`. */
export const jobPace = (job) => (hasEnded(job) ? 15000 : 1000);

/** `label` puts another word beside the state's icon and colour. */
export function State({ state, provisional, label = state }) {
  return html`<span class="state state-${state}"><${Icon} name=${state} />${label}${provisional && " (provisional)"}</span>`;
}
