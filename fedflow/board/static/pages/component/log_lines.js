// A log as it arrives in pieces: numbered lines, each with the level of the entry that it belongs to.

export const LEVELS = ["DEBUG", "INFO", "WARNING", "ERROR"];
export const NO_LINES = { lines: [], count: 0, open: null };

const ENTRY = /^\d{4}-\d\d-\d\dT[\d:.]+Z (DEBUG|INFO|WARNING|ERROR|CRITICAL) /;
const MOST_LINES = 50_000;
const MOST_CHARACTERS = 8_000_000;
const LONGEST_LINE = 10_000;

/** The log with `text` added, less its oldest lines once it is too long. `open` is a last line still being written. */
export function extended(log, text) {
  const lines = log.open === null ? [...log.lines] : log.lines.slice(0, -1);
  let count = log.open === null ? log.count : log.count - 1;
  const pieces = ((log.open ?? "") + text).split("\n");
  const open = pieces.pop().slice(0, LONGEST_LINE + 1) || null;
  for (const piece of open === null ? pieces : [...pieces, open]) {
    const above = lines.at(-1);
    const named = ENTRY.exec(piece)?.[1];
    count += 1;
    lines.push({
      number: count,
      // A line without a heading, such as one of a traceback, belongs to the entry above it.
      level: named ? named.replace("CRITICAL", "ERROR") : (above?.level ?? "INFO"),
      text: piece.length > LONGEST_LINE ? `${[...piece.slice(0, LONGEST_LINE)].join("")}… (cut here)` : piece,
    });
  }
  let [start, size] = [lines.length, 0];
  while (start > 0 && lines.length - start < MOST_LINES && size < MOST_CHARACTERS) size += lines[--start].text.length;
  return { lines: lines.slice(start), count, open };
}

/** Finds `search` as plain text in any case. Splitting by it leaves the matches at the odd places. */
export function finder(search) {
  return search ? new RegExp(`(${search.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")})`, "i") : null;
}

export function matching(lines, level, pattern) {
  const least = LEVELS.indexOf(level);
  return lines.filter((line) => LEVELS.indexOf(line.level) >= least && (!pattern || pattern.test(line.text)));
}
