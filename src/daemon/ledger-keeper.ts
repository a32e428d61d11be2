import type { Clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Collected } from '../control/protocol.js';
import type { CollectJob } from '../ledger/collect.js';
import { MIB, type Settings } from '../policy/settings.js';
import type { LedgerJobs } from './ledger-jobs.js';
import type { Jobs } from './thread.js';

const PAUSE_SECONDS = 0.25;
const LONGEST_DELAY_SECONDS = 5;
const FIRST_COLLECTION_SECONDS = 60;
const COLLECT_EVERY_SECONDS = 6 * 3600;

/** Has the ledger's thread take in the journal and collect old versions, when there is reason to. */
export class LedgerKeeper {
  /** Why the journal is not getting into the ledger, if so. Nothing is lost meanwhile. */
  problem: string | undefined;
  private lines = 0;
  private pausing = false;
  private collectionIsDue = false;
  private grownBytes = 0;
  private overLimit = false;
  private closed = false;

  constructor(
    private readonly thread: Jobs<LedgerJobs>,
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly whatIsNeeded: () => Omit<CollectJob, 'limits' | 'time'>,
  ) {
    this.collectAfter(FIRST_COLLECTION_SECONDS);
  }

  journalGrew(): void {
    this.lines++;
    if (!this.pausing) this.awaitPause();
  }

  versionsGrew(bytes: number): void {
    this.grownBytes += bytes;
    if (this.grownBytes > (this.settings.limits.keepTotalMiB * MIB) / 16) this.collectSoon();
  }

  /** What it held is no longer protected. */
  sessionEnded(): void {
    if (this.overLimit) this.collectSoon();
  }

  async collect(): Promise<Collected> {
    const job = { limits: this.settings.limits, time: this.clock.now(), ...this.whatIsNeeded() };
    this.grownBytes = 0;
    const collected = await this.thread.call('collect', job);
    this.overLimit = collected.keptBytes > job.limits.keepTotalMiB * MIB;
    return collected;
  }

  close(): Promise<unknown> {
    this.closed = true;
    return this.thread.call('close', undefined);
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
      const collects = this.collectionIsDue;
      this.pausing = this.collectionIsDue = false;
      if (!this.closed) this.noting(collects ? this.collect() : this.thread.call('ingest', undefined));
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
