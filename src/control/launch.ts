import type { Mode } from './protocol.js';

// What passes between the command that mounts and the daemon that it starts.

export interface MountOptions {
  root: string;
  /** Overrides the config. */
  mode?: Mode | undefined;
  allowOther?: boolean | undefined;
  foreground?: boolean | undefined;
}

export type StartupReport =
  { pid: number; mode: Mode; alreadyMounted: boolean; warnings: string[] } | { error: string; exitCode: number };

export const DAEMON_FLAGS: readonly string[] = [
  // Left to itself, V8 lets the heap grow to several times what is live.
  '--max-semi-space-size=8',
  '--heap-growing-percent=25',
  // Whenever V8 changes its mind on which objects live long, it throws the handlers' compiled code away.
  '--no-allocation-site-pretenuring',
  // So it does when it forgets the layout of a request or a handle, as it would whenever none is alive.
  '--no-memory-reducer',
  '--retain-maps-for-n-gc=1000000',
];

export function daemonEnvironment(): NodeJS.ProcessEnv {
  const { NODE_OPTIONS: _, NODE_EXTRA_CA_CERTS: __, ...inherited } = process.env;
  // Slow calls share this pool, and one session's fsyncs must leave room for the others.
  return { ...inherited, UV_THREADPOOL_SIZE: '32', MALLOC_ARENA_MAX: '2' };
}
