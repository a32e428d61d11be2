const MAX_SHARED = 4096;
const shared = new Map<string, readonly string[]>();

export const NOBODY: readonly string[] = [];

/** The list with one more name. A search has the same sessions read a whole tree, so equal lists are one array. */
export function withSession(list: readonly string[], session: string): readonly string[] {
  const key = list.length === 0 ? session : `${list.join('\0')}\0${session}`;
  const known = shared.get(key);
  if (known) return known;
  if (shared.size >= MAX_SHARED) shared.clear();
  const longer = list.concat(session);
  shared.set(key, longer);
  return longer;
}
