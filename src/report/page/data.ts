// What the command embeds in the page. Texts are already printable.

/** A record. Its texts are positions in `ReportData.texts`, where 0 is the empty one. */
export type PackedRecord = [
  seq: number,
  /** A position in `ReportData.sessions`. */
  session: number,
  op: number,
  path: number,
  to: number,
  outcome: number,
  reason: number,
  process: number,
  /** Seconds after `ReportData.origin`. */
  start: number,
  duration: number,
  waited: number,
  bytes: number,
  /** A diff whose lines start with `@`, `+`, `-`, `\` or a space, or else a sentence on why there is none. */
  change: number,
];

/** One life of a named session. */
export interface Life {
  label?: string | undefined;
  write?: string[] | undefined;
  start: number;
  end?: number | undefined;
}

/** A name under one parent. */
export interface PackedSession {
  name: string;
  /** An earlier position in `ReportData.sessions`. */
  parent?: number | undefined;
  lives: Life[];
}

export interface ReportData {
  root: string;
  origin: number;
  /** Whether older records were left out. */
  truncated: boolean;
  /** The `seq` of each record that does not count toward the contended files. */
  uncontended: number[];
  sessions: PackedSession[];
  texts: string[];
  /** By start. */
  records: PackedRecord[];
}
