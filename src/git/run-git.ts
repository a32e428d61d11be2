import { type Outcome, runProgram } from '../linux/spawn.js';

const TIMEOUT_MS = 120_000;
/** A filter may hang on anything, and the refresh that runs it only saves later commands some work. */
const THROUGH_MOUNT_TIMEOUT_MS = 8000;

export interface GitJob {
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly input?: Uint8Array | undefined;
  readonly rootFd: number;
  readonly throughMount?: boolean | undefined;
  /** Whose repository it is, where a daemon that runs as root serves other users. */
  readonly user?: { uid: number; gid: number } | undefined;
}

const inherited = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !name.startsWith('GIT_') || /^GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$/.test(name),
  ),
);

export function runGit({ args, env, input, rootFd, user, throughMount }: GitJob): Promise<Outcome> {
  const git = ['git', '-c', 'core.fsmonitor=', '-c', 'core.hooksPath=/dev/null', ...args] as const;
  return runProgram({
    argv: user ? ['setpriv', `--reuid=${user.uid}`, `--regid=${user.gid}`, '--clear-groups', ...git] : git,
    env: { ...inherited, GIT_LITERAL_PATHSPECS: '1', GIT_NO_LAZY_FETCH: '1', ...env },
    input,
    extraFd: rootFd,
    timeoutMs: throughMount ? THROUGH_MOUNT_TIMEOUT_MS : TIMEOUT_MS,
  });
}
