import { type Clock, sleep } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Collected } from '../control/protocol.js';
import { MIB, type Settings } from '../policy/settings.js';
import type { Session } from '../sessions/session.js';
import type { VersionStore } from '../store/store.js';
import { type Planner, tidyStore } from '../store/tidying.js';
import type { LedgerJobs } from './ledger-jobs.js';
import type { Jobs } from './thread.js';

const PAUSE_SECONDS = 0.25;
const LONGEST_DELAY_SECONDS = 5;
const FIRST_COLLECTION_SECONDS = 60;
const COLLECT_EVERY_SECONDS = 6 * 3600;
/** A collection looks at all that is kept, so the next is due when that has grown by a quarter, or by this much. */
const LEAST_GROWTH = 8 * MIB;

/** What a collection must know of the fence. */
interface Needs {
  live(): Iterable<Session>;
  /** The blobs that saves under way would put back. */
  inUse(): number[];
  /** Called before each job, so that it finds a state folder. */
  tend(): void;
}

/** Has the ledger's thread take in the journal and collect old versions, when there is reason to. */
export class LedgerKeeper {
  /** Why the journal is not getting into the ledger, if so. Nothing is lost meanwhile. */
  problem: string | undefined;
  private lines = 0;
  private pausing = false;
  private collectionIsDue = false;
  private grownBytes = 0;
  private keptBytes = 0;
  /** Whether the last collection found the disk full, and nothing has been kept since. */
  private hasMadeRoom = false;
  /** The collections that are under way, or wait for that. */
  private collections = 0;
  private lastCollection: Promise<unknown> = Promise.resolve();
  private closed = false;

  constructor(
    private readonly thread: Jobs<LedgerJobs>,
    private readonly store: VersionStore,
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly needs: Needs,
  ) {
    this.collectAfter(FIRST_COLLECTION_SECONDS);
  }

  journalGrew(): void {
    this.lines++;
    if (!this.pausing) this.awaitPause();
  }

  versionsGrew(bytes: number): void {
    this.grownBytes += bytes;
    this.hasMadeRoom = false;
    const enough = Math.min(Math.max(LEAST_GROWTH, this.keptBytes / 4), (this.settings.limits.keepTotalMiB * MIB) / 16);
    if (this.grownBytes > enough) this.collectSoon();
  }

  /** What it held is no longer protected. */
  sessionEnded(): void {
    if (this.keptBytes > this.settings.limits.keepTotalMiB * MIB) this.collectSoon();
  }

  collect(purge?: readonly string[], isAwaited = true): Promise<Collected> {
    this.collections++;
    const collection = this.lastCollection
      .then(() => this.collectNow(purge, isAwaited ? undefined : this.givingWay()))
      .finally(() => this.collections--);
    this.lastCollection = collection.catch(() => {});
    return collection;
  }

  close(): Promise<unknown> {
    this.closed = true;
    this.needs.tend();
    return this.thread.call('close', undefined);
  }

  private async collectNow(purge: readonly string[] | undefined, rests?: () => Promise<unknown>): Promise<Collected> {
    const { store, needs, clock } = this;
    // A clock that has been set ahead must not age anything.
    const earliest = (time: number): number => time + Math.min(0, clock.skew());
    const planner: Planner = (step) => {
      this.grownBytes = 0;
      return this.thread.call('collect', {
        ...step,
        purge,
        limits: this.settings.limits,
        time: earliest(clock.now()),
        live: [...needs.live()].map(({ name, start }) => ({ name, start: earliest(start) })),
        inUse: [...store.borrowed, ...needs.inUse()],
      });
    };
    const collected = await tidyStore(store, Boolean(purge), planner, rests);
    this.keptBytes = collected.keptBytes;
    this.hasMadeRoom = store.spareBytes < 0;
    return collected;
  }

  /** Compacting takes the serving thread, so it rests while callers are at work, unless another collection waits. */
  private givingWay(): () => Promise<unknown> {
    let { lines } = this;
    return () => {
      const isBusy = this.lines !== lines && this.collections === 1 && this.store.spareBytes >= 0;
      lines = this.lines;
      return sleep(this.clock, isBusy ? PAUSE_SECONDS : 0);
    };
  }

  private collectAfter(seconds: number): void {
    this.clock.after(seconds, () => {
      this.collectSoon();
      this.collectAfter(COLLECT_EVERY_SECONDS);
    });
  }

  private collectSoon(): void {
    this.collectionIsDue = true;
    if (!this.pausing) this.awaitPause();
  }

  /** On a small machine this work would take a processor from the callers, so it waits for a burst to end. */
  private awaitPause(waited = 0): void {
    const { lines } = this;
    this.pausing = true;
    this.clock.after(PAUSE_SECONDS, () => {
      if (this.lines !== lines && waited < LONGEST_DELAY_SECONDS) return this.awaitPause(waited + PAUSE_SECONDS);
      const collects = this.collectionIsDue || (!this.hasMadeRoom && this.store.spareBytes < 0);
      this.pausing = this.collectionIsDue = false;
      if (this.closed) return;
      this.needs.tend();
      this.noting(collects ? this.collect(undefined, false) : this.thread.call('ingest', undefined));
    });
  }

  private noting(job: Promise<unknown>): void {
    job.then(
      () => {
        this.problem = undefined;
      },
      (error) => {
        this.problem = `${messageOf(error)}. Until then, records wait in the journal`;
      },
    );
  }
}
