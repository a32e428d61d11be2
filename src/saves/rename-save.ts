import { type Attempt, Memo, Wait } from '../common/wait.js';
import type { Content, LedgerRecord } from '../ledger/record.js';
import * as sys from '../linux/files.js';
import { isFile } from '../linux/stat.js';
import type { Actor } from '../sessions/callers.js';
import type { SaveContext } from './context.js';
import { applyDeferred } from './deferred-appends.js';
import type { FileState, Version } from './file-state.js';
import type { Gaps } from './gaps.js';
import type { Judgement } from './judge.js';
import { displaceHandles, keepSpecial, type Occupied } from './removing.js';
import { admitReplacement, beingSaved, clearOfSaves, keepOld, startsBinary } from './replacing.js';
import { Suspicion } from './suspicion.js';
import type { Place } from './tree-file.js';
import { tellOfReplacedLines } from './unread-work.js';

export interface Rename {
  readonly actor: Actor;
  readonly from: Occupied;
  readonly to: Place;
  /** Renames in the backing tree. */
  apply(): void;
  /** Call after changing the source's content. */
  sourceChanged(): void;
}

const JUDGED = new Memo<{ source: Version | undefined; target: Version | undefined; judgement: Judgement }>();

export const holdsFile = (place: Place): place is Occupied =>
  place.versioned && place.file !== undefined && isFile(place.file.mode);
const reading = <T>({ folder, name }: Place, use: (fd: number) => T): T =>
  sys.using(sys.openAt(folder, name, sys.O_RDONLY | sys.O_NONBLOCK), use);

/** A rename that gives a file its path is a save of that path, and is judged whole. */
export class RenameSaver {
  constructor(
    private readonly context: SaveContext,
    private readonly gaps: Gaps,
  ) {}

  save(rename: Rename, source: FileState | undefined, attempt: Attempt): void {
    const { context } = this;
    const { files, store, work } = context;
    const { actor, from, to } = rename;
    const { session } = actor;
    const target = files.at(to.path, holdsFile(to) ? to.file : undefined);
    const offered = (): Partial<LedgerRecord> => ({ bytes: from.file.size, submitted: this.keepSource(from, source) });
    if (!attempt.recall(JUDGED)) clearOfSaves(context, actor, target, 'write', offered);

    const gap = target.gap?.actor.session.name === session.name ? target.gap : undefined;
    // Another session is between its unlink and its create, so there is no file to judge this save against.
    if (!gap && target.gap?.replacing)
      context.recorder.refuse(actor, 'write', to.path, beingSaved(target.gap.actor.session.name), offered());
    const takesBack = gap !== undefined && gap.removed.blob === source?.current?.blob;
    let suspicion = takesBack ? undefined : Suspicion.of(context, actor, target, gap?.removed);
    if (holdsFile(to))
      suspicion = admitReplacement(context, actor, target, attempt, () => reading(to, startsBinary), offered);
    const merged = suspicion && this.reconcile(rename, source, target, suspicion, attempt);

    const before = holdsFile(to) ? store.contentOf(target.current) : keepSpecial(context, to);
    const linked = holdsFile(to) && store.adopt(target, to, 'link');
    if (holdsFile(to) && !linked) keepOld(context, actor, target, () => store.keepAt(target, to));
    try {
      rename.apply();
    } catch (error) {
      if (linked) store.disown(target);
      throw error;
    }

    if (holdsFile(to)) displaceHandles(to, actor, true);
    const knewSource = source?.findView(session.name)?.sightings.some(({ version }) => version === source.current);
    const version = files.replace(target, session.name, from.file, merged ? undefined : source?.current?.blob);
    const after = store.contentOf(version);
    if (source && !merged) target.kept = source.kept;
    if (!actor.runsGit && (knewSource || before))
      target.viewOf(session.name).submit(merged?.submitted ?? version, context.clock.now());
    session.lateConflicts.saved(to.path);
    const outcome = merged && {
      outcome: 'merged' as const,
      reason: merged.reason,
      submitted: store.contentOf(merged.submitted),
    };
    recordRename(context, actor, from, to, { before, after, ...outcome });
    this.gaps.end(target);

    if (before && work.has(to.path))
      reading(to, (fd) => tellOfReplacedLines(context, actor, to.path, before, { fd, size: after.size }));
    work.carry(from.path, to.path, session);
    work.note(session, to.path, { before, after, tick: version.tick });
    if (target.deferred) context.repair.appending(to.path, actor, (handle) => applyDeferred(target, handle));
    if (!source) {
      files.forget(from.path);
      return;
    }
    work.note(session, from.path, { before: store.contentOf(source.current), after: undefined });
    files.replace(source, session.name, undefined);
    source.dropViews((name) => name === session.name);
  }

