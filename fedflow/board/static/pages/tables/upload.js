import { get, upload } from "../../api.js";
import { link } from "../../router.js";
import { html, useEffect, useRef, useState } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { Confirm } from "../../widgets/confirm.js";
import { formatBytes, formatCount } from "../../widgets/formats.js";
import { Notice } from "../../widgets/loaded.js";
import { tablePath } from "./table.js";

// Each label also gives the option's name in the API, because refusals use that one.
const OPTIONS = [
  { name: "head", label: "First row", choices: [["", "Detect"], ["1", "Column names (1)"], ["0", "Data (0)"]] },
  { name: "delimiter", label: "Separator", suggestions: [",", ";", "|", "tab"] },
  { name: "encoding", label: "Encoding", suggestions: ["utf-8", "utf-16", "gb18030", "cp1252"] },
  { name: "decimal", label: "Decimal mark", choices: [["", "Detect"], [".", "Point (1.5)"], [",", "Comma (1,5)"]] },
  { name: "sheet", label: "Excel sheet", suggestions: [] },
  { name: "id_column", label: "Id column", suggestions: [] },
  { name: "extend_sid", label: "Ids", choices: [["", "From the file"], ["1", "Generate them"]] },
  { name: "form", label: "Rows", choices: [["", "Detect"], ...["dense", "svmlight", "tag", "tag_value"].map((form) => [form, form])] },
  { name: "with_label", label: "Label in sparse rows", choices: [["", "Detect"], ["1", "After the id (1)"], ["0", "None (0)"]] },
  { name: "value_delimiter", label: "Between tag and value", suggestions: [":", "="] },
];

function Option({ name, label, choices, suggestions }) {
  return html`<label class="field">
    <span class="upload-label">${label} <code class="muted">${name}</code></span>
    ${choices
      ? html`<select name=${name}>${choices.map(([value, text]) => html`<option value=${value}>${text}</option>`)}</select>`
      : html`<input name=${name} list="upload-${name}" placeholder="Detect" autocomplete="off" />
          <datalist id="upload-${name}">${suggestions.map((value) => html`<option value=${value} />`)}</datalist>`}
  </label>`;
}

// Looked up first, so that a large file is not sent only to be refused.
async function findTable(namespace, name) {
  for (let offset = 0; ; ) {
    const page = await get("/tables", { offset, limit: 1000 });
    const found = page.items.find((table) => table.namespace === namespace && table.name === name);
    offset += page.limit;
    if (found || offset >= page.total) return found;
  }
}

// The server cannot refuse these by name: they would change which URL is asked for.
const breaksUrl = (text) => text.includes("/") || text === "." || text === "..";

function Progress({ file, sent }) {
  return html`<div class="upload-progress">
    <progress aria-label="Upload" value=${sent} />
    <span class="muted">
      ${sent < 1 ? `Sent ${formatBytes(Math.round(sent * file.size))} of ${formatBytes(file.size)}` : "Sent. Checking the rows…"}
    </span>
  </div>`;
}

function Refusal({ error }) {
  return html`<${Notice} kind="error">
    <strong>${error.status === 0 ? "The upload was cut off." : "The file was not uploaded, and no table has changed."}</strong>
    <p>${error.message}</p>
    ${error.faults?.map((fault) => html`<p><code>${fault.path}</code> ${fault.message}</p>`)}
  <//>`;
}

export function Upload({ namespace = "", name = "", onUploaded }) {
  const form = useRef();
  const suggested = useRef("");
  const [{ sending, taken, error }, setStage] = useState({});
  useEffect(() => {
    if (!sending) return;
    const warn = (event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [Boolean(sending)]);

  function suggestName(event) {
    const field = form.current.elements.name;
    if (field.value !== suggested.current) return;
    field.value = suggested.current = event.target.files[0]?.name.replace(/\.[^.]*(\.gz)?$/i, "") ?? "";
  }

  async function start(drop) {
    const { file, namespace, name, ...options } = Object.fromEntries(new FormData(form.current));
    if (options.delimiter === "tab") options.delimiter = "\t";
    const report = (sent) => setStage({ sending: { file, sent } });
    try {
      if ([namespace, name].some(breaksUrl)) throw new Error("A name or namespace cannot hold a slash, or be . or .. alone.");
      report(0);
      const existing = !drop && (await findTable(namespace, name));
      if (existing) return setStage({ taken: existing });
      const table = await upload(tablePath(namespace, name), file, { ...options, drop }, report);
      if (form.current) onUploaded(table); // unless the user has gone to another page
    } catch (caught) {
      setStage({ error: caught });
    }
  }

  function submit(event) {
    event.preventDefault();
    if (!sending) start(false);
  }

  // A confirmation is about one table, so any change withdraws the question.
  const withdraw = () => taken && setStage({});
  return html`<h1><a href=${link("/tables")}>Tables</a> / Upload</h1>
    <${Card} class="upload">
      <form ref=${form} class="stack" onSubmit=${submit} onInput=${withdraw}>
        <fieldset class="stack" disabled=${Boolean(sending)}>
          <label class="field">CSV, Excel or Parquet file <input type="file" name="file" required onChange=${suggestName} /></label>
          <div class="upload-fields">
            <label class="field">Namespace <input name="namespace" defaultValue=${namespace} required maxlength="200" /></label>
            <label class="field">Name <input name="name" defaultValue=${name} required maxlength="200" /></label>
          </div>
          <p class="muted">A job's Reader finds the table by these two. The layout is detected; set an option only to overrule that.</p>
          <div class="upload-fields upload-options">${OPTIONS.map((option) => html`<${Option} ...${option} />`)}</div>
        </fieldset>
        ${error && html`<${Refusal} error=${error} />`}
        ${taken &&
        html`<div role="alert"><${Notice} kind="warning">
          <p>The table <strong>${taken.namespace}.${taken.name}</strong> exists. Choose another name, or replace it.</p>
          <div class="upload-replace">
            <${Confirm} danger label="Replace…" confirm="Replace" title="Replace this table?" onConfirm=${() => void start(true)}>
              Its rows (${formatCount(taken.rows)}) give way to those of the file. Jobs that are running keep the old rows.
            <//>
          </div>
        <//></div>`}
        <div class="row">
          <button class="primary" disabled=${Boolean(sending)}>Upload</button>
          ${sending && html`<${Progress} ...${sending} />`}
        </div>
      </form>
    <//>`;
}
