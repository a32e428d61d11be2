import { accessSync, constants, existsSync, readdirSync, readFileSync, statfsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ADAPTERS } from '../agents/known.js';
import type { Adapter } from '../agents/protocol.js';
import { ask } from '../client/control.js';
import type { Tree } from '../client/tree.js';
import { messageOf } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { type StateFolder, stateFolderAt, stateFolderOf } from '../common/state-folder.js';
import { plural, shellWord } from '../common/text.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { checkAppArmor } from './apparmor.js';
import { readIfPresent } from './file-edits.js';
import { type Checks, ok, problem, type Verdict, warning } from './finding.js';

const LOW_SPACE_BYTES = 100 * 1024 * 1024;
const MAX_FOLDERS_COUNTED = 20_000;

export function treeChecks(tree: Tree): Checks {
  const state = (): StateFolder =>
    tree.mount === 'mounted' ? stateFolderAt(ask(tree.root, 'status', {}).stateDir) : stateFolderOf(tree.root);
  return {
    mount: () => checkMount(tree),
    AppArmor: () => (tree.mount === 'mounted' ? ok('has let the tree be mounted') : checkAppArmor(tree.root)),
    config: () => checkConfig(tree),
    'state folder': () => checkStateFolder(tree, state()),
    ledger: () => checkLedger(state()),
    hooks: () => checkHooks(tree),
    inotify: () => checkInotify(tree),
    'git libraries': () => checkGitLibraries(tree),
  };
}

async function checkHooks({ root, mount }: Tree): Promise<Verdict> {
  const silent = (mount === 'mounted' ? ask(root, 'status', {}).sessions : []).filter(({ unhooked }) => unhooked);
  if (silent.length > 0) {
    const whose = silent.map(({ name, unhooked }) => `${unhooked?.agent} in ${name}`).join(', ');
    const reasons = new Set(silent.map(({ unhooked }) => unhooked?.why));
    return warning(`no hook has come from ${whose}, so sub-agents are not told apart`, [...reasons].join(' '));
  }
  const { isInstalled, planHooks } = await import('./agent-hooks.js');
  const scopes = mount === 'dead' ? (['global'] as const) : ([{ root }, 'global'] as const);
  const installed = ADAPTERS.filter((adapter) => isInstalled(adapter, 'global'));
  const lacking = installed.filter((adapter) => scopes.every((scope) => planHooks(adapter, scope, true).apply));
  const titles = (adapters: readonly Adapter[]): string => adapters.map(({ title }) => title).join(', ');
  if (lacking.length > 0)
    return warning(
      `missing or out of date for ${titles(lacking)}`,
      'Run `writefence init`, or `writefence init --global`',
    );
  return ok(installed.length > 0 ? `set up for ${titles(installed)}` : 'no agent that has any is installed');
}

/** They are no git process, so they get no view. */
function checkGitLibraries({ root, mount }: Tree): Verdict {
  const has = (name: string): boolean => mount !== 'dead' && existsSync(join(root, name));
  if (has('.git/reftable')) {
    const gap = 'with reftable the stash is one list, and only `git commit` is checked for what it holds and drops';
    return warning(gap, 'Run `git refs migrate --ref-format=files`');
  }
  const gap = "libgit2, isomorphic-git and jj take no turns, see the whole stash, and read everyone's unfinished lines";
  if (!has('.jj')) return ok(`${gap}. Their commits and branch moves are checked`);
  return warning(
    `${gap}. jj's working-copy commit, and what \`jj git push\` sends of it, may hold those`,
    'Commit with git while several sessions work',
  );
}

function checkMount({ root, mount }: Tree): Verdict {
  if (mount === 'unmounted') return ok(`${root} is not mounted`);
  if (mount === 'dead') {
    return problem(`${root} is mounted, but its daemon is gone`, `Run \`writefence mount ${shellWord(root)}\``);
  }
  const { pid, problems, stateDir } = ask(root, 'status', {});
  if (problems.length > 0) return problem(problems.join('; '), `See ${stateFolderAt(stateDir).log}`);
  return ok(`${root} is served by process ${pid}`);
}

