// Checking a draft with every party. It asks the peers, so it runs on a button, and an edit withdraws its answer.
import { send } from "../../api.js";
import { html, useState } from "../../ui.js";
import { formatAmount } from "../../widgets/formats.js";
import { Notice, Refusal } from "../../widgets/loaded.js";
import { Preview } from "../../widgets/preview.js";
import { requestBody } from "./checking.js";

/** Gives {busy, answer, error} for the draft as it is now, and a function that starts a dry run. */
export function useDryRun(draft) {
  const [stage, setStage] = useState({});
  const key = JSON.stringify([draft.conf, draft.dsl]);
  function start() {
    const finish = (outcome) => setStage((last) => (last.key === key ? { key, ...outcome } : last));
    setStage({ key, busy: true });
    send("POST", "/jobs/dry-run", requestBody(draft)).then((answer) => finish({ answer }), (error) => finish({ error }));
  }
  return [stage.key === key ? stage : {}, start];
}

const Problem = ({ party_id, component, message, fix }) =>
  html`<li><strong>Party ${party_id}${component && `, ${component}`}:</strong> ${message}<br /><span class="muted">${fix}</span></li>`;

function Findings({ answer: { valid, faults, problems, warnings } }) {
  return html`<${Notice} kind=${valid ? "success" : "error"}>
      <h2>${valid ? "The dry run found no problem" : `The dry run found ${formatAmount(faults.length + problems.length, "problem")}`}</h2>
      ${valid
        ? html`<p>Nothing was run, and no site stored the job.</p>`
        : html`<ul class="points">
            ${faults.map((fault) => html`<li><code>${fault.path}</code> ${fault.message}</li>`)}
            ${problems.map((problem) => html`<${Problem} ...${problem} />`)}
          </ul>`}
    <//>
    ${warnings.length > 0 &&
    html`<${Notice} kind="warning">
      <h2>These do not stop the job</h2>
      <ul class="points">${warnings.map((warning) => html`<${Problem} ...${warning} />`)}</ul>
    <//>`}`;
}

export function DryRun({ busy, answer, error, own }) {
  return html`
    ${busy && html`<div role="status"><${Notice}>Asking every party…<//></div>`}
    ${error && html`<${Refusal} title="The dry run could not be made." error=${error} />`}
    ${answer && html`<div role="status" class="stack"><${Findings} answer=${answer} /></div>`}
    ${answer?.preview &&
    html`<details class="dry-run" open>
      <summary>What each party would send</summary>
      <div class="stack"><${Preview} preview=${answer.preview} own=${own} /></div>
    </details>`}`;
}
