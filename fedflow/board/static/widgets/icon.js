import { html } from "../ui.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  waiting: `${RING}M8 4.75V8l2.25 1.5`,
  running: "M14.25 8A6.25 6.25 0 1 1 8 1.75",
  suspended: `${RING}M6.5 5.75v4.5M9.5 5.75v4.5`,
  success: `${RING}M5.25 8.25l2 2l3.5-4`,
  failed: `${RING}M5.75 5.75l4.5 4.5M10.25 5.75l-4.5 4.5`,
  canceled: `${RING}M3.75 12.25l8.5-8.5`,
  timeout: "M4 2h8M4 14h8M5 2c0 6 6 6 6 12M11 2c0 6-6 6-6 12",
  skipped: "M3.5 4l4 4l-4 4M8.5 4l4 4l-4 4",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  info: `${RING}M8 7.5V11M8 5v.01`,
  download: "M8 2v8M4.5 7L8 10.5L11.5 7M2.5 13.5h11",
  theme: `${RING}v12.5M8 5l2.5-2.5M8 8.5l4.5-4.5M8 12l6-6`,
};

/** Decoration only: put a word beside it. */
export function Icon({ name }) {
  return html`<svg class="icon icon-${name}" viewBox="0 0 16 16" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
}
