// The doctor's findings. It dials every peer, so it runs on a button.
import { get, useConnection } from "../../api.js";
import { html, useState } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { DataTable } from "../../widgets/data-table.js";
import { Empty, Notice } from "../../widgets/loaded.js";
import { State } from "../../widgets/state.js";

const LOOKS = { fault: "failed", warning: "timeout", ok: "success" };
const WAYS = { out: "to", in: "from" };
const rank = (finding) => Object.keys(LOOKS).indexOf(finding.level);

const COLUMNS = [
  { label: "Result", cell: ({ level }) => html`<${State} state=${LOOKS[level]} label=${level} />` },
  {
    label: "Check",
    class: "nowrap",
    cell: ({ subject, party_id, direction }) => (party_id === null ? subject : `${subject} ${WAYS[direction] ?? "with"} party ${party_id}`),
  },
  {
    label: "Finding",
    class: "prose doctor-finding",
    cell: ({ message, fix }) => html`<p>${message}</p>${fix && html`<p><strong>What to do:</strong> ${fix}</p>`}`,
  },
];

export function Doctor() {
  const [{ busy, checkup, error }, setStage] = useState({});
  useConnection("changed", () => setStage({})); // a removal or a new key outdates the findings
  function examine() {
    setStage({ busy: true });
    get("/doctor").then((found) => setStage({ checkup: found }), (caught) => setStage({ error: caught }));
  }
  const actions = html`<span role="status">
      ${checkup && html`<${State} state=${checkup.healthy ? "success" : "failed"} label=${checkup.healthy ? "No fault" : "Needs attention"} />`}
    </span>
    <button disabled=${busy} onClick=${examine}>${busy ? "Checking…" : "Run the checks"}</button>`;
  return html`<${Card} flush class="records" title="Doctor" actions=${actions}>
    ${error && html`<${Notice} kind="error">${error.message}<//>`}
    ${checkup
      ? html`<${DataTable} label="Findings" columns=${COLUMNS} rows=${checkup.findings.toSorted((a, b) => rank(a) - rank(b))} />`
      : html`<${Empty}>It checks the home, the database, the scheduler, and each link in both directions. Jobs are not disturbed.<//>`}
  <//>`;
}
