// Apart from `merge.ts`, so that the serving thread does not load the diff library.

/** First and last line, counted from 1. */
export type LineRange = [number, number];

export type Conflict = { kind: 'conflict'; reason: string; lines: LineRange[] };

export type Merge =
  /** The ranges are those of the merged content. */
  | { kind: 'merged'; content: Buffer; ourLines: LineRange[]; theirLines: LineRange[] }
  /** The ranges are those of their content. */
  | Conflict;

export function conflict(reason: string, lines: LineRange[] = []): Conflict {
  return { kind: 'conflict', reason, lines };
}
