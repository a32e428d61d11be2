import type { ProcessTable } from '../linux/process-table.js';

/** Says whether it could. The process may have ended, or be another user's. */
export function tryStamp(table: ProcessTable, pid: number, stamp: number): boolean {
  try {
    table.setStamp(pid, stamp);
    return true;
  } catch {
    return false;
  }
}

/** Stamps a process and those of its descendants that are not in a session of their own. Returns how many it could. */
export function stampFamily(table: ProcessTable, pid: number, stamp: number): number {
  const old = table.stampOf(pid);
  if (!tryStamp(table, pid, stamp)) return 0;
  const belongs = (other: number): boolean => {
    if (table.stampOf(other) !== old) return false;
    const line = [other, ...table.ancestorsOf(other)];
    return line.includes(pid) && !line.slice(0, line.indexOf(pid)).includes(process.pid);
  };
  let count = 1;
  // A child that was forked during one round is found in the next.
  for (let before = 0; before < count; ) {
    before = count;
    for (const other of table.all()) if (belongs(other) && tryStamp(table, other, stamp)) count++;
  }
  return count;
}
