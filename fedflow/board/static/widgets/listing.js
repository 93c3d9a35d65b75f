import { useApi } from "../api.js";
import { setQuery, useRoute } from "../router.js";
import { html } from "../ui.js";
import { Card } from "./card.js";
import { DataTable } from "./data-table.js";
import { Loaded } from "./loaded.js";
import { Pager, parseOffset } from "./pager.js";

const LIMIT = 25;

/** A card with one of the API's paged lists, kept up to date. `columns` is a function of `reload`; `param` holds its offset in the address. */
export function Listing({ path, label, title, columns, rowKey, empty, param = "offset" }) {
  const offset = parseOffset(useRoute().query[param]);
  const result = useApi(path, { offset, limit: LIMIT }, { every: 3000, keep: true });
  return html`<${Card} flush title=${title} class="records">
    <${Loaded} result=${result} empty=${empty} isEmpty=${({ total }) => total === 0}>
      ${({ items, total }) => html`<${DataTable} label=${label} columns=${columns(result.reload)} rows=${items} rowKey=${rowKey} />
        ${(total > LIMIT || offset > 0) &&
        html`<${Pager} total=${total} offset=${offset} limit=${LIMIT} onChange=${(next) => setQuery({ [param]: next || null })} />`}`}
    <//>
  <//>`;
}
