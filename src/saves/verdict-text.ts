import { describeLines } from '../common/notice-text.js';
import { shellWord } from '../common/text.js';
import type { Cause, Merged, Refused, Share } from '../judging/verdict.js';
import type { Refusal } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import type { AddressedNotice } from '../sessions/notices.js';
import type { LineRange } from '../text/line-range.js';

// How verdicts are put to people and models.

const MAX_NAMED = 5;
const MAY_BE_MEANT: readonly Cause[] = ['doubt', 'revert', 'repeat'];

const WHAT_IS_WRONG: Record<Exclude<Cause, 'torn'>, (changes: string, detail: string | undefined) => string> = {
  clash: (changes, detail) => `${changes} after the version that this save was made from, and ${detail}`,
  doubt: (changes) => `${changes}, and this save lacks that. It cannot be told whether that is meant`,
  revert: (changes) => `${changes} and has not committed that, and this save takes it back and adds nothing new`,
  unread: (changes) => `${changes} and has not committed that, and you have not read it`,
  repeat: (changes) => `${changes}, and this save, which was refused before, still lacks that`,
};

function listOf(parts: readonly string[]): string {
  const named = parts.length > MAX_NAMED ? [...parts.slice(0, MAX_NAMED), 'others did more'] : parts;
  return named.join('; ');
}

export function overwriteHint(path: string): string {
  return `writefence overwrite ${shellWord(path)}`;
}

export function describeRefusal({ cause, detail, others }: Refused, path: string): Refusal {
  const change = ({ author, lines }: Share): string =>
    `${author} changed ${lines.length > 0 ? describeLines(lines) : 'it'}`;
  const other = others[0]?.author;
  const reason =
    cause === 'torn'
      ? `the file was open to read while ${other} was saving it, and this save may be made from half of that one`
      : WHAT_IS_WRONG[cause](listOf(others.map(change)) || 'it changed', detail);
  const lines = others.flatMap((share) => share.lines).sort((a, b) => a[0] - b[0]);
  const overwrite = `run \`${overwriteHint(path)}\` and save again`;
  // These may be made from the file as it is, and then redoing the change would give the same bytes.
  const step = MAY_BE_MEANT.includes(cause)
    ? `read the file again. If you do mean to change or drop those lines, ${overwrite}: merely sending it again does not help. Otherwise redo your change and keep them`
    : `read the file again and redo your change on what it holds. If you mean to replace that work, ${overwrite}`;
  return {
    errno: Errno.EBUSY,
    reason,
    next: `${step}. \`writefence history\` lists the refused content`,
    other,
    lines: lines.length > 0 ? lines : undefined,
  };
}

/** The reason for the ledger, and a notice for the saver and for each author. */
export function describeMerge(
  { ownLines, others }: Merged,
  saver: string,
  path: string,
): { reason: string; notices: AddressedNotice[] } {
  const describe = (lines: readonly LineRange[]): string =>
    lines.length > 0 ? describeLines(lines) : 'the last newline';
  const theirs = listOf(others.map(({ author, lines }) => `that of ${author} (${describe(lines)})`)) || 'the newer one';
  const reason = `${saver} saved from an older version; its change (${describe(ownLines)}) and ${theirs} are ${others.length > 1 ? 'all' : 'both'} kept`;
  const common = { kind: 'merged', path, reason, next: 'read the file again before your next edit' } as const;
  const lines = others.flatMap((share) => share.lines).sort((a, b) => a[0] - b[0]);
  const notices = [
    { ...common, session: saver, other: others[0]?.author, lines },
    ...others.map(({ author }) => ({ ...common, session: author, other: saver, lines: ownLines })),
  ];
  return { reason, notices };
}
