import { closeSync, openSync, readSync } from 'node:fs';
import { conflict, type LineRange } from '../text/merge-result.js';
import { type Candidate, type Judgement, judgeSave, missesChange, replacedLines, type Submission } from './judge.js';

// The comparisons of contents, as they run on the helper thread.

/** The first `size` bytes of a kept blob or of an open descriptor. */
export interface Source {
  readonly file: string | number;
  readonly size: number;
}

export interface JudgeJob {
  /** Each one's `size` is how far the session may have read, and `seen` how far it surely did. */
  readonly candidates: readonly (Source & Omit<Candidate, 'content'>)[];
  readonly current: Source;
  readonly content: Source;
  readonly extent: Submission['extent'];
  /** Too large to merge: it is only asked whether the save was made from the one candidate. */
  readonly large?: boolean;
}

export interface ReplacedJob {
  readonly changes: readonly (readonly [Source | undefined, Source | undefined])[];
  readonly before: Source;
  readonly after: Uint8Array;
}

export interface Comparer {
  judge(job: JudgeJob): Promise<Judgement>;
  replaced(job: ReplacedJob): Promise<LineRange[]>;
}

/** `undefined` if it was not kept. */
function load(source: Source | undefined): Buffer | undefined {
  const content = Buffer.allocUnsafe(source?.size ?? 0);
  if (!source || source.size === 0) return content;
  let fd: number | undefined;
  try {
    fd = typeof source.file === 'number' ? source.file : openSync(source.file, 'r');
    return readSync(fd, content, 0, content.length, 0) === content.length ? content : undefined;
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined && fd !== source.file) closeSync(fd);
  }
}

export function judge(job: JudgeJob): Judgement {
  const [current, content] = [load(job.current), load(job.content)];
  const candidates = job.candidates.flatMap((candidate) => {
    const kept = load(candidate);
    return kept ? [{ ...candidate, content: kept }] : [];
  });
  if (job.large) {
    const older = candidates[0]?.content;
    const isStale = older && current && content && missesChange(older, current, content, job.extent === 'whole');
    return isStale ? conflict('it is too large to merge') : { kind: 'fresh' };
  }
  if (!current || !content || candidates.length === 0) return conflict('the version it was made from was not kept');
  return judgeSave({ candidates, current, content, extent: job.extent });
}

export function replaced(job: ReplacedJob): LineRange[] {
  const before = load(job.before);
  if (!before) return [];
  const changes = job.changes.map(([from, to]): [Buffer, Buffer] => [
    load(from) ?? Buffer.alloc(0),
    load(to) ?? before,
  ]);
  return replacedLines(changes, before, Buffer.from(job.after));
}
