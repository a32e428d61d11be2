import type { LedgerRecord } from './record.js';

/** A time during which one session was really reading or changing the content of one path. */
export interface Interval {
  job: string;
  path: string;
  mode: 'read' | 'write';
  start: number;
  end: number;
  /** Only for a child session. */
  parent?: string;
}

/** One session's intervals on one path that hang together in time. Each list is ordered and free of overlaps. */
interface Cluster {
  end: number;
  read: Interval[];
  write: Interval[];
}

const MIN_BATCH = 1024;

const byStart = (a: { start: number }, b: { start: number }): number => a.start - b.start;

/**
 * The intervals of records that come ordered by `start`, holding little more than those that are under way.
 * No two of one session on one path overlap.
 */
export function* streamIntervals(recordsByStart: Iterable<LedgerRecord>): Generator<Interval> {
  const clusters = new Map<string, Cluster>();
  const ended: Cluster[] = [];
  let untilSweep = MIN_BATCH;
  for (const record of recordsByStart) {
    const { session: job, start, end, parent } = record;
    const mode = record.op === 'read' ? 'read' : 'write';
    for (const path of pathsTouched(record)) {
      const key = `${job}\0${path}`;
      let cluster = clusters.get(key);
      if (!cluster || cluster.end < start) {
        if (cluster) ended.push(cluster);
        cluster = { end, read: [], write: [] };
        clusters.set(key, cluster);
      }
      cluster.end = Math.max(cluster.end, end);
      const last = cluster[mode].at(-1);
      if (last && start <= last.end) last.end = Math.max(last.end, end);
      else cluster[mode].push({ job, path, mode, start, end, ...(parent !== undefined && { parent }) });
    }
    if (--untilSweep > 0) continue;
    yield* intervalsIn([...ended.splice(0), ...takeEndedBefore(start, clusters)]);
    untilSweep = Math.max(MIN_BATCH, clusters.size);
  }
  yield* intervalsIn([...ended, ...clusters.values()]);
}

/** The paths whose content the record read or changed. */
function pathsTouched({ op, outcome, path, to = path }: LedgerRecord): string[] {
  if (outcome === 'refused') return [];
  switch (op) {
    case 'read':
    case 'write':
    case 'append':
    case 'unlink':
    case 'symlink':
    case 'mknod':
      return [path];
    case 'rename':
    case 'exchange':
      return [path, to];
    case 'link':
      return [to];
    default:
      return [];
  }
}

function* takeEndedBefore(time: number, clusters: Map<string, Cluster>): Generator<Cluster> {
  for (const [key, cluster] of clusters) {
    if (cluster.end >= time) continue;
    clusters.delete(key);
    yield cluster;
  }
}

function intervalsIn(clusters: readonly Cluster[]): Interval[] {
  return clusters.flatMap((cluster) => [...cluster.write, ...readsOutsideWrites(cluster)]).sort(byStart);
}

/** A read gives way to its own session's write. Joining the two would stretch the write over other sessions' turns. */
function readsOutsideWrites({ read: reads, write: writes }: Cluster): Interval[] {
  const parts: Interval[] = [];
  let next = 0;
  for (const read of reads) {
    let { start } = read;
    let cut = false;
    for (let write = writes[next]; write && write.start < read.end; write = writes[++next]) {
      if (write.end <= start) continue;
      if (write.start > start) parts.push({ ...read, start, end: write.start });
      start = write.end;
      cut = true;
      if (write.end > read.end) break;
    }
    if (!cut || start < read.end) parts.push({ ...read, start });
  }
  return parts;
}
