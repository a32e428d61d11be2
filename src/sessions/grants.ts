import { usageError } from '../common/errors.js';
import { PatternSet } from '../policy/patterns.js';
import type { Session } from './session.js';

/** The note of a claim that stands for a grant. */
export const GRANTED = 'granted';

/** A write set as it was declared, and what has been granted and revoked since. */
export interface Amendments {
  readonly declared: readonly string[];
  readonly wasReadOnly: boolean;
  readonly changes: readonly { readonly grants: boolean; readonly pattern: string }[];
}

export function amendmentsOf({ amendments, write, readOnly }: Session): Amendments {
  return amendments ?? { declared: write?.patterns ?? [], wasReadOnly: readOnly, changes: [] };
}

export function amend(session: Session, amendments: Amendments): void {
  const readOnly = amendments.wasReadOnly && !amendments.changes.some(({ grants }) => grants);
  Object.assign(session, { write: amendedSet(amendments), readOnly, amendments });
}

export function grantTo(session: Session, patterns: readonly string[]): void {
  // A write set would narrow a session that has none.
  if (session.write) amend(session, withGrants(amendmentsOf(session), patterns, session.name));
  else grantAsClaims(session, patterns);
}

export function grantAsClaims(session: Session, patterns: readonly string[]): void {
  session.addClaims(patterns, GRANTED);
}

export function amendedSet({ declared, changes }: Amendments): PatternSet {
  return changes.reduce(
    (set, { grants, pattern }) => (grants ? widened(set, pattern) : without(set, [pattern])),
    new PatternSet(declared),
  );
}

/** Throws a usage error for a pattern that would grant nothing. */
export function withGrants(before: Amendments, patterns: readonly string[], name: string): Amendments {
  const after = { ...before, changes: [...before.changes, ...patterns.map((pattern) => ({ grants: true, pattern }))] };
  const set = amendedSet(after);
  const excluded = patterns.find((pattern) => set.excludes(pattern));
  if (excluded)
    throw usageError(`the write set of ${name} excludes a folder above ${excluded}. Grant that folder first`);
  return after;
}

export const isGranted = ({ changes }: Amendments, pattern: string): boolean =>
  changes.some((change) => change.grants && change.pattern === pattern);

/** A pattern that was granted is as if it never had been. Any other is taken out of the set. */
export function withRevoked(before: Amendments, patterns: readonly string[]): Amendments {
  const kept = before.changes.filter(({ grants, pattern }) => !grants || !patterns.includes(pattern));
  const taken = patterns.filter((pattern) => !isGranted(before, pattern));
  return { ...before, changes: [...kept, ...taken.map((pattern) => ({ grants: false, pattern }))] };
}

function widened(set: PatternSet, pattern: string): PatternSet {
  const kept = set.patterns.filter((old) => old.replace(/^!/, '') !== pattern);
  return new PatternSet([...(set.onlyExcludes ? ['.'] : []), ...kept, pattern]);
}

/** The folders before a pattern's first wildcard. */
export function fixedPart(pattern: string): string {
  return pattern.replace(/(?:^|\/)[^/]*[*?{].*$|^\.$/s, '');
}

/** Drops the patterns, and excludes what the others would still cover. */
export function without(set: PatternSet, patterns: readonly string[]): PatternSet {
  const kept = set.patterns.filter((pattern) => !patterns.includes(pattern));
  if (!set.onlyExcludes && kept.every((pattern) => pattern.startsWith('!'))) return new PatternSet([]);
  const rest = new PatternSet(kept);
  const stillCovered = patterns.filter((pattern) => rest.reachesInto(fixedPart(pattern)));
  return new PatternSet([...kept, ...stillCovered.map((pattern) => `!${pattern}`)]);
}
