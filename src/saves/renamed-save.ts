import { type Content, hasSameBytes } from '../common/content.js';
import { Wait } from '../common/wait.js';
import type { Verdict } from '../judging/verdict.js';
import type { LedgerRecord } from '../ledger/record.js';
import * as sys from '../linux/files.js';
import { isFile } from '../linux/stat.js';
import type { Actor } from '../sessions/actor.js';
import type { SaveContext } from './context.js';
import { displaceHandles, holdsFile } from './removing.js';
import type { Review } from './review.js';
import { type InFlight, Save } from './save.js';
import type { Occupied, Place, TreeFile } from './tree-file.js';

export interface Rename {
  readonly actor: Actor;
  readonly from: Occupied;
  readonly to: Place;
  /** Renames in the backing tree. */
  apply(): void;
  /** Call after changing the source's content. */
  sourceChanged(): void;
}

export const reading = <T>({ folder, name }: Place, use: (fd: number) => T): T =>
  sys.using(sys.openAt(folder, name, sys.O_RDONLY | sys.O_NONBLOCK), use);

export function contentOf({ files, unguarded }: InFlight, from: Occupied): Content {
  return (from.versioned ? files.at(from.path, from.file).current.content : undefined) ?? unguarded.contentOf(from);
}

export function keepSource({ store }: SaveContext, from: Occupied, content: Content): Content {
  if (!store.has(content)) reading(from, (fd) => store.copyIn(content, fd));
  return content;
}

/** A save through a scratch file is recorded as a write of its target. */
export function recordRename({ recorder }: SaveContext, { actor, from, to }: Rename, record: LedgerRecord): void {
  // What comes to a scratch name is no scratch file, and its deletion must stay on record.
  recorder.keepScratch(to.path);
  if (isFile(from.file.mode) && recorder.endScratch(actor, from.path))
    record.bytes = record.submitted?.size ?? from.file.size;
  else Object.assign(record, { op: 'rename', path: from.path, to: to.path, bytes: 0 });
  recorder.write(record);
}

/** A save whose content is complete in another file, which a rename gives the path. */
export class RenamedSave extends Save {
  readonly holdsPath = true;
  protected readonly appender = undefined;
  private content: Content;
  private verdict: Verdict | undefined;

  /** `before` is what is at the path now. */
  constructor(
    context: InFlight,
    private rename: Rename,
    before: Content | undefined,
    review: Review | undefined,
  ) {
    const content = contentOf(context, rename.from);
    super(
      context,
      rename.actor,
      rename.to.path,
      before ?? context.removals.byPath.get(rename.to.path)?.removed,
      review,
    );
    this.content = content;
    Object.assign(this.record, { before, bytes: content.size });
  }

  protected get file(): TreeFile {
    return this.rename.from.file;
  }

  finish(): Promise<void> | undefined {
    return this.judging;
  }

  /** Call each time that the request runs. Throws `Wait` until there is a verdict on the source as it is. */
  run(rename: Rename): void {
    const { review, context } = this;
    const { from } = rename;
    const content = from.versioned ? contentOf(context, from) : { ...this.content, size: from.file.size };
    const isJudged = this.verdict !== undefined && hasSameBytes(content, this.content);
    [this.rename, this.content] = [rename, content];
    if (!review || isJudged) return void this.conclude(this.verdict);
    if (!this.judging) this.beginJudging();
    const fd = sys.openAt(from.folder, from.name, sys.O_RDONLY);
    const { size, scribe } = from.file;
    const job = review.judge({ content: { file: fd, size }, extent: 'whole', written: size, scribe });
    throw new Wait(
      job
        .finally(() => sys.close(fd))
        .then((verdict) => {
          this.verdict = verdict;
        }),
    );
  }

  /** The request has been answered, however that went. */
  answered(): void {
    if (!this.isOver) this.end('failed');
  }

  protected offered(): Content {
    return this.content;
  }

  protected keepOffered(): Content {
    return keepSource(this.context, this.rename.from, this.content);
  }

  /** A tool may have made its scratch file read-only already. */
  protected rewrite(content: Uint8Array): void {
    const { folder, name, file } = this.rename.from;
    const { mode } = file;
    sys.using(sys.openAt(folder, name, sys.O_PATH), (handle) => {
      sys.changeMode(handle, 0o600);
      try {
        sys.using(sys.reopen(handle, sys.O_WRONLY | sys.O_TRUNC), (fd) => sys.writeAllAt(fd, Buffer.from(content), 0));
      } finally {
        sys.changeMode(handle, mode & 0o7777);
      }
    });
    this.rename.sourceChanged();
  }

  protected install(): string | undefined {
    const { actor, from, to } = this.rename;
    this.rename.apply();
    if (holdsFile(to)) displaceHandles(to, actor, true);
    if (from.versioned) return from.path;
    this.context.files.forget(from.path);
    return undefined;
  }

  protected withdraw(): void {
    const { removals } = this.context;
    const removal = removals.byPath.get(this.path);
    if (removal) removals.restore(removal);
  }

  protected writeRecord(): void {
    this.record.end = this.context.clock.now();
    recordRename(this.context, this.rename, this.record);
    this.context.removals.end(this.path);
  }
}
