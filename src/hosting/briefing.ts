import { formatNotice } from '../common/notice-text.js';
import { printable, someOf } from '../common/text.js';
import type { Mode, Notice, SessionInfo } from '../control/protocol.js';

// What hooks tell a model. With these limits, it stays below the 10,000 characters that Claude Code passes on.

const SHOWN = 20;
const NOTICES_SHOWN = 8;
const LINE_LENGTH = 600;

export type Rights = Pick<
  SessionInfo,
  'name' | 'kind' | 'label' | 'parent' | 'write' | 'readOnly' | 'mayClaim' | 'claims'
>;

export function describeNews(notices: readonly Notice[]): string | undefined {
  if (notices.length === 0) return undefined;
  const shorten = (line: string): string => (line.length > LINE_LENGTH ? `${line.slice(0, LINE_LENGTH)}…` : line);
  return [
    'writefence, which guards this shared checkout, reports:',
    ...notices.slice(-NOTICES_SHOWN).flatMap((notice) => formatNotice(notice).split('\n').map(shorten)),
    ...(notices.length > NOTICES_SHOWN ? [`\`writefence why\` lists ${notices.length - NOTICES_SHOWN} more.`] : []),
  ].join('\n');
}

/** What a model should know about the fence before it starts. */
export function briefing(root: string, mode: Mode, self: Rights, others: readonly Rights[]): string {
  return [
    `This checkout (${root}) is shared with other agents and guarded by writefence. Paths below start there.`,
    `You are the ${self.kind === 'guest' ? 'guest' : 'session'} ${self.name}, and ${rightsOf(self)}.`,
    self.parent !== undefined &&
      `You have no more rights than ${self.parent}, which gets your unfinished work when you end. Your staging area is your own and starts empty, so review with \`git diff HEAD\`.`,
    self.mayClaim.length > 0 && `With \`writefence claim <path>\` you may also take ${someOf(self.mayClaim, SHOWN)}.`,
    mode === 'warn' && 'The fence is in warn mode: it records the writes that break these rules, and refuses none.',
    others.length > 0 && 'Also at work:',
    ...others
      .slice(0, SHOWN)
      .map((other) => `- ${other.name}${other.label ? ` (${other.label})` : ''} ${rightsOf(other, 5)}`),
    "`writefence isolate -- <command>` runs tests without the others' unfinished edits, and throws away what it writes.",
    'If a write or a git command fails with EACCES or EBUSY, `writefence why` gives the reason and the next step. ' +
      'Another tool, chmod or sudo will be refused in the same way.',
  ]
    .flatMap((line) => (line ? [printable(line)] : []))
    .join('\n');
}

function rightsOf({ readOnly, write, claims, kind }: Rights, shown = SHOWN): string {
  const claimed =
    claims.length > 0
      ? ` (claimed: ${someOf(
          claims.map(({ path }) => path),
          shown,
        )})`
      : '';
  if (readOnly || write?.length === 0) return `may only read${claimed}`;
  if (write) {
    const allowed = someOf(
      write.filter((pattern) => !pattern.startsWith('!')),
      shown,
    );
    const excluded = someOf(
      write.filter((pattern) => pattern.startsWith('!')).map((pattern) => pattern.slice(1)),
      shown,
    );
    return `may write ${allowed ? `only ${allowed}` : 'anything'}${excluded && ` except ${excluded}`}${claimed}`;
  }
  return `${kind === 'guest' ? 'declared no write set' : 'may write whatever no other session owns'}${claimed}`;
}
