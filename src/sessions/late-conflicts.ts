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

  /** The writer's `close` has failed. */
  told(path: string): void {
    const count = this.untold.get(path);
    if (count) this.untold.set(path, count - 1);
  }

  /** A later save is a retry only if the writer knew that one was needed. */
  saved(path: string): void {
    if (this.untold.get(path) === 0) this.untold.delete(path);
  }
}
