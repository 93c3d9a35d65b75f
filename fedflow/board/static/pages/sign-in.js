import { send } from "../api.js";
import { HOME } from "../pages.js";
import { setQuery } from "../router.js";
import { html, useEffect, useState } from "../ui.js";
import { Card } from "../widgets/card.js";
import { Notice } from "../widgets/loaded.js";

/** Shown in place of any page while signed out, so that a link keeps its address. Only /sign-in has a `next`. */
export default function SignIn({ path, query, admitted, onSignedIn }) {
  const [error, setError] = useState();
  const { ticket, next } = path === "/sign-in" ? query : {};

  const signIn = (credential) => send("POST", "/session", credential).then(onSignedIn, setError);
  useEffect(() => {
    if (!ticket) return;
    setQuery({ ticket: null }, { replace: true });
    // Spent even when already signed in, so that the copy in the browser's history is worthless.
    signIn({ ticket });
  }, [ticket]);
  useEffect(() => {
    if (admitted && !ticket) location.replace(`#${next?.startsWith("/") ? next : HOME}`);
  }, [admitted, ticket]);

  function submit(event) {
    event.preventDefault();
    signIn({ token: new FormData(event.target).get("token").trim() });
  }
  if (admitted) return null;
  return html`<div class="sign-in">
    <h1>Sign in</h1>
    <${Card}>
      <form class="stack" onSubmit=${submit}>
        ${error && html`<${Notice} kind="error">${error.message}<//>`}
        <label class="field">Token <input name="token" type="password" autocomplete="current-password" required /></label>
        <button class="primary">Sign in</button>
        <p class="muted">
          An admin of this site can make you a token. The operator's is in <code>keys/api.token</code>, in the site's
          home. On the site's machine,${" "}
          <code>fedflow board</code> opens this dashboard signed in.
        </p>
      </form>
    <//>
  </div>`;
}
