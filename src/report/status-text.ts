import { notMounted } from '../client/mounts.js';
import type { TreeStatus } from '../client/status.js';
import { printable } from '../common/text.js';
import type { SessionInfo, Status } from '../control/protocol.js';
import { formatDuration } from './page/format.js';
import { type Nested, nested } from './page/nesting.js';
import { REFUSAL_COLUMNS, refusalCells } from './refusals-text.js';

const LINES_PER_CELL = 5;
const INDENT = '  ';
const HOW_TO_ANSWER = 'Grant or dismiss them in `writefence watch`, or run `writefence grant <session> <path>`.';
const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60]/g;

export function describeStatus(status: TreeStatus): string[] {
  if (status.mount === 'mounted') return describeMounted(status, Date.now() / 1000);
  return status.mount === 'dead'
    ? [`${status.root} is mounted, but its daemon is gone. Run \`writefence mount\` to recover.`]
    : [`${notMounted(status.root)}.`];
}

function describeMounted(status: Status, now: number): string[] {
  const mode = status.mode === 'warn' ? 'in warn mode: nothing is refused' : 'and enforced';
  const sessions = underParents(status.sessions).map(({ item: session, depth }) => [
    [session.name + (session.name === status.self.name ? ' (you)' : ''), ...remarksOn(session, depth)].map(
      (line) => INDENT.repeat(depth) + line,
    ),
    [String(session.pid)],
    [formatDuration(now - session.start)],
    rightsOf(session),
    session.unfinishedCount > 0 ? firstOf(session.unfinished, session.unfinishedCount) : ['-'],
  ]);
  const ended = status.ended.map(({ name, unfinished, unfinishedCount }) => [
    [name],
    firstOf(unfinished, unfinishedCount),
  ]);
  const waiters = status.waiters.map(({ session, path, holder, since }) =>
    [session, path, holder, formatDuration(now - since)].map((text) => [text]),
  );
  const refusals = status.refusals.map((refusal) => refusalCells(refusal, now));
  const unhooked = status.sessions.flatMap(({ name, unhooked }) =>
    unhooked ? [`${name}: ${unhooked.agent} has sent no hook. ${unhooked.why}`] : [],
  );
  return [
    `${status.root} is mounted ${mode} (daemon ${status.pid}).`,
    ...status.problems.map((problem) => `Problem: ${problem}`),
    '',
    ...(sessions.length > 0
      ? table(['SESSION', 'PID', 'AGE', 'WRITE SET', 'UNFINISHED'], sessions)
      : ["No sessions. Start one with `writefence run --name api --write 'src/api/**' -- <command>`."]),
    ...(unhooked.length > 0 ? ['', ...unhooked] : []),
    ...(ended.length > 0 ? ['', ...table(['ENDED', 'UNFINISHED'], ended)] : []),
    ...(waiters.length > 0 ? ['', ...table(['WAITING', 'FOR', 'HELD BY', 'SINCE'], waiters)] : []),
    ...(refusals.length > 0 ? ['', ...table(REFUSAL_COLUMNS, refusals), HOW_TO_ANSWER] : []),
  ];
}

function underParents(sessions: readonly SessionInfo[]): Nested<SessionInfo>[] {
  const byName = new Map(sessions.map((session) => [session.name, session]));
  return nested(sessions, ({ parent, start }) => {
    const namesake = parent === undefined ? undefined : byName.get(parent);
    // One that began after the child has only taken the name of its parent.
    return namesake && namesake.start < start ? namesake : undefined;
  });
}

/** A child that has outlived its parent stands under nobody, so it names it. */
function remarksOn({ label, role, parent }: SessionInfo, depth: number): string[] {
  const remarks = [label, role && `role ${role}`, depth === 0 && parent && `inside ${parent}`];
  return remarks.flatMap((text) => (text ? [INDENT + text] : []));
}

function rightsOf(session: SessionInfo): string[] {
  const undeclared = session.kind === 'guest' ? '(guest)' : '(whatever is not owned)';
  const claims = session.claims.map(({ path, note }) => `claimed ${path}${note ? `: ${note}` : ''}`);
  return [
    ...(session.readOnly ? ['(read-only)'] : firstOf(session.write ?? [undeclared])),
    ...firstOf(claims),
    ...firstOf(session.mayClaim.map((pattern) => `may claim ${pattern}`)),
  ];
}

function firstOf(items: readonly string[], total = items.length): string[] {
  const shown = items.slice(0, total > LINES_PER_CELL ? LINES_PER_CELL - 1 : total);
  return total > shown.length ? [...shown, `and ${total - shown.length} more`] : shown;
}

/** Aligned columns, where a cell is a list of lines. Loading a table library would add a third to `status`. */
export function table(head: string[], rows: string[][][]): string[] {
  const lines = [head, ...rows.flatMap(linesOf)];
  const widths = head.map((_, column) => Math.max(...lines.map((line) => widthOf(line[column] ?? ''))));
  const pad = (text: string, column: number): string => text + ' '.repeat((widths[column] ?? 0) - widthOf(text));
  return lines.map((line) => line.map(pad).join('  ').trimEnd());
}

function linesOf(row: string[][]): string[][] {
  const length = Math.max(...row.map((cell) => cell.length));
  return Array.from({ length }, (_, line) => row.map((cell) => printable(cell[line] ?? '')));
}

/** An emoji is two columns wide, and two UTF-16 units long already. */
function widthOf(text: string): number {
  return text.replace(WIDE, '  ').length;
}
