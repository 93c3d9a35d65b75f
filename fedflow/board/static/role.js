// What the person who is signed in may do. The server enforces it; the pages only keep from offering the rest.
import { createContext, html, useContext } from "./ui.js";
import { Empty } from "./widgets/loaded.js";

const ROLES = ["viewer", "submitter", "admin"];

/** The reply of GET /session. */
export const Session = createContext({});

export const has = (session, role = "viewer") => ROLES.indexOf(session.role) >= ROLES.indexOf(role);
export const useSession = () => useContext(Session);
export const useRole = (role) => has(useSession(), role);

/** Draws its children for that `role` and those above it. For the rest, `what` names what they do not see. */
export function Only({ role, what, children }) {
  const session = useSession();
  if (has(session, role)) return children;
  if (!what) return null;
  return html`<${Empty}>
    <p>${what} for ${role === "admin" ? "admins" : "submitters and admins"}, and you are signed in as a ${session.role}.</p>
    <p>If you need more, ask an admin of this site for a token with the role ${role}.</p>
  <//>`;
}
