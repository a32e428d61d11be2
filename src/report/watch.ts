import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { requireAnswer } from '../client/answering.js';
import { openLedger } from '../client/ledger.js';
import { statusOf, type TreeStatus } from '../client/status.js';
import { mountStateOf, type Tree } from '../client/tree.js';
import { printable } from '../common/text.js';
import { type ExportedRecord, exportedRecord } from '../ledger/export.js';
import { freeChangeTest } from './free-changes.js';
import { LatestChanges } from './latest-changes.js';
import { formatClock, formatDuration } from './page/format.js';
import { RefusalPanel } from './refusal-panel.js';
import { describeStatus, table } from './status-text.js';
import { drawScreen, takeScreen } from './terminal-screen.js';

const REFRESH_MS = 500;
const EVENTS_ON_SCREEN = 100;
const EVENTS_IN_STREAM = 20;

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
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const) process.on(signal, () => process.exit());
  const latest = new LatestChanges(
    onScreen ? EVENTS_ON_SCREEN : EVENTS_IN_STREAM,
    all ? () => false : freeChangeTest(tree),
  );
  const look = (): Snapshot => snapshotOf(tree, latest);
  if (onScreen) return watchOnScreen(new RefusalPanel(tree.root), look);
  for (let shown = ''; ; await sleep(REFRESH_MS)) {
    const snapshot = look();
    const state = JSON.stringify(snapshot);
    if (state !== shown) process.stdout.write(json ? `${state}\n` : `${linesOf(snapshot).join('\n')}\n\n`);
    shown = state;
  }
}

async function watchOnScreen(panel: RefusalPanel, look: () => Snapshot): Promise<never> {
  let shown: Snapshot | undefined;
  const draw = (): void => shown && drawScreen(screenOf(shown, panel, process.stdout.rows || 24));
  const giveBack = takeScreen((key) => {
    panel.press(key);
    draw();
  });
  try {
    for (; ; await sleep(REFRESH_MS)) {
      const snapshot = look();
      // Keys that were typed meanwhile are meant for the screen as it still is. Input is read between two turns.
      await nextTurn();
      await nextTurn();
      panel.show(snapshot.mount === 'mounted' ? snapshot.refusals : []);
      shown = snapshot.mount === 'mounted' ? { ...snapshot, refusals: [] } : snapshot;
      draw();
    }
  } finally {
    giveBack();
  }
}

function snapshotOf({ root, cwd }: Tree, latest: LatestChanges): Snapshot {
  requireAnswer(root);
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

/** The refusals come first, so that a long status cannot push the chosen one off the screen. */
function screenOf(snapshot: Snapshot, panel: RefusalPanel, height: number): string[] {
  const [refusals, footer] = [panel.lines(Math.ceil(height / 3)), panel.footer()];
  const room = Math.max(0, height - refusals.length - footer.length - 1);
  return [...refusals, ...linesOf(snapshot, room, process.stdout.hasColors()), '', ...footer].slice(0, height);
}
