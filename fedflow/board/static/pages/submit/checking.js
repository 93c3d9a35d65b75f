// What is wrong with a draft, and where: its syntax at once, and the site's verdict after a pause in typing.
import { send } from "../../api.js";
import { parseExact } from "../../numbers.js";
import { useEffect, useMemo, useState } from "../../ui.js";
import { lineAndColumn, locate, outline } from "./places.js";

const PAUSE_MS = 300;
const RETRY_MS = 2000;
const DOCUMENTS = ["conf", "dsl"];

export const requestBody = ({ conf, dsl }) => ({
  conf: parseExact(conf),
  dsl: dsl.trim() ? parseExact(dsl) : null,
});

function useVerdict(draft, ready, round) {
  const [answer, setAnswer] = useState({});
  const asked = JSON.stringify([draft.conf, draft.dsl, round]);
  useEffect(() => {
    if (!ready) return setAnswer({});
    let live = true;
    let timer = setTimeout(ask, PAUSE_MS);
    async function ask() {
      try {
        const verdict = await send("POST", "/jobs/check", requestBody(draft));
        if (live) setAnswer({ asked, verdict });
      } catch (error) {
        if (!live) return;
        setAnswer({ asked, error });
        if (error.status === 0 || error.status >= 500) timer = setTimeout(ask, RETRY_MS);
      }
    }
    return () => {
      live = false;
      clearTimeout(timer);
    };
  }, [asked, ready]);
  return ready ? { ...answer, current: answer.asked === asked } : {};
}

function syntaxRemarks(document, { error, repeats = [] }) {
  if (error) return [{ kind: "fault", document, ...error }];
  const message = "this key appears again below, and only the last one counts";
  return repeats.map((place) => ({ kind: "note", document, place, message }));
}

/**
 * A remark is {kind, document, message, path?, place?, line?, column?}. `state` is "empty", "checking", "failed"
 * (with `error`), "faulty" or "valid". A change of `round` checks the same texts again.
 */
export function useCheck(draft, round) {
  const read = (text) => (text.trim() ? outline(text) : {});
  const outlines = useMemo(() => ({ conf: read(draft.conf), dsl: read(draft.dsl) }), [draft.conf, draft.dsl]);
  const malformed = DOCUMENTS.some((document) => outlines[document].error);
  const { verdict, error, current } = useVerdict(draft, Boolean(outlines.conf.tree) && !malformed, round);

  // The last verdict stays up while the next is awaited; its paths are looked up in the text as it is now.
  const placed = (kind) => ({ path, message }) => {
    const document = path.startsWith("dsl") ? "dsl" : "conf";
    const { tree } = outlines[document];
    return { kind, document, path, message, place: tree && locate(tree, path.slice(document.length)) };
  };
  const remarks = [
    ...DOCUMENTS.flatMap((document) => syntaxRemarks(document, outlines[document])),
    ...(verdict?.faults.map(placed("fault")) ?? []),
    ...(verdict?.notes.map(placed("note")) ?? []),
  ]
    .map((remark) => ({ ...remark, ...(remark.place && lineAndColumn(draft[remark.document], remark.place.start)) }))
    .sort((a, b) => a.kind.localeCompare(b.kind) || (a.place?.start ?? 0) - (b.place?.start ?? 0));

  if (malformed) return { state: "faulty", remarks };
  if (!outlines.conf.tree) return { state: "empty", remarks };
  if (!current) return { state: "checking", remarks };
  if (error) return { state: "failed", error, remarks };
  return { state: verdict.valid ? "valid" : "faulty", remarks };
}
