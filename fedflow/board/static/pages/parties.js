import { announce, send, useApi } from "../api.js";
import { Only, useRole } from "../role.js";
import { link, setQuery } from "../router.js";
import { html, useState } from "../ui.js";
import { Card, Facts } from "../widgets/card.js";
import { Confirm } from "../widgets/confirm.js";
import { DataTable } from "../widgets/data-table.js";
import { formatAmount } from "../widgets/formats.js";
import { Icon } from "../widgets/icon.js";
import { Loaded, Notice } from "../widgets/loaded.js";
import { Pager, parseOffset } from "../widgets/pager.js";
import { State } from "../widgets/state.js";
import { Doctor } from "./parties/doctor.js";

const LIMIT = 50;

const freeSlots = ({ slots, free_slots }) => (free_slots === null ? "–" : `${free_slots} of ${slots}`);
const latency = ({ latency_ms: ms }) => (ms === null ? "–" : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`);
const address = (card) => (card.address ? html`<code>${card.address}</code>` : "None: it only dials out");

function Health({ link }) {
  return html`<${State} state=${link.up ? "success" : "failed"} label=${link.up ? "up" : "down"} />
    ${link.problem && html`<p class="party-problem">${link.problem}</p>`}`;
}

const COLUMNS = [
  { label: "Party", cell: (party) => html`<a href=${link("/ledger", { party_id: party.party_id })} title="Its ledger"><strong>${party.party_id}</strong></a>` },
  { label: "Link", cell: (party) => html`<${Health} link=${party.link} />` },
  { label: "Latency", numeric: true, cell: (party) => latency(party.link) },
  { label: "Free slots", numeric: true, cell: (party) => freeSlots(party.link) },
  { label: "Address", class: "nowrap", cell: address },
  { label: "Fingerprint", class: "party-fingerprint", cell: (party) => html`<code>${party.fingerprint}</code>` },
];

function Pairing({ standalone }) {
  return html`<ol class="pairing">
    ${standalone &&
    html`<li>Stop the server, give the site its party, and start it again:
      <code>fedflow init --party-id N --peer-address HOST</code></li>`}
    <li>Send this site's card to the other party. It holds no secret. <code>${"fedflow party card > card.json"}</code></li>
    <li>Each side adds the other's card: <code>fedflow party add FILE</code></li>
    <li>Compare the fingerprints by another channel than the cards came by, such as a call.</li>
  </ol>`;
}

function OwnCard({ site }) {
  const own = useApi("/site/card");
  const [rotated, setRotated] = useState(false);
  async function rotate() {
    await send("POST", "/site/rotate");
    setRotated(true);
    announce();
    own.reload();
  }
  const download =
    own.data &&
    html`<a class="button" download="party-${site.party_id}.json"
      href="data:application/json,${encodeURIComponent(JSON.stringify(own.data.card))}"><${Icon} name="download" />Download card</a>`;
  const facts = ({ card, fingerprint }) => [
    ["Party", card.party_id],
    ["Address for peers", address(card)],
    ["Free slots", freeSlots(site)],
    ["Release", site.release],
    ["Fingerprint", html`<code>${fingerprint}</code>`],
  ];
  const actions = html`${download}<${Only} role="admin">
    <${Confirm} danger label="Rotate the key…" title="Give this site a new key?" confirm="Rotate the key" onConfirm=${rotate}>
      Every link goes down, and stays down until that party has added this site's new card. The old key cannot be brought back.
    <//>
  <//>`;
  return html`<${Card} title="This site" actions=${actions}>
    <div class="stack">
      ${rotated &&
      html`<div role="status"><${Notice} kind="warning">
        <strong>This site has a new key.</strong> Send each party the new card, to add with <code>fedflow party add --replace FILE</code>,
        and compare the fingerprint by another channel.
      <//></div>`}
      <${Loaded} result=${own}>${(data) => html`<${Facts} facts=${facts(data)} />`}<//>
    </div>
  <//>`;
}

function Paired({ site, offset }) {
  const parties = useApi("/parties", { offset, limit: LIMIT }, { every: 2000, keep: true });
  const empty = "No party is paired with this site yet. To run jobs with one, follow the steps below.";
  const anyDown = parties.data?.items.some((party) => !party.link.up);
  const admin = useRole("admin");
  const [removed, setRemoved] = useState();
  async function remove(id) {
    setRemoved(await send("DELETE", `/parties/${id}`));
    announce();
    parties.reload();
  }
  const removing = {
    label: html`<span class="visually-hidden">Actions</span>`,
    numeric: true,
    cell: ({ party_id: id }) =>
      html`<${Confirm} danger label="Remove" title="Remove party ${id}?" confirm="Remove the party" onConfirm=${() => remove(id)}>
        Its link closes, the open jobs that it is in are canceled, and its grants are revoked. Pairing again does not bring them back.
      <//>`,
  };
  const columns = admin ? [...COLUMNS, removing] : COLUMNS;
  return html`${removed &&
    html`<div role="status"><${Notice} kind="success">
      Removed party ${removed.party_id}. That ended ${formatAmount(removed.ended_jobs.length, "job")} and revoked ${formatAmount(removed.revoked_grants.length, "grant")}.
    <//></div>`}
    <${Card} title="Links" flush class="parties">
      <${Loaded} result=${parties} empty=${empty} isEmpty=${(page) => page.total === 0}>
        ${(page) => html`<${DataTable} label="Links" columns=${columns} rows=${page.items} rowKey=${(party) => party.party_id} />
          ${(page.total > LIMIT || offset > 0) &&
          html`<${Pager} total=${page.total} offset=${offset} limit=${LIMIT} onChange=${(to) => setQuery({ offset: to || null })} />`}`}
      <//>
      ${anyDown &&
      html`<p class="party-advice muted">
        A link comes back by itself. If it stays down, check that the other site is running, that it has added this
        site's card, and that one of the two can reach the other's address.
      </p>`}
    <//>
    <div class="columns">
      <${OwnCard} site=${site} />
      <${Card} title="Pair with another party"><${Pairing} /><//>
    </div>`;
}

function Standalone({ site }) {
  return html`<div class="columns">
    <${Card} title="This site is standalone">
      <div class="stack">
        <p>It hosts every party that a job names, on this machine, so it has no links. Use any party ids in a conf.</p>
        <${Facts} facts=${[["Free slots", freeSlots(site)], ["Release", site.release]]} />
      </div>
    <//>
    <${Card} title="Pair with another party"><${Pairing} standalone /><//>
  </div>`;
}

export default function Parties({ query, site }) {
  return html`<h1>Parties</h1>
    <${Loaded} result=${{ data: site }}>
      ${() => html`<${site.party_id === null ? Standalone : Paired} site=${site} offset=${parseOffset(query.offset)} />`}
    <//>
    <${Only} role="admin"><${Doctor} /><//>`;
}
