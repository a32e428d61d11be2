import { spawn } from 'node:child_process';

// The daemon's own git commands, as they run on the helper thread: starting a process would stall the serving one.

/** The backing tree's root, as those commands see it. Reaching it by its path would lead through the mount. */
export const BACKING_ROOT = '/proc/self/fd/3';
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

export interface GitResult {
  readonly ok: boolean;
  readonly output: Uint8Array;
  readonly errors: string;
}

const inherited = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !name.startsWith('GIT_') || /^GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$/.test(name),
  ),
);

export function runGit({ args, env, input, rootFd, user, throughMount }: GitJob): Promise<GitResult> {
  return new Promise((resolve) => {
    const child = spawn('git', ['-c', 'core.fsmonitor=', '-c', 'core.hooksPath=/dev/null', ...args], {
      cwd: '/',
      env: { ...inherited, GIT_LITERAL_PATHSPECS: '1', GIT_NO_LAZY_FETCH: '1', ...env },
      stdio: ['pipe', 'pipe', 'pipe', rootFd],
      detached: true,
      ...user,
    });
    // What it has started goes with it, and may hold its pipes open.
    const giveUp = (): void => {
      try {
        if (child.pid) process.kill(-child.pid, 'SIGTERM');
      } catch {
        // They have all ended.
      }
      for (const stream of child.stdio) stream?.destroy();
    };
    const timer = setTimeout(giveUp, throughMount ? THROUGH_MOUNT_TIMEOUT_MS : TIMEOUT_MS);
    const [output, errors]: [Buffer[], Buffer[]] = [[], []];
    child.stdout?.on('data', (chunk) => output.push(chunk));
    child.stderr?.on('data', (chunk) => errors.push(chunk));
    child.stdin?.on('error', () => {}).end(input);
    child.on('error', (error) => resolve({ ok: false, output: Buffer.alloc(0), errors: error.message }));
    child.on('close', (code) => {
      clearTimeout(timer);
      resolve({ ok: code === 0, output: Buffer.concat(output), errors: Buffer.concat(errors).toString().trim() });
    });
  });
}
