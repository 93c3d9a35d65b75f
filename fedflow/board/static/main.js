// The frame around every page: the header, the banner, sign-in, and the page that the address names.
import { connection, send, useApi } from "./api.js";
import { HOME, pages } from "./pages.js";
import SignIn from "./pages/sign-in.js";
import { go, link, useRoute } from "./router.js";
import { html, render, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "./ui.js";
import { Header } from "./widgets/header.js";
import { Empty, Notice } from "./widgets/loaded.js";

function useConnection(name, listener) {
  useLayoutEffect(() => {
    connection.addEventListener(name, listener);
    return () => connection.removeEventListener(name, listener);
  });
}

function NotFound() {
  return html`<h1>Page not found</h1>
    <${Empty}>The dashboard has no page at this address. <a href=${link(HOME)}>See the jobs</a>.<//>`;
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
  else if (page) content = html`<${Page} key="${path} ${subject}" ...${{ page, away, path, query }} site=${site.data} />`;
  else if (path !== "/") content = html`<${NotFound} />`;

  const problem = away ? "The server does not answer. This page carries on when it is back." : site.data?.problem;
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <${Header} path=${path} pages=${admitted ? pages : []} site=${site.data}
      onSignOut=${admitted && session.data.required ? signOut : null} />
    <div role="status" class="banners">${problem && html`<p class="banner">${problem}</p>`}</div>
    <main ref=${main} tabindex="-1">${content}</main>`;
}

render(html`<${App} />`, document.body);
