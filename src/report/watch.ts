import { setTimeout as sleep } from 'node:timers/promises';
import { openLedger } from '../client/ledger.js';
import { statusOf, type TreeStatus } from '../client/status.js';
import { mountStateOf, type Tree } from '../client/tree.js';
import { printable } from '../common/text.js';
import { type ExportedRecord, exportedRecord } from '../ledger/export.js';
import { freeChangeTest } from './free-changes.js';
import { LatestChanges } from './latest-changes.js';
import { formatClock, formatDuration } from './page/format.js';
import { describeStatus, table } from './status-text.js';

const REFRESH_MS = 500;
const EVENTS_ON_SCREEN = 100;
const EVENTS_IN_STREAM = 20;

/** The alternate screen, with the cursor hidden and long lines cut. */
const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE_SCREEN = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const COLOURS = { ok: 0, refused: 31, warned: 33, merged: 35 } as const;

export interface WatchOptions {
  json?: boolean;
  /** With the changes to dependencies, caches and build output. */
  all?: boolean;
}

type Snapshot = TreeStatus & { events: ExportedRecord[] };

/** Shows the tree's status and latest changes until interrupted. It outlasts an unmount and the next mount. */
export async function watchTree(tree: Tree, { json, all }: WatchOptions): Promise<never> {
  // Standing in the mount would keep it busy.
  process.chdir('/');
  const onScreen = process.stdout.isTTY && !json;
  if (onScreen) takeScreen();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => process.exit());
  const latest = new LatestChanges(
    onScreen ? EVENTS_ON_SCREEN : EVENTS_IN_STREAM,
    all ? () => false : freeChangeTest(tree),
  );
  for (let shown = ''; ; await sleep(REFRESH_MS)) {
    const snapshot = snapshotOf(tree, latest);
    const state = JSON.stringify(snapshot);
    if (onScreen) process.stdout.write(screenOf(snapshot, process.stdout.rows || 24));
    else if (state !== shown) process.stdout.write(json ? `${state}\n` : `${linesOf(snapshot).join('\n')}\n\n`);
    shown = state;
  }
}

function takeScreen(): void {
  process.stdout.write(ENTER_SCREEN);
  process.on('exit', () => process.stdout.write(LEAVE_SCREEN));
  if (!process.stdin.isTTY) return;
  process.stdin.setRawMode(true).on('data', (keys) => {
    if (keys.includes('q') || keys.includes('\x03')) process.exit();
  });
}

function snapshotOf({ root, cwd }: Tree, latest: LatestChanges): Snapshot {
  const tree = { root, cwd, mount: mountStateOf(root) };
  try {
    return { ...statusOf(tree), events: tree.mount === 'mounted' ? latestEvents(tree, latest) : [] };
  } catch (error) {
    const mount = mountStateOf(root);
    if (mount === 'mounted') throw error;
    return { mount, root, events: [] };
  }
}

function latestEvents(tree: Tree, latest: LatestChanges): ExportedRecord[] {
  const ledger = openLedger(tree);
  try {
    return latest.in(ledger).map(exportedRecord);
  } finally {
    ledger.close();
  }
}

/** The status, then as many of the latest events as fit. */
function linesOf(snapshot: Snapshot, height = Infinity, colour = false): string[] {
  const status = describeStatus(snapshot).map(printable);
  const room = height - status.length - 2;
  const events = room > 0 ? snapshot.events.slice(-room) : [];
  if (events.length === 0) return status.slice(0, height);
  const [head = '', ...rows] = table(['TIME', 'SESSION', 'OP', 'OUTCOME', 'PATH'], events.map(cellsOf));
  const paint = (row: string, index: number): string => `\x1b[${COLOURS[events[index]?.outcome ?? 'ok']}m${row}\x1b[0m`;
  return [...status, '', head, ...(colour ? rows.map(paint) : rows)];
}

function cellsOf({ start, session, op, outcome, path, to, reason, waited, commit }: ExportedRecord): string[][] {
  const subject = commit?.slice(0, 12) ?? (to === undefined ? path : `${path} -> ${to}`);
  const remarks = (waited ? ` (waited ${formatDuration(waited)})` : '') + (reason ? `: ${reason}` : '');
  return [[formatClock(start)], [session], [op], [outcome], [subject + remarks]];
}

function screenOf(snapshot: Snapshot, height: number): string {
  const lines = [...linesOf(snapshot, height - 2, process.stdout.hasColors()), '', 'Press q to quit.'];
  return `\x1b[H${lines.map((line) => `\x1b[2K${line}`).join('\n')}\x1b[J`;
}
