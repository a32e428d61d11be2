import { baseName } from '../common/paths.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { ANY_MAKER, companionOf, isToolsOwn, leadsToToolsOwn, scratchOrigins } from './names.js';
import { denyWrite, holds, mayWriteAtAll, type Subject, type World, worksFor } from './write-rights.js';

/** What is known of an entry outside the subject's rights. These are asked only if need be, and may throw `Wait`. */
export interface Outsider {
  readonly path: string;
  readonly isFolder: boolean;
  /** Whether nothing is there yet. */
  readonly isNew: boolean;
  isIgnored(): boolean;
  isTracked(): boolean;
  /** Whether a named session has made it, or a compiler. */
  canBeMadeAgain(): boolean;
}

/** Whether a compiler or a linker has written the file, going by as many of its first bytes as are asked for. */
export function isCompiled(start: (bytes: number) => Buffer | undefined): boolean {
  const text = start(8)?.toString('latin1') ?? '';
  return text.startsWith('\x7fELF') || text === '!<arch>\n';
}

function othersThan(subject: Subject, { owners }: World): Subject[] {
  return [...owners].filter((owner) => !subject.lineage.includes(owner) && !worksFor(owner, subject));
}

function isLeftTo(subject: Subject, path: string, { settings }: World): boolean {
  const isExcluded = subject.lineage.some(({ write }) => write?.excludes(path));
  return mayWriteAtAll(subject, settings) && path !== CONFIG_FILE && !isExcluded;
}

/** Whether the subject may write at all, and no write set speaks against this path. */
export function isNobodys(subject: Subject, path: string, world: World): boolean {
  return isLeftTo(subject, path, world) && !othersThan(subject, world).some((owner) => holds(owner, path));
}

/** Whether it is one of the files that tools make beside the work, which any session that may write may change. */
export function isByproduct(subject: Subject, entry: Outsider, world: World): boolean {
  const { path, isFolder, isNew } = entry;
  // A tool makes its own files in any package that it builds, whoever works there.
  const isNamed = ({ write, claimed }: Subject): boolean => write?.namesLiterally(path) || claimed.namesLiterally(path);
  if (!isLeftTo(subject, path, world) || othersThan(subject, world).some(isNamed)) return false;

  const main = companionOf(path);
  if (main !== undefined && !denyWrite(subject, main, world)) return !entry.isTracked();
  if (baseName(path).startsWith('.env')) return false;
  const origins = [path, ...(main === undefined ? [] : [main]), ...(scratchOrigins(path, ANY_MAKER) ?? [])];
  if (origins.some(isToolsOwn)) return !entry.isTracked();
  if (isFolder && isNew && leadsToToolsOwn(path)) return true;

  if (!isNobodys(subject, path, world)) return false;
  return entry.isIgnored() && !entry.isTracked() && (isNew || isFolder || entry.canBeMadeAgain());
}