async function checkConfig({ root, mount }: Tree): Promise<Verdict> {
  if (mount === 'dead') return warning('hidden by the dead mount');
  const text = readIfPresent(join(root, CONFIG_FILE), 'utf8');
  if (text === undefined) return ok(`no ${CONFIG_FILE}, so the defaults apply`);
  const { parseConfig } = await import('../policy/config.js');
  try {
    parseConfig(text);
    return ok(`${CONFIG_FILE} is valid`);
  } catch (error) {
    return problem(messageOf(error), `Correct ${join(root, CONFIG_FILE)}`);
  }
}

function checkStateFolder({ root }: Tree, { dir }: StateFolder): Verdict {
  const elsewhere = 'Set XDG_STATE_HOME to a writable folder outside the tree';
  if (isWithin(dir, root)) return problem(`${dir} lies inside the tree`, elsewhere);
  let nearest = dir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const stats = statSync(nearest);
  if (!stats.isDirectory()) return problem(`${nearest} is not a folder`, elsewhere);
  try {
    accessSync(nearest, constants.W_OK | constants.X_OK);
  } catch {
    return problem(`${nearest} is not writable`, elsewhere);
  }
  if (nearest === dir && stats.mode & 0o077) {
    return warning(`others can enter ${dir}, which holds file contents`, `Run \`chmod 700 ${shellWord(dir)}\``);
  }
  const { bavail, bsize } = statfsSync(nearest);
  return bavail * bsize < LOW_SPACE_BYTES
    ? warning(`the disk of ${dir} has under 100 MiB free`, 'Free some space there, or run `writefence gc`')
    : ok(dir);
}

/** Opens it read-only: looking must neither create nor migrate it. */
async function checkLedger({ ledger }: StateFolder): Promise<Verdict> {
  if (!existsSync(ledger)) return ok('none yet');
  const { hasSqlite, sqlite } = await import('../ledger/sqlite.js');
  if (!hasSqlite) return warning('cannot be checked without SQLite');
  const Database = sqlite();
  const { explainLedgerError } = await import('../ledger/database.js');
  let db: InstanceType<typeof Database> | undefined;
  try {
    db = new Database(ledger, { readonly: true });
    const verdict = db.pragma('quick_check(1)', { simple: true });
    if (verdict !== 'ok') throw new Database.SqliteError(String(verdict), 'SQLITE_CORRUPT');
    return ok(`sound, with ${plural(db.prepare('SELECT count(*) FROM records').pluck().get() as number, 'record')}`);
  } catch (error) {
    return problem(explainLedgerError(error, ledger).message);
  } finally {
    db?.close();
  }
}

/** The daemon watches folders to notice changes underneath the mount, and editors draw on the same allowance. */
function checkInotify({ root, mount }: Tree): Verdict {
  const limit = (name: string): number => Number(readFileSync(`/proc/sys/fs/inotify/max_user_${name}`, 'latin1'));
  const [watches, instances] = [limit('watches'), limit('instances')];
  const folders = mount === 'dead' ? 0 : countFolders(root);
  if (instances < 16)
    return warning(`only ${instances} instances`, 'Run `sudo sysctl fs.inotify.max_user_instances=128`');
  return watches < 2 * folders
    ? warning(
        `${watches} watches are few for ${folders} folders or more, so changes underneath the mount may show late`,
        'Run `sudo sysctl fs.inotify.max_user_watches=524288`',
      )
    : ok(`${watches} watches, ${instances} instances`);
}

function countFolders(root: string): number {
  const folders = [root];
  for (const folder of folders) {
    if (folders.length >= MAX_FOLDERS_COUNTED) break;
    try {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isDirectory()) folders.push(join(folder, entry.name));
      }
    } catch {
      // An estimate can do without the folders that it cannot list.
    }
  }
  return folders.length;
}
