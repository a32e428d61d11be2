/** First and last line, counted from 1. */
export type LineRange = readonly [number, number];

export function rangeOf(at: number, length: number): LineRange {
  return [at + 1, at + Math.max(1, length)];
}
