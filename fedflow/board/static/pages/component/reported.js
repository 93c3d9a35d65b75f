// The tabs for what a task was given, and what it has reported.

import { useApi } from "../../api.js";
import { Paged } from "../../results/paged.js";
import { Results } from "../../results/views.js";
import { html, useEffect, useRef } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { Empty, Loaded } from "../../widgets/loaded.js";
import { leaves } from "./leaves.js";

function Values({ title, values }) {
  const columns = [
    { label: "Name", class: "value-name", cell: ([path]) => html`<code>${path}</code>` },
    { label: "Value", cell: ([, value]) => html`<code class="wrap">${JSON.stringify(value)}</code>` },
  ];
  return html`<${Card} flush title=${title}><${Paged} label=${title} columns=${columns} rows=${leaves(values)} limit=${100} /><//>`;
}

export function Parameters({ detail }) {
  return html`<${Loaded} result=${detail} empty="This task has no parameters." isEmpty=${(data) => !leaves(data.parameters).length}>
    ${(data) => html`<${Values} title="Parameters, with the defaults filled in" values=${data.parameters} />`}
  <//>`;
}

export function Reported({ path, choice, ended }) {
  const metrics = useApi(`${path}/metrics`, choice, { every: ended ? null : 1000 });
  // A read that was under way when the attempt ended may lack the last results.
  const live = useRef(!ended);
  useEffect(() => {
    if (live.current && ended) metrics.reload();
  }, [ended]);
  const nothing = ended ? "This task reported no results. See its log and output." : "Results appear here as the task reports them.";
  return html`<${Loaded} result=${metrics}>
    ${({ results, summary }) => {
      const summarised = Object.keys(summary).length > 0;
      if (!results.length && !summarised) return html`<${Card}><${Empty}>${nothing}<//><//>`;
      return html`${results.length > 0 && html`<${Results} results=${results} />`}
        ${summarised && html`<${Values} title="Summary" values=${summary} />`}`;
    }}
  <//>`;
}