  private keepSource(from: Occupied, source: FileState | undefined): Content {
    const { store } = this.context;
    const content = store.contentOf(
      source?.current ?? { blob: store.newBlob(), size: from.file.size, mode: from.file.mode },
    );
    if (!source || source.kept < content.size) reading(from, (fd) => store.copyIn(content, fd));
    if (source && store.fits(content.size)) source.kept = content.size;
    return content;
  }

  /** Judges the source as a save of the target. A merge is written into the source. Throws `Wait`. */
  private reconcile(
    rename: Rename,
    source: FileState | undefined,
    target: FileState,
    suspicion: Suspicion,
    attempt: Attempt,
  ): { submitted: Version; reason: string } | undefined {
    const { context } = this;
    const { store, recorder } = context;
    const { actor, from, to } = rename;
    const judged = attempt.recall(JUDGED);
    if (!judged || judged.source !== source?.current || judged.target !== target.current) {
      if (holdsFile(to)) keepOld(context, actor, target, () => store.keepAt(target, to));
      if (!judged) holdUntilAnswered(target, attempt);
      const versions = { source: source?.current, target: target.current };
      attempt.remember(JUDGED, { source: undefined, target: undefined, judgement: { kind: 'fresh' } });
      const fd = sys.openAt(from.folder, from.name, sys.O_RDONLY);
      const job = suspicion.judge({ file: fd, size: from.file.size }, 'whole', source?.writer);
      throw new Wait(
        job.finally(() => sys.close(fd)).then((judgement) => attempt.remember(JUDGED, { ...versions, judgement })),
      );
    }
    const { judgement } = judged;
    if (judgement.kind === 'fresh') return undefined;
    const submitted = this.keepSource(from, source);
    if (judgement.kind === 'conflict') {
      const refusal = suspicion.refusal(judgement);
      if (target.gap && recorder.enforces) this.gaps.restore(target, target.gap);
      recorder.refuse(actor, 'write', to.path, refusal, {
        bytes: submitted.size,
        before: store.contentOf(target.current),
        submitted,
      });
      return undefined;
    }
    overwrite(from, judgement.content);
    rename.sourceChanged();
    target.resizedAt = context.clock.now();
    const version = suspicion.submittedVersion(store.blobOf(submitted), submitted.size);
    return { submitted: version, reason: suspicion.announce(judgement) };
  }
}

/** A save through a scratch file is recorded as a write of its target. */
export function recordRename(
  { recorder }: SaveContext,
  actor: Actor,
  from: Occupied,
  to: Place,
  fields: Partial<LedgerRecord>,
): void {
  const bytes = fields.submitted?.size ?? from.file.size;
  if (isFile(from.file.mode) && recorder.endScratch(actor, from.path))
    recorder.record(actor, 'write', to.path, { bytes, ...fields });
  else recorder.record(actor, 'rename', from.path, { to: to.path, ...fields });
}

/** Makes every other request for the path wait until this one is answered. */
function holdUntilAnswered(state: FileState, attempt: Attempt): void {
  state.settling = new Promise((resolve) => {
    attempt.finally(() => {
      state.settling = undefined;
      resolve();
    });
  });
}

/** A tool may have made its scratch file read-only already. */
function overwrite({ folder, name, file }: Occupied, content: Buffer): void {
  sys.using(sys.openAt(folder, name, sys.O_PATH), (handle) => {
    const { mode } = file;
    sys.changeMode(handle, 0o600);
    try {
      sys.using(sys.reopen(handle, sys.O_WRONLY | sys.O_TRUNC), (fd) => sys.writeAllAt(fd, content, 0));
    } finally {
      sys.changeMode(handle, mode & 0o7777);
    }
  });
}
