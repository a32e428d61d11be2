import type { Clock, Timer } from './clock.js';

/** Calls back for whatever is not cancelled in time. One timer serves all, for waits that are many and nearly always cancelled. */
export class Grace<T> {
  private newer = new Set<T>();
  private older = new Set<T>();
  private timer: Timer | undefined;

  /** Each item gets between one and two times `seconds`. */
  constructor(
    private readonly clock: Clock,
    private readonly seconds: number,
    private readonly onLapse: (item: T) => void,
  ) {}

  begin(item: T): void {
    this.older.delete(item);
    this.newer.add(item);
    this.timer ??= this.clock.after(this.seconds, () => this.age());
  }

  cancel(item: T): void {
    if (!this.newer.delete(item)) this.older.delete(item);
  }

  private age(): void {
    const lapsed = this.older;
    [this.older, this.newer] = [this.newer, new Set()];
    this.timer = this.older.size > 0 ? this.clock.after(this.seconds, () => this.age()) : undefined;
    for (const item of lapsed) this.onLapse(item);
  }
}
