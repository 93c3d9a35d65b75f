import { html } from "../ui.js";

/** `flush` drops the padding, for a table that reaches the edges. */
export function Card({ title, actions, flush, children, class: extra = "" }) {
  return html`<section class="card ${extra}">
    ${(title || actions) &&
    html`<div class="card-head">${title && html`<h2>${title}</h2>`}${actions && html`<div class="row">${actions}</div>`}</div>`}
    <div class="card-body ${flush ? "flush" : ""}">${children}</div>
  </section>`;
}

/** Labelled values in a row. `facts` is a list of [label, value]; false entries are left out. */
export function Facts({ facts }) {
  return html`<dl class="facts">
    ${facts.filter(Boolean).map(([label, value]) => html`<div key=${label}><dt>${label}</dt><dd>${value}</dd></div>`)}
  </dl>`;
}
