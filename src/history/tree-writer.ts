import { chmodSync, mkdirSync, renameSync, rmdirSync, symlinkSync, unlinkSync, writeFileSync } from 'node:fs';
import { codeOf, Exit, messageOf, UserError } from '../common/errors.js';
import { parentPath } from '../common/paths.js';
import { AT_FDCWD, makeNode } from '../linux/files.js';
import { isFile } from '../linux/stat.js';
import { defaultFreedom } from '../policy/names.js';
import { diskPath, type FileState, isLinkMode, isPipeMode, readState, sameState, statInTree } from './disk.js';

export interface FileChange {
  path: string;
  /** What the path held when the change was worked out. */
  current: FileState | undefined;
  wanted: FileState | undefined;
  /** Where the file is now, if it moves here. */
  from?: string | undefined;
  /** Set where the name now leads to a file with other names, which must stay as they are. */
  isAnotherFile?: boolean | undefined;
}

export interface TreeChanges {
  files: FileChange[];
  /** Children first. */
  removedFolders: string[];
  createdFolders: string[];
  /** Children first. */
  folderModes: Map<string, number>;
}

const PERMISSIONS = 0o7777;
const OWNER_WRITE = 0o200;
const OWNER_ALL = 0o700;

/** The changes that a rename can make: their file's old name is vacated, and the new one is vacant. */
export function renamesAmong({ files, removedFolders }: TreeChanges): Map<string, FileChange> {
  const vacated = new Set(files.filter(({ wanted }) => !wanted).map(({ path }) => path));
  const taken = new Set([...vacated, ...removedFolders]);
  const isVacant = (path: string): boolean => path === '' || (!vacated.has(path) && isVacant(parentPath(path)));
  const wantedPaths = new Set(files.filter(({ wanted }) => wanted).map(({ path }) => path));
  const staysPut = (path: string): boolean => path === '' || (!wantedPaths.has(path) && staysPut(parentPath(path)));
  return new Map(
    files.flatMap((change) => {
      const { path, from, current } = change;
      const fits = from !== undefined && vacated.has(from) && staysPut(from);
      return fits && !current && !taken.has(path) && isVacant(path) ? [[from, change]] : [];
    }),
  );
}

/** Makes all of the changes. If one fails, it takes back those before it. `explain` gives the reason of a refusal. */
export function writeChanges(root: string, changes: TreeChanges, explain: () => string | undefined): void {
  const writer = new TreeWriter(root);
  try {
    writer.write(changes);
  } catch (error) {
    const refused = codeOf(error) === 'EBUSY' || codeOf(error) === 'EACCES';
    const cause = `${messageOf(error)}${refused ? ` (${explain() ?? 'see `writefence why`'})` : ''}`;
    const failures = writer.rollBack();
    const outcome = failures.length === 0 ? 'Nothing was changed' : `Could not put back:\n${failures.join('\n')}`;
    throw new UserError(`${cause}. ${outcome}`, refused || error instanceof UserError ? Exit.conflict : Exit.failure);
  }
}

class TreeWriter {
  private readonly waysBack: (() => void)[] = [];

  constructor(private readonly root: string) {}

  write(changes: TreeChanges): void {
    const { files, removedFolders, createdFolders, folderModes } = changes;
    // A folder that is to be open again must be so before anything in it can change.
    for (const [path, mode] of [...folderModes].reverse())
      if ((mode & OWNER_ALL) === OWNER_ALL && statInTree(this.root, path)?.isDirectory()) this.setMode(path, mode);
    const renames = renamesAmong(changes);
    /** What the paths hold once the old names are gone, where that is not their `current`. */
    const held = new Map<string, FileState | undefined>();
    for (const { path, current, wanted, isAnotherFile } of files) {
      if (wanted && !isAnotherFile) continue;
      const arrival = renames.get(path);
      const moves = arrival && !(arrival.isAnotherFile && !sameState(current, arrival.wanted));
      if (moves) this.rename(path, arrival.path, current);
      else this.change(path, current, undefined);
      if (moves) held.set(arrival.path, current);
      else if (current) held.set(path, undefined);
    }
    for (const path of removedFolders) this.removeFolder(path);
    for (const path of createdFolders) this.makeFolders(path, folderModes.get(path));
    // Sources come last, so that a build takes them for newer than its output.
    const isOutput = ({ path }: FileChange): number => Number(defaultFreedom(path) !== undefined);
    for (const { path, current, wanted } of files.toSorted((a, b) => isOutput(b) - isOutput(a)))
      if (wanted) this.change(path, held.has(path) ? held.get(path) : current, wanted);
    for (const [path, mode] of folderModes) this.setMode(path, mode);
  }

