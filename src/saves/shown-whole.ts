import type { Fact } from '../knowledge/facts.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';

/** Tools cut long lines short. */
const COMPARED_LENGTH = 200;

/**
 * Finds which of the files that the session has read its model has really been given: those whose every line is in a
 * tool's output. `wc` and `grep -q` open a file too. While it `awaitsMore` results, the others may yet be shown.
 */
export function findStudied(context: SaveContext, session: Session, output: string, awaitsMore: boolean): Fact[] {
  const { files, tree } = context;
  const facts: Fact[] = [];
  for (const path of session.rereads) {
    const { current } = files.find(path);
    const size = current.content?.size ?? Number.POSITIVE_INFINITY;
    const isRead = files.viewOf(files.find(path), session).shown.at(-1) === current.tick;
    const text = isRead && size <= output.length * 4 + 1024 ? tree.read(path, size)?.toString() : undefined;
    const isShown = text !== undefined && holdsLines(output, text);
    if (isShown) facts.push({ is: 'studied', path, session: session.name, tick: current.tick });
    if (isShown || !awaitsMore) session.rereads.delete(path);
  }
  return facts;
}

/** They may have numbers before them. */
function holdsLines(output: string, text: string): boolean {
  let at = 0;
  return text.split('\n').every((line) => {
    const start = line.trim().slice(0, COMPARED_LENGTH);
    const found = output.indexOf(start, at);
    at = found + start.length;
    return found >= 0;
  });
}
