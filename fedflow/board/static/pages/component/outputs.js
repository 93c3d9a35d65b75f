// The tabs for a task's output tables and models.

import { href, useApi } from "../../api.js";
import { valueColumns } from "../../results/table.js";
import { setQuery } from "../../router.js";
import { html, useMemo } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { DataTable } from "../../widgets/data-table.js";
import { formatCount } from "../../widgets/formats.js";
import { Icon } from "../../widgets/icon.js";
import { Empty, Loaded } from "../../widgets/loaded.js";
import { Pager, parseOffset } from "../../widgets/pager.js";

const PAGE = 25;
const MOST_CHARACTERS = 200_000;

export const Rows = (props) => html`<${Outputs} ...${props} kind="table" view=${OutputTable} />`;
export const Model = (props) => html`<${Outputs} ...${props} kind="model" view=${OutputModel} />`;

function Outputs({ kind, view, path, choice, detail, ended, query }) {
  const none = ended ? `This task wrote no ${kind}.` : `If this task writes a ${kind}, it appears here when the task ends.`;
  return html`<${Loaded} result=${detail}>
    ${(data) => {
      const outputs = data.outputs.filter((output) => output.kind === kind);
      if (!outputs.length) return html`<${Card}><${Empty}>${none}<//><//>`;
      return outputs.map(
        ({ name }) => html`<${view} key=${name} name=${name} path=${`${path}/outputs/${encodeURIComponent(name)}`}
          choice=${choice} offset=${query.output === name ? parseOffset(query.offset) : 0} />`,
      );
    }}
  <//>`;
}

function Download({ path, query, label }) {
  return html`<a class="button" download="" href=${href(`${path}/download`, query)} aria-label="Download ${label}">
    <${Icon} name="download" />${label}
  </a>`;
}

function OutputTable({ name, path, choice, offset }) {
  const page = useApi(path, { ...choice, offset, limit: PAGE }, { keep: true, exact: true });
  const downloads = html`<${Download} path=${path} query=${choice} label="CSV" />
    <${Download} path=${path} query=${{ ...choice, format: "parquet" }} label="Parquet" />`;
  return html`<${Card} flush title=${name} actions=${downloads}>
    <${Loaded} result=${page} empty="This table has no rows." isEmpty=${(data) => data.total === 0}>
      ${({ columns, rows, total }) => html`
        <${DataTable} label="Rows of ${name}" columns=${valueColumns(columns, rows)} rows=${rows} />
        <${Pager} total=${total} offset=${offset} limit=${PAGE} onChange=${(next) => setQuery({ output: name, offset: next })} />`}
    <//>
  <//>`;
}

function OutputModel({ name, path, choice }) {
  const output = useApi(path, choice, { exact: true });
  const text = useMemo(() => output.data && JSON.stringify(output.data.model, null, 2), [output.data]);
  return html`<${Card} flush title=${name} actions=${html`<${Download} path=${path} query=${choice} label="JSON" />`}>
    <${Loaded} result=${output}>
      ${() => html`<pre class="scroll json" role="group" aria-label="Model ${name}" tabindex="0">${text.slice(0, MOST_CHARACTERS)}</pre>
        ${text.length > MOST_CHARACTERS &&
        html`<p class="pager muted">These are the first ${formatCount(MOST_CHARACTERS)} characters. Download the model for the rest.</p>`}`}
    <//>
  <//>`;
}
