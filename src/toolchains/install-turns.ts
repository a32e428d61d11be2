import { baseName, childPath, parentPath } from '../common/paths.js';
import { Wait } from '../common/wait.js';
import type { Waiter } from '../control/protocol.js';
import { GIVE_UP_SECONDS, Lane } from '../git/lane.js';
import { waitsForPerson } from '../git/waiting-for-person.js';
import { Errno } from '../linux/libc.js';
import type { BackingTree } from '../overlay/backing-tree.js';
import { defaultFreedom, isLockFile } from '../policy/names.js';
import { namesOf } from '../policy/programs.js';
import { ofAllTools } from '../policy/tools.js';
import type { SaveContext } from '../saves/context.js';
import type { Actor, CallingProcess } from '../sessions/actor.js';
import type { Registry } from '../sessions/registry.js';

const INSTALLS = ofAllTools('installs');
const MANIFESTS = new Set(INSTALLS.flatMap(({ manifests }) => manifests));
/** Options whose value could pass for a subcommand, and words that come before one. */
const TAKES_VALUE =
  /^(?:-[CFwp]|--(?:prefix|dir|cwd|filter|workspace|directory|project|package|loglevel|registry|cache)|workspace)$/;

interface Context extends Pick<SaveContext, 'clock' | 'settings' | 'recorder' | 'processes'> {
  readonly tree: Pick<BackingTree, 'stat' | 'list'>;
  readonly sessions: Pick<Registry, 'live'>;
}

interface Install {
  /** Set until its turn has come. */
  waiting: Promise<void> | undefined;
  /** The session that it gave up waiting for. */
  gaveUpOn?: string | undefined;
}

/** Whether the command changes the dependencies of the package that has this manifest. npm rewrites its command line as one word. */
export function isInstall(program: string, commandLine: readonly string[], manifest: string): boolean {
  const words = commandLine.filter(Boolean).length === 1 ? (commandLine[0]?.split(' ') ?? []) : commandLine;
  return INSTALLS.some(({ program: name, commands, manifests }) => {
    if (!manifests.includes(manifest) || !namesOf(program, words).some((each) => name.test(each))) return false;
    const args = words.slice(words.findIndex((word) => name.test(baseName(word).replace(/\.[cm]?js$/, ''))) + 1);
    if (args.some((arg) => /^(?:-[ghv]|--(?:global|help|version|dry-run))$/.test(arg))) return false;
    const isCommand = (arg: string, at: number): boolean =>
      !/^[-+]|^workspace$/.test(arg) && !TAKES_VALUE.test(args[at - 1] ?? '');
    // To pnpm, `-w` is the workspace's root, and takes no value.
    return commands.test(args.find(isCommand) ?? '') || (args[0] === '-w' && commands.test(args[1] ?? '-'));
  });
}

/** Has the installs in one package root take turns. Each is met when it opens a manifest, and holds its turn until it ends. */
export class InstallTurns {
  private readonly lanes = new Map<string, Lane>();
  private readonly byPid = new Map<number, Install>();
  /** The name that a process had when it was found to be none. npm changes its own once it knows its command. */
  private readonly others = new WeakMap<CallingProcess, string>();

  constructor(private readonly context: Context) {}

  /** The actor opens the file. Throws `Wait`, or `Refused`. */
  opening(actor: Actor, path: string): void {
    const { process } = actor;
    if (!MANIFESTS.has(baseName(path)) || process.isDaemons || defaultFreedom(path) === 'always') return;
    const known = this.byPid.get(process.pid);
    if (known?.waiting) throw new Wait(known.waiting, true);
    if (known?.gaveUpOn !== undefined) {
      const reason = `an install of ${known.gaveUpOn} has held this package for ${GIVE_UP_SECONDS / 60} minutes`;
      const next = 'run the command again when that has ended, or ask the user to end it';
      this.context.recorder.refuse(actor, 'read', path, { errno: Errno.EBUSY, reason, next, other: known.gaveUpOn });
    }
    if (!known && this.others.get(process) !== process.freshName()) throw new Wait(this.meet(actor, path));
  }

  waiters(): Waiter[] {
    return [...this.lanes].flatMap(([path, lane]) =>
      lane.waiting().map(({ place: { session, since }, holder }) => ({ session, path, holder, since })),
    );
  }

  private async meet({ process, session }: Actor, path: string): Promise<void> {
    const { processes, clock, settings, sessions } = this.context;
    const { pid, name } = process;
    const installs = isInstall(name, await processes.commandLineOf(pid), baseName(path));
    // A package's scripts may install too, within their parent's turn.
    if (!installs || [...processes.ancestorsOf(pid)].some((ancestor) => this.byPid.has(ancestor)))
      return void this.others.set(process, name);
    if (this.byPid.has(pid)) return;

    const key = this.rootManifestOf(path);
    const lane = this.lanes.get(key) ?? new Lane(clock);
    const place = lane.join(session.name, () => waitsForPerson(pid, 'other'));
    const install: Install = { waiting: undefined };
    this.lanes.set(key, lane);
    this.byPid.set(pid, install);
    processes.watchExit(pid, () => {
      this.byPid.delete(pid);
      lane.leave(place);
    });
    // With no named session it waits for nobody, but one that starts meanwhile waits for it.
    if (sessions.live.size === 0) return lane.enter(place);
    install.waiting = lane.awaitTurn(place, settings.limits.gitWaitSeconds).then((gaveUpOn) => {
      Object.assign(install, { waiting: undefined, gaveUpOn });
    });
  }

  /** A workspace's packages have their lock file in common. Before there is one, the outermost manifest stands for it. */
  private rootManifestOf(path: string): string {
    const { tree } = this.context;
    let outermost = path;
    for (let folder = parentPath(path); ; folder = parentPath(folder)) {
      const names = tree.list(folder);
      if (names.includes(baseName(path))) outermost = childPath(folder, baseName(path));
      const isRoot = names.includes('.git') || (names.includes(baseName(path)) && names.some(isLockFile));
      if (isRoot || folder === '') return outermost;
    }
  }
}
