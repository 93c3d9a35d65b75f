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
  return html`<span class="identity" title="fedflow ${site.release}">
    <strong>${site.party_id === null ? "Standalone" : `Party ${site.party_id}`}</strong>
    ${site.free_slots !== null && html`<span class="muted slots">${site.free_slots} of ${site.slots} slots free</span>`}
  </span>`;
}

/** `counts` holds, by path, how many things wait on a page. */
function Navigation({ path, pages, counts }) {
  const entry = (page) => html`<a key=${page.path} href=${link(page.path)} aria-current=${page.path === path ? "page" : null}>
    ${page.nav[1]}${counts[page.path] > 0 && html` <span class="count">${counts[page.path]}<span class="visually-hidden"> waiting</span></span>`}
  </a>`;
  const groups = Map.groupBy(pages.filter((page) => page.nav), (page) => page.nav[0]);
  return html`<nav class="groups" aria-label="Main">
    ${[...groups].map(
      ([name, members]) => html`<div key=${name} class="tabs" role="group" aria-label=${name}>
        <span class="group-name" aria-hidden="true">${name}</span>${members.map(entry)}
      </div>`,
    )}
  </nav>`;
}

/** `person` is the session, where the site has a sign-in. */
export function Header({ path, pages, counts, site, person, onSignOut }) {
  return html`<header class="top">
    <a class="brand" href=${link("/")}><img src="board/icon.svg" alt="" width="22" height="22" />fedflow</a>
    <div class="row top-end">
      ${site && html`<${Identity} site=${site} />`}
      ${person &&
      html`<span class="identity person" title="Signed in as ${person.name}, with the role ${person.role}">
        <strong>${person.name}</strong> <span class="muted">${person.role}</span>
      </span>`}
      <${ThemeSwitch} />
      ${person && html`<button class="quiet" onClick=${onSignOut}>Sign out</button>`}
    </div>
    ${pages.length > 0 && html`<${Navigation} ...${{ path, pages, counts }} />`}
  </header>`;
}
