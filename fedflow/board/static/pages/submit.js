import { send } from "../api.js";
import { html, useRef, useState } from "../ui.js";
import { Notice, Refusal } from "../widgets/loaded.js";
import { State } from "../widgets/state.js";
import { requestBody, useCheck } from "./submit/checking.js";
import { useDraft } from "./submit/draft.js";
import { DryRun, useDryRun } from "./submit/dry-run.js";
import { Editor } from "./submit/editor.js";
import { Options, optionsBody } from "./submit/options.js";
import { Sources } from "./submit/sources.js";

const EDITORS = [
  { document: "conf", name: "conf", title: "Conf", placeholder: "Paste the conf: the parties and their parameters." },
  { document: "dsl", name: "DSL", title: "DSL", placeholder: "Paste the DSL: the graph of components.\nLeave it empty if the conf holds it, or to predict." },
];

function Verdict({ state, remarks }) {
  function counted(kind) {
    const count = remarks.filter((remark) => remark.kind === kind).length;
    return count > 0 && `${count} ${kind}${count === 1 ? "" : "s"}`;
  }
  const [look, ...words] = {
    empty: ["waiting", "Needs a conf"],
    checking: ["running", "Checking…"],
    failed: ["timeout", "Not checked"],
    faulty: ["failed", counted("fault") || "Not valid", counted("note")],
    valid: ["success", "Ready to submit", counted("note")],
  }[state];
  return html`<span role="status"><${State} state=${look} label=${words.filter(Boolean).join(", ")} /></span>`;
}

export default function Submit({ query, site }) {
  const draft = useDraft();
  const [round, setRound] = useState(0);
  const check = useCheck(draft, round);
  const [{ busy, error, key }, setStage] = useState({});
  const [dryRun, startDryRun] = useDryRun(draft);
  const button = useRef();
  const checkAgain = () => setRound((count) => count + 1);

  async function submit() {
    setStage({ busy: true });
    try {
      const body = { ...requestBody(draft), ...optionsBody(draft.options) };
      const reply = await send("POST", "/jobs", body, { "Idempotency-Key": draft.key });
      draft.spend();
      // Only the route: the link's host is the site's public one, which this browser may not be using.
      if (button.current) location.hash = reply.board_url.slice(reply.board_url.indexOf("#"));
    } catch (caught) {
      setStage({ error: caught, key: draft.key });
      checkAgain();
    }
  }

  const outcome = error?.status === 0 ? "No reply came. Submit again: it will not make a second job." : "The job was not submitted.";
  return html`<div class="page-head">
      <h1>Submit a job</h1>
      <div class="row">
        <${Verdict} ...${check} />
        <button disabled=${dryRun.busy || check.state !== "valid"} onClick=${startDryRun}>Dry run</button>
        <button ref=${button} class="primary" disabled=${busy || check.state !== "valid"} onClick=${submit}>Submit</button>
      </div>
    </div>
    <${Sources} query=${query} draft=${draft} onTablesChanged=${checkAgain} />
    ${key === draft.key && html`<${Refusal} title=${outcome} error=${error} />`}
    ${check.error?.status > 0 && html`<${Refusal} title="The job could not be checked." error=${check.error} />`}
    ${!draft.kept && html`<${Notice} kind="warning">The browser has no room for this draft, so a reload will lose it.<//>`}
    <${Options} options=${draft.options} onChange=${draft.setOptions} />
    <${DryRun} ...${dryRun} own=${site?.party_id} />
    <div class="columns">
      ${EDITORS.map(
        ({ document, ...labels }) => html`<${Editor} key=${document} ...${labels} text=${draft[document]}
          remarks=${check.remarks.filter((remark) => remark.document === document)}
          onChange=${(text) => draft.edit({ [document]: text })} />`,
      )}
    </div>`;
}
