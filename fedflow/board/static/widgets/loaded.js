import { html } from "../ui.js";
import { Icon } from "./icon.js";

const ICONS = { info: "info", warning: "warning", error: "failed", success: "success" };

export function Notice({ kind = "info", children }) {
  return html`<div class="notice notice-${kind}" role=${kind === "error" ? "alert" : null}>
    <${Icon} name=${ICONS[kind]} /><div>${children}</div>
  </div>`;
}

/** An error, with each of its faults. */
export function Refusal({ title, error, children }) {
  return html`<${Notice} kind="error">
    ${title && html`<strong>${title}</strong>`}
    <p>${error.message}</p>
    ${error.faults?.map((fault) => html`<p><code>${fault.path}</code> ${fault.message}</p>`)}
    ${children}
  <//>`;
}

export const Empty = ({ children }) => html`<div class="empty">${children}</div>`;

/**
 * The states of a useApi result: <${Loaded} result=${jobs} empty="No jobs yet.">${(data) => ...}<//>.
 * `empty` is shown when `isEmpty(data)`, which by default means a list with no items.
 */
export function Loaded({ result, empty, isEmpty = (data) => data.items?.length === 0, children }) {
  const { data, error, reload } = result;
  if (data === undefined && !error) return html`<div class="empty loading" role="status">Loading…</div>`;
  // The banner already tells of a server that is away.
  const refusal = error && (data === undefined || error.status > 0);
  return html`
    ${refusal && html`<${Refusal} error=${error}><button class="link" onClick=${reload}>Try again</button><//>`}
    ${data !== undefined && (empty && isEmpty(data) ? html`<${Empty}>${empty}<//>` : children(data))}`;
}
