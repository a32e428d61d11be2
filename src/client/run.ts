import { Exit, messageOf } from '../common/errors.js';
import { formatNotice } from '../common/notice-text.js';
import type { Notice, SessionSpec } from '../control/protocol.js';
import { endLike, runCommand, type Tell } from './command.js';
import { ask } from './control.js';
import { ensureMounted } from './lifecycle.js';
import { enterSession } from './session.js';
import { standsUnderneath, type Tree } from './tree.js';

const NOTICES_SHOWN = 5;

/** Runs a command as a named session, then ends this process the way the command ended. */
export async function runInSession(
  tree: Tree,
  spec: SessionSpec,
  argv: [string, ...string[]],
  tell: Tell,
): Promise<void> {
  for (const warning of (await ensureMounted(tree))?.warnings ?? []) tell(warning);
  const name = enterSession(tree.root, spec);
  const launched = (pid: number): unknown => whileMounted(() => ask(tree.root, 'launched', { pid }), tell);
  const ending = await runCommand(tree, argv, tell, launched);

  const summary = whileMounted(() => ask(tree.root, 'finish', {}), tell);
  if (summary) summarize(name, summary.notices, tell);
  if (summary && process.stderr.isTTY && isShellUnderneath(tree))
    tell('this shell stands underneath the mount, and writes unguarded. Run `cd .`');
  endLike('code' in ending && ending.code === 0 && summary?.lateConflict ? { code: Exit.conflict } : ending);
}

/** Only the terminal that mounted has been told. */
function isShellUnderneath({ root, mount }: Tree): boolean {
  return mount === 'mounted' && standsUnderneath(process.ppid, root);
}

/** Losing the mount must not cost the command its exit status. */
function whileMounted<Reply>(request: () => Reply, tell: Tell): Reply | undefined {
  try {
    return request();
  } catch (error) {
    tell(messageOf(error));
    return undefined;
  }
}

function summarize(name: string, notices: readonly Notice[], tell: Tell): void {
  const notable = notices.filter((notice) => notice.kind !== 'notice');
  for (const notice of notable.slice(-NOTICES_SHOWN)) tell(formatNotice(notice));
  if (notable.length > NOTICES_SHOWN) {
    tell(`${name} has ${notable.length - NOTICES_SHOWN} earlier notices: see \`writefence why\``);
  }
}
