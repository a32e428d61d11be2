import { agentOf } from '../agents/known.js';
import { shellWord } from '../common/text.js';
import { UNDERNEATH } from '../ledger/record.js';
import type { Refusal } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { isRewriter } from '../policy/traits.js';
import type { Actor } from '../sessions/actor.js';
import type { SaveContext } from './context.js';
import { JUST_BEFORE } from './time-limits.js';
import type { Occupied, TreeFile } from './tree-file.js';
import { editsWhatItSaw } from './unread-work.js';

const MAX_RENAMES = 8;

interface RefusedRename {
  readonly path: string;
  readonly pid: number;
  readonly source: TreeFile;
  readonly time: number;
  readonly refusal: Refusal;
}

/** Refuses, once, a save from memory of a file that another has deleted or renamed. */
export class VanishedFiles {
  /** Agents' tools repeat a refused rename, or write in place instead, and their model hears nothing of it. */
  private renames: RefusedRename[] = [];

  constructor(private readonly context: SaveContext) {}

  /** For a path that has no file. `source` is what is being renamed to it. */
  refusalFor(actor: Actor, path: string, source?: Occupied): Refusal | undefined {
    const refusal = this.repeated(actor, path, source) ?? this.first(actor, path, source);
    if (refusal && source)
      this.renames.push({ path, pid: actor.process.pid, source: source.file, time: this.context.clock.now(), refusal });
    return refusal;
  }

  private repeated({ process }: Actor, path: string, source: Occupied | undefined): Refusal | undefined {
    if (this.renames.length === 0) return undefined;
    this.renames = this.renames.filter(({ time }) => this.context.clock.now() - time < JUST_BEFORE);
    const isSame = (rename: RefusedRename): boolean =>
      rename.path === path && rename.pid === process.pid && (!source || rename.source === source.file);
    return this.renames.find(isSame)?.refusal;
  }

  private first({ session, program, runsGit }: Actor, path: string, source: Occupied | undefined): Refusal | undefined {
    const { context } = this;
    const file = context.files.find(path);
    const { lastAuthor, current } = file;
    if (lastAuthor === undefined || lastAuthor === session.name || current.content || runsGit) return undefined;
    const view = context.files.viewOf(file, session);
    if (view.overwrites || !editsWhatItSaw(context, session, path, view) || context.isIgnored(path)) return undefined;
    const newName = this.newNameOf(path);
    // A script that only ever writes a file, for another to take away, has no old text in mind. An undo is no such other.
    const hasInMind =
      view.read > 0 ||
      isRewriter(lastAuthor) ||
      current.movedTo !== undefined ||
      agentOf(program, [], context.settings.config.agents);
    const isNoSave = source && (!source.file.scribe || source.path === newName);
    if (!hasInMind || isNoSave || !file.lastPresent?.content?.size) return undefined;

    context.files.learn({ is: 'forgot', paths: [path], session: session.name });
    const who = lastAuthor === UNDERNEATH ? 'somebody outside the mount' : lastAuthor;
    const what = newName === undefined ? 'deleted this file' : `renamed this file to ${newName}`;
    const instead =
      newName === undefined
        ? `see \`writefence history ${shellWord(path)}\``
        : `read ${shellWord(newName)} and make your change there`;
    return {
      errno: Errno.EBUSY,
      reason: `${who} ${what} after you last saw it, and this save would bring it back`,
      next: `${instead}. If you do want the file here, save it again`,
      other: lastAuthor,
    };
  }

  private newNameOf(path: string): string | undefined {
    let name: string | undefined;
    for (let step = 0; step < MAX_RENAMES; step++) {
      const { movedTo } = this.context.files.find(name ?? path).current;
      if (movedTo === undefined) break;
      name = movedTo;
    }
    return name !== undefined && this.context.tree.stat(name) ? name : undefined;
  }
}
