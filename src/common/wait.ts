/**
 * Thrown by a step that cannot go on yet. The request is parked, and runs again from its start when `until` settles.
 * So every check is made afresh in the same turn as the change, and nothing may be changed before the last `Wait`.
 */
export class Wait {
  constructor(
    readonly until: Promise<unknown>,
    /** Where the wait is for another process, a signal may end it. */
    readonly interruptible = false,
  ) {}
}

/** Runs a step as a request is run: again after each `Wait`. */
export async function patiently<T>(step: (attempt: Attempt) => T): Promise<T> {
  const attempt = new Attempt(0);
  try {
    for (;;) {
      try {
        return step(attempt);
      } catch (error) {
        if (!(error instanceof Wait)) throw error;
        await error.until;
      }
    }
  } finally {
    attempt.finish();
  }
}

/** One request, through all the times that it runs. */
export class Attempt {
  private notes: Map<object, unknown> | undefined;
  private cleanups: (() => void)[] | undefined;

  constructor(readonly tid: number) {}

  recall<T>(key: Memo<T>): T | undefined {
    return this.notes?.get(key) as T | undefined;
  }

  remember<T>(key: Memo<T>, value: T): T {
    this.notes ??= new Map();
    this.notes.set(key, value);
    return value;
  }

  /** The result of a slow step, which is taken once per request. Throws `Wait` until it is there. */
  once<T>(key: Memo<{ value: T }>, step: () => Promise<T>): T {
    const known = this.recall(key);
    if (known) return known.value;
    throw new Wait(step().then((value) => this.remember(key, { value })));
  }

  /** Runs when the request is answered, however that happens: before the next request, while its caller wakes up. */
  finally(cleanup: () => void): void {
    this.cleanups ??= [];
    this.cleanups.push(cleanup);
  }

  /** Runs every cleanup, and then throws an `AggregateError` if any failed. */
  finish(): void {
    const { cleanups } = this;
    if (!cleanups) return;
    this.cleanups = undefined;
    const errors: unknown[] = [];
    for (const cleanup of cleanups) {
      try {
        cleanup();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw new AggregateError(errors, errors.join('; '));
  }
}

/** A key under which a request remembers a `T` while it is parked. */
export class Memo<T> {
  declare readonly type?: T;
}

/** Something that requests wait for, again and again. */
export class Signal {
  private waiting: (() => void)[] = [];

  next(): Promise<void> {
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  fire(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }
}
