// A plain textarea over a layer of marks. An unseen copy of the text sizes both, so that they scroll as one.
import { html, useRef, useState } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { formatBytes } from "../../widgets/formats.js";
import { Icon } from "../../widgets/icon.js";
import { Notice } from "../../widgets/loaded.js";

const MAX_FILE_BYTES = 2_000_000;

async function readText(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${formatBytes(MAX_FILE_BYTES)}. Is it a JSON file?`);
  const bytes = await file.arrayBuffer();
  try {
    // A textarea counts every line end as one character.
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new Error("it is not UTF-8 text. Save it as UTF-8, and pick it again.");
  }
}

function Mark({ text, remark: { kind, line, place, message } }) {
  const lineStart = text.slice(0, place.start).lastIndexOf("\n") + 1;
  const lineEnd = `${text}\n`.indexOf("\n", place.start);
  const end = Math.min(place.end, lineEnd);
  return html`<div class="editor-line remark-${kind}" data-line=${line} style=${{ "--line": line }}>
    <span>${text.slice(lineStart, place.start)}<mark>${text.slice(place.start, end)}</mark>${text.slice(end, lineEnd)}</span>
    <em>${message}</em>
  </div>`;
}

function Remark({ remark, onReveal }) {
  const fault = remark.kind === "fault";
  return html`<li class="remark-${remark.kind}">
    <button type="button" onClick=${() => onReveal(remark)}>
      <${Icon} name=${fault ? "failed" : "info"} />
      <span>
        <strong>${fault ? "Fault" : "Note"}${remark.place && ` at line ${remark.line}, column ${remark.column}`}:</strong>
        ${" "}${remark.message}${" "}${remark.path && html`<code class="muted">${remark.path}</code>`}
      </span>
    </button>
  </li>`;
}

export function Editor({ name, title, placeholder, text, remarks, onChange }) {
  const sheet = useRef();
  const area = useRef();
  const picker = useRef();
  const [refusal, setRefusal] = useState();

  async function pick(event) {
    const [file] = event.target.files;
    if (!file) return;
    try {
      onChange(await readText(file));
      setRefusal(null);
    } catch (error) {
      setRefusal(`${file.name} was not opened: ${error.message}`);
    }
    picker.current.value = ""; // so that the same file can be picked again
  }

  function reveal({ place, line }) {
    area.current.focus({ preventScroll: Boolean(place) });
    if (!place) return;
    area.current.setSelectionRange(place.start, place.end);
    sheet.current.querySelector(`[data-line="${line}"] mark`).scrollIntoView({ block: "center", inline: "nearest" });
  }

  // One mark a line: that of its first fault, or else of its first note.
  const marks = new Map(remarks.filter((remark) => remark.place).reverse().map((remark) => [remark.line, remark]));
  const numbers = text.split("\n").map((_, index) => index + 1);
  const actions = html`<button type="button" onClick=${() => picker.current.click()}>Open a ${name} file…</button>
    <input ref=${picker} type="file" name=${name} hidden onChange=${pick} />`;
  return html`<${Card} title=${title} actions=${actions} flush class="editor">
    ${refusal && html`<${Notice} kind="error">${refusal}<//>`}
    <div class="editor-window">
      <div class="editor-numbers" aria-hidden="true">${numbers.join("\n")}</div>
      <div class="editor-sheet" ref=${sheet}>
        <div class="editor-copy" aria-hidden="true">${`${text}\n`}</div>
        <div aria-hidden="true">${[...marks.values()].map((remark) => html`<${Mark} text=${text} remark=${remark} />`)}</div>
        <textarea ref=${area} aria-label=${title} aria-invalid=${remarks.some((remark) => remark.kind === "fault")}
          placeholder=${placeholder} value=${text} onInput=${(event) => onChange(event.target.value)}
          wrap="off" spellcheck=${false} autocapitalize="off" autocomplete="off" />
      </div>
    </div>
    ${remarks.length > 0 &&
    html`<ul class="remarks" aria-label="Faults and notes in the ${name}">
      ${remarks.map((remark) => html`<${Remark} remark=${remark} onReveal=${reveal} />`)}
    </ul>`}
  <//>`;
}
