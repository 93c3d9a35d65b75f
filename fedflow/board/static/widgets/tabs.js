import { link, useRoute } from "../router.js";
import { html } from "../ui.js";

/** Links that set one part of the query, `name`. `tabs` is a list of {id, label}. */
export function Tabs({ tabs, current, name = "tab", label = "Sections" }) {
  const { path, query } = useRoute();
  return html`<nav class="tabs" aria-label=${label}>
    ${tabs.map(
      (tab) => html`<a key=${tab.id} href=${link(path, { ...query, offset: null, [name]: tab.id })}
        aria-current=${tab.id === current ? "true" : null}>${tab.label}</a>`,
    )}
  </nav>`;
}
