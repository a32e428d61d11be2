import type { Use } from '../agents/protocol.js';
import { isWithin } from '../common/paths.js';
import { ANY_MAKER, scratchOrigins } from '../policy/names.js';
import type { ToolUse } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';

/** A tool that has left its files alone this long waits for something, or has failed without a word. */
export const PATIENCE_SECONDS = 3;

/** One announced call, until its result. Meanwhile it leases its files: what the agent's process does there is its own. */
export class ToolCall {
  /** Its command, `unquoted`, until the shell that runs it has been found. */
  command: string | undefined;
  /** What is run in place of its command. */
  rewritten: string | undefined;
  waitsForPerson = false;
  /** Set where a request could have been another call's too: the common parent, who was taken for its maker. */
  keeper: Session | undefined;
  /** By path, who had unfinished work there when it was announced. */
  workers: ReadonlyMap<string, readonly string[]> = new Map();
  /** When it was announced, or last came to one of its files. */
  activeAt: number;

  constructor(
    readonly id: string,
    readonly session: Session,
    readonly files: ReadonlyMap<string, ToolUse & { readonly use: Use }>,
    readonly time: number,
  ) {
    this.activeAt = time;
  }

  get changes(): boolean {
    return [...this.files.values()].some(({ use }) => use !== 'read');
  }

  isActive(now: number): boolean {
    return !this.waitsForPerson && now - this.activeAt < PATIENCE_SECONDS;
  }

  /** The use that a request on this path is part of: on the file, on its scratch file, or on a folder above it. */
  useAt(path: string): ToolUse | undefined {
    const own = this.files.get(path);
    if (own || !this.changes) return own;
    const origins = scratchOrigins(path, ANY_MAKER);
    return [...this.files].find(
      ([file, { use }]) => use !== 'read' && (origins?.includes(file) || isWithin(file, path)),
    )?.[1];
  }
}
