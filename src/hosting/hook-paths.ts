import { constants } from 'node:fs';
import { type FileHandle, open, readdir, readlink } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import type { AgentFiles } from '../agents/protocol.js';
import { isWithin, pathBelow } from '../common/paths.js';
import { CONTROL_FOLDER } from '../control/protocol.js';
import { isSymlink } from '../linux/stat.js';
import type { BackingTree } from '../overlay/backing-tree.js';

const MAX_LINKS = 40;
const MAX_LINE_BYTES = { first: 1024 * 1024, last: 16 * 1024 };

/** The paths that hooks name. The daemon follows them underneath its mount, where it cannot wait for itself. */
export class HookPaths implements AgentFiles {
  constructor(
    private readonly root: string,
    private readonly tree: Pick<BackingTree, 'stat' | 'read' | 'outsidePath'>,
  ) {}

  /** Where the path leads, from the root. `undefined` if that is outside the tree. */
  async inTree(path: string, cwd = '/'): Promise<string | undefined> {
    const real = await this.follow(isAbsolute(path) ? path : `${cwd}/${path}`);
    const inside = real !== undefined && isWithin(real, this.root) ? pathBelow(this.root, real) : undefined;
    return inside === undefined || isWithin(inside, CONTROL_FOLDER) ? undefined : inside;
  }

  async line(path: string, which: 'first' | 'last'): Promise<string | undefined> {
    let file: FileHandle | undefined;
    try {
      file = await open(await this.reachable(path), constants.O_RDONLY | constants.O_NONBLOCK);
      const { size } = await file.stat();
      const length = Math.min(size, MAX_LINE_BYTES[which]);
      const { buffer } = await file.read(Buffer.alloc(length), 0, length, which === 'first' ? 0 : size - length);
      return buffer
        .toString()
        .trim()
        .split('\n')
        .at(which === 'first' ? 0 : -1);
    } catch {
      return undefined;
    } finally {
      await file?.close();
    }
  }

  async list(folder: string): Promise<string[]> {
    return readdir(await this.reachable(folder)).catch(() => []);
  }

  private async reachable(path: string): Promise<string> {
    const real = (await this.follow(path)) ?? '';
    return isWithin(real, this.root) ? this.tree.outsidePath(pathBelow(this.root, real)) : real;
  }

  /** Like `realpath`, but for a file that need not exist. */
  private async follow(path: string): Promise<string | undefined> {
    const isDirect = isWithin(path, this.root);
    const names = (isDirect ? pathBelow(this.root, path) : path).split('/');
    let real = isDirect ? this.root : '/';
    for (let name = names.shift(), links = 0; name !== undefined; name = names.shift()) {
      const next = name === '..' ? dirname(real) : join(real, name);
      const target = name === '..' || next === real ? undefined : await this.targetOf(next);
      if (target === undefined) real = next;
      else if (++links > MAX_LINKS) return undefined;
      else {
        names.unshift(...target.split('/'));
        if (isAbsolute(target)) real = '/';
      }
    }
    return real;
  }

  private async targetOf(path: string): Promise<string | undefined> {
    if (!isWithin(path, this.root)) return readlink(path).catch(() => undefined);
    const inside = pathBelow(this.root, path);
    return isSymlink(this.tree.stat(inside)?.mode ?? 0) ? this.tree.read(inside)?.toString() : undefined;
  }
}
