// The frame around every page: the header, the banner, sign-in, and the page that the address names.
import { send, useApi, useConnection } from "./api.js";
import { HOME, pages } from "./pages.js";
import SignIn from "./pages/sign-in.js";
import { has, Only, Session } from "./role.js";
import { go, link, useRoute } from "./router.js";
import { html, render, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "./ui.js";
import { Header } from "./widgets/header.js";
import { Empty, Notice } from "./widgets/loaded.js";

const offers = (session, page) => has(session, page.needs) && (session.required || !page.paired);

function NotFound() {
  return html`<h1>Page not found</h1>
    <${Empty}>The dashboard has no page at this address. <a href=${link(HOME)}>See the jobs</a>.<//>`;
}

/** Says why a page is of no use to this person or on this site, in place of the errors that it would get. */
function Offered({ page, session, children }) {
  if (offers(session, page)) return children;
  return html`<h1>${page.title}</h1>
    ${has(session, page.needs)
      ? html`<${Empty}>This page is for paired sites, and this one is standalone. <a href=${link("/parties")}>See how to pair</a>.<//>`
      : html`<${Only} role=${page.needs} what="This page is" />`}`;
}

function Expiry({ warnings: { items: [first], total } }) {
  return html`<p class="banner">
    ${first.message} <a href=${link("/grants", { tab: first.direction })}>${total > 1 ? `See it and ${total - 1} more` : "See the grants"}</a>
  </p>`;
}

function Page({ page, away, ...props }) {
  const [module, setModule] = useState();
  const [failure, setFailure] = useState();
  const [crash] = useErrorBoundary((error) => console.error(error));
  useEffect(() => void page.component().then(setModule, setFailure), []);
  // A browser remembers a failed import until the next load of the document.
  const missed = useRef(false);
  useEffect(() => {
    if (failure && away) missed.current = true;
    else if (missed.current) location.reload();
  }, [failure, away]);

  if (failure || crash) {
    return html`<h1>${page.title}</h1>
      <${Notice} kind="error">
        This page could not be shown: ${(failure ?? crash).message}
        <p><button onClick=${() => location.reload()}>Reload</button></p>
      <//>`;
  }
  return module && html`<${module.default} ...${props} />`;
}

function App() {
  const { path, query } = useRoute();
  const session = useApi("/session");
  const admitted = session.data && (session.data.signed_in || !session.data.required);
  const [away, setAway] = useState(false);
  const site = useApi(admitted ? "/site" : null, {}, { every: 5000 });
  const person = admitted && session.data.required ? session.data : null;
  const inbox = useApi(person && "/approvals", { limit: 0 }, { every: 5000 });
  const warnings = useApi(person && "/grants/warnings", { limit: 1 }, { every: 30000 });
  useConnection("changed", () => [inbox, warnings].forEach((result) => result.reload()));
  useConnection("away", () => setAway(true));
  useConnection("answered", () => setAway(false));
  useConnection("signed-out", () => admitted && session.reload());
  // This read is retried until it is answered, which clears the banner even on a page that polls nothing.
  useEffect(() => void (away && session.reload()), [away]);

  const page = pages.find((each) => each.path === path);
  const signingIn = path === "/sign-in" || (session.data && !admitted);
  const title = signingIn ? "Sign in" : (page?.title ?? "Page not found");
  const subject = signingIn ? null : (query.job_id ?? query.sweep ?? query.schedule ?? null);
  const main = useRef();
  const opened = useRef(false);
  useLayoutEffect(() => {
    if (path === "/") return go(HOME, {}, { replace: true });
    document.title = `${title}${subject ? ` ${subject}` : ""} · fedflow`;
    // As after a real page load, reading and tabbing start again from the top.
    if (opened.current) {
      main.current.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    opened.current = true;
  }, [path, title, subject]);

  // While the server is away the banner says so, and the session stays as it is.
  const signOut = () => send("DELETE", "/session").then(session.reload, session.reload);
  let content = null;
  if (!session.data) content = session.error?.status > 0 && html`<${Notice} kind="error">${session.error.message}<//>`;
  else if (signingIn) content = html`<${SignIn} ...${{ path, query, admitted }} onSignedIn=${session.reload} />`;
  else if (page) {
    content = html`<${Offered} page=${page} session=${session.data}>
      <${Page} key="${path} ${subject}" ...${{ page, away, path, query }} site=${site.data} />
    <//>`;
  } else if (path !== "/") content = html`<${NotFound} />`;

  const problem = away ? "The server does not answer. This page carries on when it is back." : site.data?.problem;
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <${Header} path=${path} pages=${admitted ? pages.filter((each) => offers(session.data, each)) : []}
      counts=${{ "/approvals": inbox.data?.total }} site=${site.data} person=${person} onSignOut=${signOut} />
    <div role="status" class="banners">
      ${problem && html`<p class="banner">${problem}</p>`}
      ${warnings.data?.total > 0 && html`<${Expiry} warnings=${warnings.data} />`}
    </div>
    <main ref=${main} tabindex="-1"><${Session.Provider} value=${session.data}>${content}<//></main>`;
}

render(html`<${App} />`, document.body);
