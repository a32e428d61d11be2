/** Python empties its buffer between two strings, so its writes are only about this long. */
const [TEXT_BUFFER, SLACK] = [8192, 128];

/** After such a write, more very likely follows. */
export const isFullBuffer = ({ length }: Buffer): boolean => Math.abs(length - TEXT_BUFFER) <= SLACK;

/**
 * Follows a save through the content that it replaces. Where it only repeats that, it can clash with nothing. All other
 * writes must be judged as they come: `json.dump(x, open(f, 'w'))` ignores a failure of its last one.
 */
export class Repeats {
  /** Where the last write ended in the old content, or -1 if that lacks it. */
  private end = 0;

  constructor(private readonly old: Buffer) {}

  /** Whether this write and the one before it are one stretch of the old content. */
  goOnWith(data: Buffer): boolean {
    const { old, end } = this;
    const start = old.indexOf(data, Math.max(0, end));
    this.end = start < 0 ? -1 : start + data.length;
    return start >= 0 && start === end;
  }
}
