import { link } from "../router.js";
import { html, useLayoutEffect, useState } from "../ui.js";
import { Icon } from "./icon.js";

const THEME_KEY = "fedflow.theme";

/** Null where the browser forbids storage: the choice then lasts until a reload. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

/** The system's theme, until the switch is used. */
function ThemeSwitch() {
  const [chosen, setChosen] = useState(() => storage()?.getItem(THEME_KEY));
  useLayoutEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
  }, [chosen]);
  function toggle() {
    const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    const other = dark ? "light" : "dark";
    storage()?.setItem(THEME_KEY, other);
    setChosen(other);
  }
  const label = "Switch between light and dark";
  return html`<button class="quiet" aria-label=${label} title=${label} onClick=${toggle}><${Icon} name="theme" /></button>`;
}

function Identity({ site }) {
  return html`<span class="identity" title="fedflow ${site.version}">
    <strong>${site.party_id === null ? "Standalone" : `Party ${site.party_id}`}</strong>
    ${site.free_slots !== null && html`<span class="muted slots">${site.free_slots} of ${site.slots} slots free</span>`}
  </span>`;
}

export function Header({ path, pages, site, onSignOut }) {
  const entry = (page) =>
    html`<a href=${link(page.path)} aria-current=${page.path === path ? "page" : null}>${page.nav}</a>`;
  return html`<header class="top">
    <a class="brand" href=${link("/")}><img src="board/icon.svg" alt="" width="22" height="22" />fedflow</a>
    ${pages.length > 0 && html`<nav class="tabs" aria-label="Main">${pages.filter((page) => page.nav).map(entry)}</nav>`}
    <div class="row top-end">
      ${site && html`<${Identity} site=${site} />`}
      <${ThemeSwitch} />
      ${onSignOut && html`<button class="quiet" onClick=${onSignOut}>Sign out</button>`}
    </div>
  </header>`;
}
