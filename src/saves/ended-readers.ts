import type { FileStates } from './file-states.js';

/** A name that has ended may be resumed, so what this many of the latest had read is remembered. */
const REMEMBERED_NAMES = 1000;
/** Forgetting takes a pass over all files, so it is done for this many at once. */
const SESSIONS_PER_SWEEP = 256;

/** Keeps what ended sessions had read from filling a daemon that runs for weeks. */
export class EndedReaders {
  /** Oldest first. */
  private readonly remembered = new Set<string>();
  private readonly toForget = new Set<string>();

  constructor(
    private readonly files: FileStates,
    private readonly isLive: (name: string) => boolean,
  ) {}

  ended({ name, traits }: { name: string; traits: { isRegistered: boolean } }): void {
    if (traits.isRegistered) this.remember(name);
    else this.toForget.add(name);
    if (this.toForget.size >= SESSIONS_PER_SWEEP) this.sweep();
  }

  private remember(name: string): void {
    const { remembered, toForget } = this;
    toForget.delete(name);
    remembered.delete(name);
    remembered.add(name);
    const [oldest] = remembered;
    if (oldest === undefined || remembered.size <= REMEMBERED_NAMES) return;
    remembered.delete(oldest);
    toForget.add(oldest);
  }

  private sweep(): void {
    const { files, toForget } = this;
    for (const name of toForget) if (this.isLive(name)) toForget.delete(name);
    const isForgotten = (name: string): boolean => toForget.has(name);
    for (const state of files.all()) {
      state.forgetSessions(isForgotten);
      files.tidy(state);
    }
    toForget.clear();
  }
}
