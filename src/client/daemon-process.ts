import { readFileSync } from 'node:fs';

/**
 * A process shows as ended once its first thread has. It `lingers` while others still hold its descriptors:
 * the connection, the lock and the ledger. Read without koffi, which most commands never load.
 */
export function daemonProcess(pid: number): { name: string; life: 'runs' | 'lingers' | 'ended' } {
  try {
    const status = readFileSync(`/proc/${pid}/status`, 'latin1');
    const name = /^Name:\t(.*)/.exec(status)?.[1] ?? '';
    if (!/^State:\s+Z/m.test(status)) return { name, life: 'runs' };
    return { name, life: /^Threads:\s+1$/m.test(status) ? 'ended' : 'lingers' };
  } catch {
    return { name: '', life: 'ended' };
  }
}
