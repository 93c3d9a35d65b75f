import { useApi } from "../api.js";
import { Paged } from "../results/paged.js";
import { html } from "../ui.js";
import { Card } from "../widgets/card.js";
import { formatTime } from "../widgets/formats.js";
import { Empty, Loaded, Notice } from "../widgets/loaded.js";
import { Tabs } from "../widgets/tabs.js";
import { Given, grantColumns } from "./grants/list.js";

const TABS = [
  { id: "given", label: "Given" },
  { id: "received", label: "Received" },
];

function FromPeer({ peer: { party_id, grants, answered_at, problem } }) {
  const title = `Granted by party ${party_id}`;
  return html`<${Card} flush class="records" title=${title}>
    ${problem &&
    html`<${Notice} kind="warning">
      <p>Party ${party_id} did not answer: ${problem}</p>
      ${answered_at && html`<p>This is its answer of ${formatTime(answered_at)}.</p>`}
    <//>`}
    ${grants.length > 0
      ? html`<${Paged} label=${title} columns=${grantColumns(false)} rows=${grants} />`
      : answered_at && html`<${Empty}>It has granted nothing to this site, so each job there waits for its approval.<//>`}
  <//>`;
}

function Received() {
  // Each read asks every peer.
  const peers = useApi("/grants/received", { limit: 1000 }, { every: 30000 });
  return html`<${Loaded} result=${peers} empty="No party is paired with this site yet.">
    ${(page) => page.items.map((peer) => html`<${FromPeer} key=${peer.party_id} peer=${peer} />`)}
  <//>`;
}

export default function Grants({ query }) {
  const tab = query.tab === "received" ? "received" : "given";
  return html`<div><h1>Grants</h1><p class="muted">A grant lets another party's jobs use a table without asking each time.</p></div>
    <${Tabs} tabs=${TABS} current=${tab} />
    ${tab === "given" ? html`<${Given} title="Granted by this site" />` : html`<${Received} />`}`;
}
