/** The files whose save was refused only once it had been written. `run` exits 2 for them. */
export class LateConflicts {
  /** By path, how many of those refusals the writer has not been told of. */
  private readonly untold = new Map<string, number>();

  get any(): boolean {
    return this.untold.size > 0;
  }

  add(path: string): void {
    this.untold.set(path, (this.untold.get(path) ?? 0) + 1);
  }

  /** The writer's `close` fails. Says whether that is news to it. */
  told(path: string): boolean {
    const count = this.untold.get(path) ?? 0;
    if (count > 0) this.untold.set(path, count - 1);
    return count > 0;
  }

  /** A later save is a retry only if the writer knew that one was needed. */
  saved(path: string): void {
    if (this.untold.get(path) === 0) this.untold.delete(path);
  }
}
