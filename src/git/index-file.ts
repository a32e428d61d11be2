import { chown, copyFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { sleep } from '../common/clock.js';
import { codeOf } from '../common/errors.js';
import { nativeName } from '../common/names.js';
import { AREAS_FOLDER } from '../policy/names.js';
import type { GitContext } from './context.js';

/** `git status` holds an index's lock for a moment. One that stays longer is git's to complain about. */
export const LOCK_PATIENCE_SECONDS = 2;

/** How the daemon changes one index: underneath the mount, off the serving thread, and as git would. */
export class IndexFile {
  constructor(
    private readonly context: GitContext,
    private readonly path: string,
  ) {}

  /** Says whether it could. */
  replaceWith(source: string): Promise<boolean> {
    return rename(this.outside(source), this.outside(this.path)).then(
      () => true,
      () => false,
    );
  }

  private outside(path: string): string | Buffer {
    return nativeName(this.context.tree.outsidePath(path));
  }

  /** Holds git's own lock on the index, so that a git underneath the mount is kept out too. Says whether it got it. */
  async locked(job: () => Promise<void>): Promise<boolean> {
    const lock = this.outside(`${this.path}.lock`);
    for (const deadline = this.context.clock.now() + LOCK_PATIENCE_SECONDS; ; await sleep(this.context.clock, 0.002)) {
      try {
        await writeFile(lock, '', { flag: 'wx' });
        break;
      } catch (error) {
        if (codeOf(error) !== 'EEXIST') throw error;
        if (this.context.clock.now() > deadline) return false;
      }
    }
    await job().finally(() => rm(lock, { force: true }));
    return true;
  }

  /**
   * Edits a copy of an index and installs it. The copy keeps the source's time: git looks at the content of files that
   * are as new as the index, and a git that cannot see the working tree must not vouch for them.
   */
  async rewrite(source: string, edit: (copy: string) => Promise<unknown>, target = this.path): Promise<void> {
    const copy = `${target}.${AREAS_FOLDER}`;
    const original = await stat(this.outside(source)).catch(() => undefined);
    await rm(this.outside(`${copy}.lock`), { force: true });
    try {
      if (original) await copyFile(this.outside(source), this.outside(copy));
      await edit(copy);
      if (original) await utimes(this.outside(copy), original.atime, original.mtimeMs / 1000 - 0.001);
      if (original && process.geteuid?.() === 0) await chown(this.outside(copy), original.uid, original.gid);
      await rename(this.outside(copy), this.outside(target));
    } catch (error) {
      await rm(this.outside(copy), { force: true });
      throw error;
    }
  }
}
