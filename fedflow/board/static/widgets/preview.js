// What each party of a job sends to which, and what the receiver can learn.
import { useApi } from "../api.js";
import { html } from "../ui.js";
import { Card } from "./card.js";
import { DataTable } from "./data-table.js";
import { formatCount } from "./formats.js";
import { Empty, Loaded, Notice } from "./loaded.js";

const COLUMNS = [
  { label: "Component", class: "preview-name", cell: (message) => html`${message.component} <span class="aside">${message.module}</span>` },
  {
    label: "Message",
    class: "preview-name",
    cell: ({ kind, times }) => html`<code>${kind}</code>
      ${times !== null && html` <span class="aside">${times === 1 ? "once" : `${formatCount(times)} times`}</span>`}`,
  },
  { label: "What the receiver can learn", class: "prose preview-text", cell: (message) => message.reveals },
];

/** `own` is this site's party: what it sends comes first. */
export function Preview({ preview: { messages, warnings, scheduler }, own }) {
  const name = ({ role, party_id }) => `${party_id === own ? "this site" : `party ${party_id}`} (${role})`;
  const leaves = (message) => Number(message.sender.party_id === own);
  const ordered = messages.toSorted((a, b) => leaves(b) - leaves(a));
  const ways = Map.groupBy(ordered, ({ sender, receiver }) => `What ${name(sender)} sends to ${name(receiver)}`);
  const sealed = html`<span class="muted">Relayed by the coordinator, which cannot read it</span>`;
  return html`
    ${warnings.map((warning) => html`<${Notice} kind="warning">${warning}<//>`)}
    ${[...ways].map(
      ([title, rows]) => html`<${Card} key=${title} flush class="records" title=${title} actions=${rows[0].sealed && sealed}>
        <${DataTable} label=${title} columns=${COLUMNS} rows=${rows} />
      <//>`,
    )}
    ${ways.size === 0 && html`<${Card}><${Empty}>No message of a module is listed for this job.<//><//>`}
    ${scheduler.length > 0 &&
    html`<${Card} title="What the sites tell each other in any job">
      <ul class="points">${scheduler.map((line) => html`<li>${line}</li>`)}</ul>
    <//>`}`;
}

export function JobPreview({ jobId, own }) {
  const preview = useApi(`/jobs/${jobId}/preview`);
  return html`<${Loaded} result=${preview}>${(data) => html`<${Preview} preview=${data} own=${own} />`}<//>`;
}
