import { useApi } from "../api.js";
import { link } from "../router.js";
import { html } from "../ui.js";
import { ChosenFilter } from "../widgets/filters.js";
import { formatTable } from "../widgets/formats.js";
import { Ledgers } from "../widgets/ledgers.js";
import { parseOffset } from "../widgets/pager.js";

export default function Ledger({ query: { party_id, table, offset } }) {
  const parties = useApi("/parties", { limit: 1000 }).data?.items.map((party) => String(party.party_id)) ?? [];
  const tables = useApi("/tables", { limit: 1000 }).data?.items.map(formatTable) ?? [];
  const empty = party_id || table
    ? html`No ledger matches. <a href=${link("/ledger")}>Clear the filters</a>.`
    : "No job has sent or received anything yet.";
  return html`<div class="page-head">
      <div><h1>Ledger</h1><p class="muted">What crossed this site's boundary, for each job and link. Open one for its messages.</p></div>
      <div class="row" role="search">
        <${ChosenFilter} name="party_id" value=${party_id} label="Party" options=${parties} />
        <${ChosenFilter} name="table" value=${table} label="Table" options=${tables} />
      </div>
    </div>
    <${Ledgers} filter=${{ party_id, table }} offset=${parseOffset(offset)} empty=${empty} />`;
}
