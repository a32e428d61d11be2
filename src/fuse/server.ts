import { constants } from 'node:os';
import { elapsedMs } from '../common/clock.js';
import { tryRead, tryWrite } from '../linux/files.js';
import { Errno, lastErrno, whenReadable } from '../linux/libc.js';
import { processStatus } from '../linux/processes.js';
import { Dispatcher } from './dispatcher.js';
import type { Features } from './handshake.js';
import type { Filesystem } from './operations.js';

/** A caller's next request usually follows within this time, and waking from sleep would cost more than the wait. */
const SPIN_MS = 0.05;
/** Timers and finished background work get their turn at least this often. */
const BURST_MS = 1;

const { SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGIO, SIGPROF, SIGVTALRM, SIGSTOP, SIGTSTP } = constants.signals;
/** A process that is only suspended goes on later, and would take a failed `open` for an empty file. */
const ROUTINE_SIGNALS = [SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGIO, SIGPROF, SIGVTALRM, SIGSTOP, SIGTSTP].reduce(
  (mask, signal) => mask | (1n << BigInt(signal - 1)),
  0n,
);

function wantsToStop(tid: number): boolean {
  const field = processStatus(tid);
  if (!field) return true;
  const mask = (name: string): bigint => BigInt(`0x0${field(name)}`);
  return ((mask('SigPnd') | mask('ShdPnd')) & ~mask('SigBlk') & ~ROUTINE_SIGNALS) !== 0n;
}

export interface ServerEvents {
  /** The kernel has ended the connection. */
  disconnected(): void;
  logFailure(what: string, error: unknown): void;
}

/** Serves the connection from this thread's event loop, which therefore owns all live state and needs no locks. */
export function serve(device: number, filesystem: Filesystem, features: Features, events: ServerEvents): void {
  const dispatcher = new Dispatcher(filesystem, features, {
    // It fails only for a request that the kernel has given up.
    send: (length) => tryWrite(device, reply.bytes, length),
    wantsToStop,
    logFailure: events.logFailure,
  });
  const { request, reply } = dispatcher;

  const watch = whenReadable(device, () => {
    const started = elapsedMs();
    for (let lastBusy = started, time = started; time - lastBusy < SPIN_MS && time - started < BURST_MS; ) {
      request.length = tryRead(device, request.bytes, request.bytes.length);
      if (request.length > 0) {
        if (dispatcher.dispatch()) return;
        lastBusy = time = elapsedMs();
      } else if (lastErrno() === Errno.ENODEV) {
        watch.close();
        return events.disconnected();
      } else time = elapsedMs();
    }
  });
}
