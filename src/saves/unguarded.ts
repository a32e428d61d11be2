import type { Content } from '../common/content.js';
import type { UnguardedZone } from '../ledger/record.js';
import { readLink } from '../linux/files.js';
import { isFifo, isFile, isSymlink } from '../linux/stat.js';
import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';
import { tellOfTaking } from './losses.js';
import type { Place, TreeFile } from './tree-file.js';

interface Seen {
  readonly content: Content;
  readonly stamp: number;
  /** The session that made all of it, where it lies. */
  readonly builder: Session | undefined;
  /** Set in its place where a write set names the file, which makes it work and no mere output. */
  readonly author?: Session | undefined;
}

type Entry = Pick<Place, 'path' | 'unguarded'> & { readonly file: TreeFile };

export const hasContents = (zone: UnguardedZone | undefined): boolean => zone === 'output' || zone === 'repository';

/** The zone for the record of a change that destroys nothing. */
export const zoneOnRecord = (zone: UnguardedZone | undefined): UnguardedZone | undefined =>
  hasContents(zone) ? zone : undefined;

/** The content of a symbolic link, kept, or that of a named pipe, which is empty. */
export function keepSpecial({ store }: SaveContext, place: Place): Content | undefined {
  const { folder, name, file, versioned, unguarded } = place;
  if (!file || !(versioned || hasContents(unguarded))) return undefined;
  if (isFifo(file.mode)) return store.newContent({ size: 0, mode: file.mode });
  return isSymlink(file.mode) ? store.keepBytes(readLink(folder, name), file.mode) : undefined;
}

/**
 * The files that nobody guards, and whose loss may still matter. What is known of one lasts as long as the kernel
 * remembers it. After that it counts as found there, and so is kept.
 */
export class UnguardedFiles {
  private readonly seen = new WeakMap<TreeFile, Seen>();

  constructor(private readonly context: SaveContext) {}

  contentOf({ path, file }: Omit<Entry, 'unguarded'>): Content {
    // Each name of a file with hard links has versions of its own.
    const ofName = file.links > 1 ? this.knownAt(path, file) : undefined;
    const content = ofName ?? (this.find(file) ?? this.found(path, file)).content;
    return content.mode === file.mode ? content : { ...content, mode: file.mode };
  }

  /** What is at the place, where that goes on record. */
  contentAt(place: Place): Content | undefined {
    const { path, file, unguarded } = place;
    if (file && isFile(file.mode)) return hasContents(unguarded) ? this.contentOf({ path, file }) : undefined;
    return keepSpecial(this.context, place);
  }

  /** Build output can be made again. A person's may be the result of anything, so only its own terminal may drop it. */
  isWorthKeeping({ session }: Actor, { path, file, unguarded }: Entry): boolean {
    if (unguarded !== 'output') return unguarded === 'repository';
    const builder = this.find(file)?.builder;
    if (!builder || session.traits.destroysNothing || (builder.traits.isUser && builder !== session)) return true;
    return this.context.isDeclaredOutput(path);
  }

  /** The actor destroys the file, which may be what another was told to make, or has moved there. */
  tellOfLoss({ session }: Actor, { path, file, unguarded }: Entry, verb: 'deleted' | 'replaced'): void {
    if (unguarded !== 'output') return;
    const author = this.find(file)?.author;
    const losers = new Set([
      ...this.context.work.of(path).map((mark) => mark.session),
      ...(author?.live ? [author] : []),
    ]);
    for (const { name } of losers)
      if (name !== session.name)
        tellOfTaking(this.context, { loser: name, taker: session.name, path }, `${verb} your file`);
  }

  /** For the record of a change that destroys what the file holds. */
  zoneOfLoss({ session }: Actor, { file, unguarded }: Entry): UnguardedZone | undefined {
    return unguarded === 'dependency' && this.seen.get(file)?.builder?.name === session.name ? undefined : unguarded;
  }

  /** The actor has made all that the file holds. */
  built({ session }: Actor, { path, file, unguarded }: Entry): void {
    const isOriginal =
      unguarded === 'output' && (session.traits.destroysNothing || this.context.isDeclaredOutput(path));
    const content = this.context.store.newContent(file);
    this.seen.set(file, {
      content,
      stamp: file.stamp,
      ...(isOriginal ? { builder: undefined, author: session } : { builder: session }),
    });
  }

  /** The daemon has changed the file. Without a `blob` its bytes are as they were, or have only been added to. */
  changed(file: TreeFile, blob?: number): Content | undefined {
    const seen = this.seen.get(file);
    if (!seen) return undefined;
    const content = { blob: blob ?? seen.content.blob, size: file.size, mode: file.mode };
    this.seen.set(file, { ...seen, content, stamp: file.stamp });
    return content;
  }

  /** Call before its folder goes to a guarded path, where the knowledge must have its version. */
  handOver({ session }: Actor, path: string): void {
    const { files, tree } = this.context;
    const { file } = tree.place(path);
    if (!file || !this.find(file) || this.knownAt(path, file)) return;
    files.learnAhead(files.change(session, path, this.contentOf({ path, file }), { stamp: file.stamp }));
  }

  /** The file has come from a guarded path. */
  movedIn(file: TreeFile, content: Content): void {
    this.seen.set(file, { content, stamp: file.stamp, builder: undefined });
  }

  private find(file: TreeFile): Seen | undefined {
    const seen = this.seen.get(file);
    return seen?.stamp === file.stamp && seen.content.size === file.size ? seen : undefined;
  }

  /** One that came with a guarded folder has its version in the knowledge. */
  private found(path: string, file: TreeFile): Seen {
    this.movedIn(file, this.knownAt(path, file) ?? this.context.store.newContent(file));
    return this.seen.get(file) as Seen;
  }

  private knownAt(path: string, file: TreeFile): Content | undefined {
    const { current, stamp } = this.context.files.find(path);
    return stamp === file.stamp && current.content?.size === file.size ? current.content : undefined;
  }
}