  /** Gives the messages of what could not be taken back. */
  rollBack(): string[] {
    return this.waysBack.toReversed().flatMap((wayBack) => {
      try {
        wayBack();
        return [];
      } catch (error) {
        return [messageOf(error)];
      }
    });
  }

  /** The read also tells the daemon which version the save is made from. */
  private expect(path: string, state: FileState | undefined): void {
    if (!sameState(readState(this.root, path), state)) throw new UserError(`${path} has just been changed`);
  }

  private change(path: string, current: FileState | undefined, wanted: FileState | undefined): void {
    if (sameState(current, wanted)) return;
    if (wanted) this.makeFolders(parentPath(path));
    if (current?.isUnread) return void this.discard(path);
    // Another name of the same file may have been seen to already.
    const isLinked = wanted && (statInTree(this.root, path)?.nlink ?? 1) > 1;
    if (isLinked && sameState(readState(this.root, path), wanted)) return;
    this.expect(path, current);
    try {
      this.put(path, current, wanted);
    } catch (error) {
      // A refused save has left the file whole; one that ran out of space has not.
      if (codeOf(error) !== 'EBUSY') this.waysBack.push(() => this.put(path, readState(this.root, path), current));
      throw error;
    }
    this.waysBack.push(() => {
      this.expect(path, wanted);
      this.put(path, wanted, current);
    });
  }

  private discard(path: string): void {
    unlinkSync(diskPath(this.root, path));
    this.waysBack.push(() => {
      throw new UserError(`${path} stays deleted. \`writefence history\` lists it`);
    });
  }

  private setMode(path: string, mode: number): void {
    const old = statInTree(this.root, path)?.mode ?? mode;
    if (old === mode) return;
    chmodSync(diskPath(this.root, path), mode & PERMISSIONS);
    this.waysBack.push(() => chmodSync(diskPath(this.root, path), old & PERMISSIONS));
  }

  private put(path: string, current: FileState | undefined, wanted: FileState | undefined): void {
    if (sameState(current, wanted)) return;
    const file = diskPath(this.root, path);
    const inPlace = current && wanted && isFile(current.mode) && isFile(wanted.mode);
    if (current && !inPlace) unlinkSync(file);
    if (!wanted) return;
    if (isLinkMode(wanted.mode)) {
      symlinkSync(wanted.bytes, file);
      return;
    }
    if (isPipeMode(wanted.mode)) makeNode(AT_FDCWD, `${this.root}/${path}`, wanted.mode, 0);
    else if (!inPlace) writeFileSync(file, wanted.bytes, { flag: 'wx', mode: wanted.mode & PERMISSIONS });
    else if (!current.bytes.equals(wanted.bytes)) {
      if (!(current.mode & OWNER_WRITE)) chmodSync(file, (current.mode & PERMISSIONS) | OWNER_WRITE);
      writeFileSync(file, wanted.bytes);
    }
    if (statInTree(this.root, path)?.mode !== wanted.mode) chmodSync(file, wanted.mode & PERMISSIONS);
  }

  private rename(from: string, to: string, current: FileState | undefined): void {
    this.makeFolders(parentPath(to));
    this.expect(from, current);
    this.expect(to, undefined);
    const [source, target] = [diskPath(this.root, from), diskPath(this.root, to)];
    renameSync(source, target);
    this.waysBack.push(() => renameSync(target, source));
  }

  /** One that is private is so from the start. */
  private makeFolders(path: string, mode = 0o777): void {
    if (path === '' || statInTree(this.root, path)?.isDirectory()) return;
    this.makeFolders(parentPath(path));
    mkdirSync(diskPath(this.root, path), (mode & PERMISSIONS) | OWNER_ALL);
    this.waysBack.push(() => rmdirSync(diskPath(this.root, path)));
  }

  private removeFolder(path: string): void {
    rmdirSync(diskPath(this.root, path));
    this.waysBack.push(() => mkdirSync(diskPath(this.root, path)));
  }
}
