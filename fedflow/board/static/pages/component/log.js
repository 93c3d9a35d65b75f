// The tab for a task's log, read in pieces as it grows.

import { href, useApi } from "../../api.js";
import { setQuery } from "../../router.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { formatCount } from "../../widgets/formats.js";
import { Icon } from "../../widgets/icon.js";
import { Empty, Notice } from "../../widgets/loaded.js";
import { LEVELS, NO_LINES, extended, finder, matching } from "./log_lines.js";

const PIECE_BYTES = 2 ** 21;
const PAUSE_MS = 1000;
const DRAWN_LINES = 500;
const LEVEL_LABELS = ["All levels", "Info and above", "Warnings and errors", "Errors only"];

function useLog(path, choice) {
  const [offset, setOffset] = useState(0);
  const [{ log, complete }, setRead] = useState({ log: null, complete: false });
  const every = (piece) => (piece.complete || piece.next_offset > offset ? null : PAUSE_MS);
  const { data, error } = useApi(`${path}/log`, { ...choice, offset, limit: PIECE_BYTES }, { every });
  useEffect(() => {
    if (!data) return;
    setRead(({ log }) => ({ log: data.text ? extended(log ?? NO_LINES, data.text) : (log ?? NO_LINES), complete: data.complete }));
    if (data.complete || data.next_offset === offset) return;
    const behind = data.next_offset - offset > PIECE_BYTES / 2;
    // A hidden tab gets no frames, so it reads no further.
    const timer = setTimeout(() => requestAnimationFrame(() => setOffset(data.next_offset)), behind ? 0 : PAUSE_MS);
    return () => clearTimeout(timer);
  }, [data]);
  return { log, complete, error };
}

function Line({ line, pattern }) {
  const parts = pattern ? line.text.split(pattern) : [line.text];
  return html`<div class="log-line log-${line.level.toLowerCase()}" data-number=${line.number}>
    <span>${parts.map((part, index) => (index % 2 ? html`<mark>${part}</mark>` : part))}</span>
  </div>`;
}

export function Log({ path, choice, query }) {
  const { log: latest, complete, error } = useLog(path, choice);
  // While the reader has scrolled up, the lines hold still.
  const [held, hold] = useState(null);
  const [drawn, setDrawn] = useState(DRAWN_LINES);
  const log = held ?? latest ?? NO_LINES;
  const level = LEVELS.includes(query.level) ? query.level : LEVELS[0];
  const pattern = useMemo(() => finder(query.search), [query.search]);
  const found = useMemo(() => matching(log.lines, level, pattern), [log, level, pattern]);

  const box = useRef();
  const fromEnd = useRef(0);
  useLayoutEffect(() => {
    const { scrollHeight, clientHeight } = box.current;
    box.current.scrollTop = scrollHeight - clientHeight - (held ? fromEnd.current : 0);
  }, [found, drawn, held === null]);
  function onScroll({ target }) {
    fromEnd.current = target.scrollHeight - target.clientHeight - target.scrollTop;
    hold(fromEnd.current > 8 ? log : null);
  }
  function filter(changes) {
    hold(null);
    setDrawn(DRAWN_LINES);
    setQuery(changes, { replace: true });
  }

  let nothing = "No line matches. Change the level or the search.";
  if (!latest) nothing = "Loading…";
  else if (!log.count) nothing = complete ? "This attempt wrote no log." : "Lines appear here as the task writes them.";
  const dropped = log.count - log.lines.length;
  return html`<${Card} flush>
    <div class="row log-tools">
      <select aria-label="Level" value=${level} onChange=${(event) => filter({ level: event.target.value })}>
        ${LEVELS.map((each, index) => html`<option value=${each}>${LEVEL_LABELS[index]}</option>`)}
      </select>
      <input type="search" aria-label="Search the log" placeholder="Search the log" value=${query.search ?? ""}
        onInput=${(event) => filter({ search: event.target.value })} />
      <span class="muted log-count">
        ${formatCount(found.length)} of ${formatCount(log.count)} lines${!complete && (held ? ", paused" : ", following")}
      </span>
      <button disabled=${!held} onClick=${() => hold(null)}>Go to the end</button>
      <a class="button" download="" href=${href(`/jobs/${encodeURIComponent(query.job_id)}/logs/download`)}>
        <${Icon} name="download" />All logs
      </a>
    </div>
    ${error?.status > 0 && html`<${Notice} kind="error">${error.message}<//>`}
    ${dropped > 0 &&
    html`<${Notice}>This log is long, so its first ${formatCount(dropped)} lines are neither shown nor searched. Download the logs to read them.<//>`}
    <div ref=${box} class="scroll log" role="log" aria-live="off" aria-label="Log" tabindex="0" onScroll=${onScroll}>
      ${found.length > drawn && html`<button class="link" onClick=${() => setDrawn(drawn + DRAWN_LINES)}>Show earlier lines</button>`}
      ${found.slice(-drawn).map((line) => html`<${Line} key=${line.number} line=${line} pattern=${pattern} />`)}
      ${found.length === 0 && html`<${Empty}>${nothing}<//>`}
    </div>
  <//>`;
}
