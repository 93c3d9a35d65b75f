// Jobs that are ticked in a table. Their ids are the address's `chosen`.
import { link, setQuery } from "../router.js";
import { html } from "../ui.js";

export const parseChosen = (query) => query.chosen?.split(",").filter(Boolean) ?? [];
export const setChosen = (ids) => setQuery({ chosen: ids.join(",") }, { replace: true });

/** A DataTable's column, for rows with a `job_id`. */
export function tickColumn(chosen, describe) {
  const toggle = (id) => setChosen(chosen.includes(id) ? chosen.filter((each) => each !== id) : [...chosen, id]);
  return {
    label: html`<span class="visually-hidden">Ticked</span>`,
    class: "job-choice",
    cell: (row) =>
      row.job_id &&
      html`<input type="checkbox" aria-label="Tick ${describe(row)}" checked=${chosen.includes(row.job_id)}
        onChange=${() => toggle(row.job_id)} />`,
  };
}

/** `hint` shows while nothing is ticked. */
export function Comparing({ chosen, hint }) {
  if (chosen.length === 0) return html`<span class="muted">${hint}</span>`;
  return html`<button class="link" onClick=${() => setChosen([])}>Untick all</button>
    ${chosen.length === 1
      ? html`<span class="muted">Tick one more to compare.</span>`
      : html`<a class="button" href=${link("/compare", { jobs: chosen.join(",") })}>Compare ${chosen.length} jobs</a>`}`;
}
