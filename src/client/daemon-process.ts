import { readFileSync } from 'node:fs';

/**
 * A process shows as ended once its first thread has. It `lingers` while others still hold its descriptors:
 * the connection, the lock and the ledger. Read without koffi, which most commands never load.
 */
export function daemonProcess(pid: number): { name: string; life: 'runs' | 'stopped' | 'lingers' | 'ended' } {
  try {
    const status = readFileSync(`/proc/${pid}/status`, 'latin1');
    const name = /^Name:\t(.*)/.exec(status)?.[1] ?? '';
    if (/^State:\s+T/im.test(status)) return { name, life: 'stopped' };
    if (!/^State:\s+Z/m.test(status)) return { name, life: 'runs' };
    return { name, life: /^Threads:\s+1$/m.test(status) ? 'ended' : 'lingers' };
  } catch {
    return { name: '', life: 'ended' };
  }
}

/** Whether it is asleep in its event loop, where a request would wake it. */
export function isIdle(pid: number): boolean {
  try {
    return (
      /ep_poll|epoll_wait/.test(readFileSync(`/proc/${pid}/wchan`, 'latin1')) &&
      daemonProcess(pid).name.startsWith('writefence')
    );
  } catch {
    return false;
  }
}
