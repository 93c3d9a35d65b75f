import { send } from "../api.js";
import { useSession } from "../role.js";
import { html, useState } from "../ui.js";
import { Confirm } from "../widgets/confirm.js";
import { Field } from "../widgets/fields.js";
import { formatTime } from "../widgets/formats.js";
import { Listing } from "../widgets/listing.js";
import { Notice } from "../widgets/loaded.js";
import { State } from "../widgets/state.js";

const LOOKS = { active: "success", expired: "skipped", revoked: "canceled" };
const ROLES = {
  viewer: "sees jobs and scores, but no rows",
  submitter: "also runs jobs and reads rows",
  admin: "also grants, approves and manages the site",
};

function NewToken({ onAdded }) {
  const add = ({ name, role, days }) => send("POST", "/tokens", { name, role, days: Number(days) }).then(onAdded);
  return html`<${Confirm} label="New token…" class="primary" title="Make a token" confirm="Make the token" onConfirm=${add}>
    <${Field} name="name" label="Name" required hint="The audit log shows it. A name is never used twice." />
    <label class="field">Role
      <select name="role">${Object.entries(ROLES).map(([role, text]) => html`<option value=${role}>${role}: ${text}</option>`)}</select>
    </label>
    <${Field} name="days" label="Days until it expires" type="number" min="1" max="3650" defaultValue="90" required />
  <//>`;
}

function Secret({ added, onDone }) {
  const [copied, setCopied] = useState(false);
  // The clipboard is missing on plain HTTP, and a browser may refuse it. The field can always be copied by hand.
  const copy = () => navigator.clipboard.writeText(added.token).then(() => setCopied(true), () => setCopied(false));
  return html`<div role="status"><${Notice} kind="success">
    <p><strong>Copy the token of ${added.name} now.</strong> The site keeps only its digest, and cannot show it again.</p>
    <p class="row">
      <input class="mono secret" readonly aria-label="The new token" value=${added.token} onFocus=${(event) => event.target.select()} />
      ${navigator.clipboard && html`<button onClick=${copy}>${copied ? "Copied" : "Copy"}</button>`}
      <button onClick=${onDone}>Done</button>
    </p>
  <//></div>`;
}

export default function Tokens() {
  const [round, setRound] = useState(0);
  const [added, setAdded] = useState();
  const session = useSession();
  function show(token) {
    setAdded(token);
    setRound(round + 1);
  }
  const revoke = ({ name, state }, reload) =>
    state === "active" &&
    html`<${Confirm} danger label="Revoke" title="Revoke the token of ${name}?" confirm="Revoke the token"
      onConfirm=${() => send("DELETE", `/tokens/${encodeURIComponent(name)}`).then(reload)}>
      It stops working at once, and its sessions end${name === session.name && ", this one too"}. Its jobs and schedules go on.
    <//>`;
  const columns = (reload) => [
    { label: "Name", class: "lead", cell: ({ name }) => html`<strong>${name}</strong>${name === session.name && html` <span class="muted">you</span>`}` },
    { label: "Role", cell: (token) => token.role },
    { label: "State", cell: ({ state }) => html`<${State} state=${LOOKS[state]} label=${state} />` },
    { label: "Made", cell: (token) => `${formatTime(token.created_at)} by ${token.created_by}` },
    { label: "Ends", class: "nowrap", cell: (token) => formatTime(token.revoked_at ?? token.expires_at) },
    { label: html`<span class="visually-hidden">Actions</span>`, numeric: true, cell: (token) => revoke(token, reload) },
  ];
  return html`<div class="page-head">
      <div><h1>Tokens</h1><p class="muted">One for each person or program. The operator's, in <code>keys/api.token</code>, is not listed.</p></div>
      <${NewToken} onAdded=${show} />
    </div>
    ${added && html`<${Secret} key=${added.name} added=${added} onDone=${() => setAdded(null)} />`}
    <${Listing} key=${round} path="/tokens" label="Tokens" columns=${columns} rowKey=${(token) => token.name} empty="There are no named tokens yet." />`;
}
