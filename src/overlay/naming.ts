import { childPath, pathBelow } from '../common/paths.js';
import type { Args, Call, Handlers } from '../fuse/operations.js';
import type { Entry } from '../fuse/wire.js';
import { isGitProgram } from '../git/command-line.js';
import type { Operation } from '../ledger/record.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { S_IFDIR, S_IFLNK, type Stat, statAt, statOf } from '../linux/stat.js';
import { isLinkProbe, nestedGitFolderOf } from '../policy/names.js';
import { renameFolder } from '../saves/folder-moves.js';
import type { Rename } from '../saves/renamed-save.js';
import { folderIn, type Place } from '../saves/tree-file.js';
import { zoneOnRecord } from '../saves/unguarded.js';
import type { Actor } from '../sessions/actor.js';
import { type Overlay, pathIn } from './context.js';
import { adoptNew, entryFor, folderFor, isPartysOwn, isUnlisted, newMode } from './entries.js';
import { SLOW_BYTES } from './handle.js';
import { type Effect, isRecorded, type Mutation } from './mutation.js';
import { Folder, type Node } from './node.js';
import { noteOtherNames } from './other-names.js';
import { walk } from './walk.js';

type Naming = Pick<
  Handlers,
  'mkdir' | 'mknod' | 'symlink' | 'link' | 'unlink' | 'rmdir' | 'rename' | 'renameWithFlags'
>;
type Found = { node: Node; stat: Stat };
type Removal = { folder: Folder; actor: Actor; found: Found; effect: Effect; mutation: Mutation };

function ignore(): void {}

/** The requests that add, remove or move names. */
export function namingHandlers(overlay: Overlay): Naming {
  const { nodes, handles, callers, gate, saves, recorder, notifier } = overlay;

  function placeOf<File extends Node | undefined>(
    folder: Folder,
    name: string,
    file: File,
    effect: Effect,
  ): Place & { file: File } {
    const { path, zone, unguarded } = effect;
    return { folder: nodes.fdOf(folder), name, path, file, versioned: zone === 'guarded', unguarded };
  }

  function existing(folder: Folder, name: string): Found {
    const found = nodes.look(folder, name);
    if (!found) throw new SystemError(Errno.ENOENT);
    noteOtherNames(overlay, found.node);
    return found;
  }

  function statNew(folder: Folder, name: string): Stat {
    const stat = statAt(nodes.fdOf(folder), name);
    if (!stat) throw new SystemError(Errno.ENOENT);
    return stat;
  }

  function make(call: Call, op: Operation, name: string, mode: number, apply: (folderFd: number) => void): Entry {
    const folder = folderFor(overlay, call, name);
    const effect: Effect = { path: pathIn(folder, name), kind: 'create', mode };
    const actor = callers.identify(call.tid, effect.path);
    const mutation = { op, path: effect.path, effects: [effect] };
    gate.admit(actor, mutation, call);
    apply(nodes.fdOf(folder));
    const { node, stat } = adoptNew(overlay, call, folder, name, statNew(folder, name), mode);
    gate.applied(actor, mutation);
    if (isRecorded(effect)) saves.named(actor, op, placeOf(folder, name, node, effect));
    return entryFor(overlay, folder, name, node, stat);
  }

  /** Runs a step that takes a name from the file. Its open handles go on. A large one is freed elsewhere, when the result settles. */
  function losingName(
    folder: Folder,
    name: string,
    { node, stat }: Found,
    replaced: boolean,
    step: () => void,
  ): Promise<void> | undefined {
    handles.pin(node.handles);
    const keepsOpen = node.size > SLOW_BYTES && !(node instanceof Folder);
    const fd = keepsOpen ? nodes.open(node, sys.O_PATH) : -1;
    let freeing: Promise<void> | undefined;
    try {
      step();
    } finally {
      if (keepsOpen) freeing = sys.closeAsync(fd).then(ignore, ignore);
    }
    nodes.events.touched(folder, name);
    if (folder.children.get(name) === node) nodes.detach(node, folder, name, stat, replaced);
    // Its change time has moved under its other names.
    if (node.parent) nodes.changed(node, nodes.withFd(node, statOf));
    return freeing;
  }

  /** The effects on all that is below a folder that moves. In caches, among dependencies and in git's own folders none matter. */
  function effectsBelow(
    { program }: Actor,
    folder: Folder,
    from: string,
    to: string,
  ): { effects: Effect[]; members: string[] } | undefined {
    const zone = gate.zoneOf(from, true, program);
    const matters = (path: string): boolean =>
      zone === 'git'
        ? nestedGitFolderOf(path) !== undefined && !isGitProgram(program)
        : gate.unguardedKindOf(path) === 'output';
    if (zone !== 'guarded' && zone === gate.zoneOf(to, true) && !matters(from) && !matters(to)) return undefined;
    const [effects, members]: [Effect[], string[]] = [[], []];
    for (const { folder: parent, name, type } of walk(nodes, folder)) {
      const member = pathBelow(from, pathIn(parent, name));
      effects.push({ path: childPath(from, member), kind: 'remove', mode: type });
      effects.push({ path: childPath(to, member), kind: 'create', mode: type });
      if (type !== S_IFDIR) members.push(member);
    }
    return { effects, members };
  }

  function rename(
    call: Call,
    { name, newFolder: newFolderId, newName, flags }: Args<'rename'>,
  ): Promise<void> | undefined {
    if (flags & ~(sys.RENAME_NOREPLACE | sys.RENAME_EXCHANGE)) throw new SystemError(Errno.EINVAL);
    const exchanges = (flags & sys.RENAME_EXCHANGE) !== 0;
    const [folder, newFolder] = [folderFor(overlay, call, name), folderFor(overlay, call, newName, newFolderId)];
    const [path, to] = [pathIn(folder, name), pathIn(newFolder, newName)];
    const actor = callers.identify(call.tid, to);
    const source = existing(folder, name);
    const target = exchanges ? existing(newFolder, newName) : nodes.look(newFolder, newName);
    if (target && flags & sys.RENAME_NOREPLACE) throw new SystemError(Errno.EEXIST);
    if (target?.node === source.node) return undefined;
    if (target) noteOtherNames(overlay, target.node);

    const leaves: Effect = { path, kind: exchanges ? 'replace' : 'remove', mode: source.node.mode };
    const arrives: Effect = { path: to, kind: target ? 'replace' : 'create', mode: source.node.mode };
    const below = source.node instanceof Folder ? effectsBelow(actor, source.node, path, to) : undefined;
    const back = exchanges && target?.node instanceof Folder ? effectsBelow(actor, target.node, to, path) : undefined;
    const effects = [leaves, arrives].concat(below?.effects ?? [], back?.effects ?? []);
    const mutation: Mutation = { op: exchanges ? 'exchange' : 'rename', path, to, effects };
    gate.admit(actor, mutation, call);

    const moveOnDisk = (): void => sys.rename(nodes.fdOf(folder), name, nodes.fdOf(newFolder), newName, flags);
    const request: Rename = {
      actor,
      from: placeOf(folder, name, source.node, leaves),
      to: placeOf(newFolder, newName, target?.node, arrives),
      apply() {
        if (target && !exchanges) losingName(newFolder, newName, target, true, moveOnDisk);
        else moveOnDisk();
        if (target && exchanges) nodes.removeLink(target.node, newFolder, newName);
        nodes.removeLink(source.node, folder, name);
        nodes.events.touched(folder, name);
        moveIn(source.node, newFolder, newName);
        if (target && exchanges) moveIn(target.node, folder, name);
      },
      sourceChanged() {
        source.node.cached = false;
        source.node.sizeMayLag = true;
        nodes.changed(source.node, statNew(folder, name));
        notifier.contentChanged(source.node.id);
      },
    };
    if (!isRecorded(leaves) && !isRecorded(arrives)) request.apply();
    else if (exchanges) {
      saves.renamer.exchange(request, call);
      // What was known of the names in either folder is not true of what has come to them.
      for (const effect of effects.slice(2)) saves.context.files.forget(effect.path);
    } else if (source.node instanceof Folder) {
      renameFolder(saves.context, request, below?.members);
      handles.folderMoved(path, to);
    } else saves.renamer.rename(request, call);
    // The kernel moves its entry, with the time for which it may trust the old name.
    if (isPartysOwn(newFolder, newName) && !isPartysOwn(folder, name)) notifier.nameChanged(newFolderId, newName);
    return gate.applied(actor, mutation);
  }

  function moveIn(node: Node, folder: Folder, name: string): void {
    nodes.addLink(node, folder, name);
    nodes.changed(node, statNew(folder, name));
  }

  function removal(call: Call, op: Operation, name: string): Removal {
    // Whoever deletes the index means the folder to be without one, and that is the one to keep.
    const isListed = name === 'index' && nodes.look(nodes.folder(call.node), name) !== undefined;
    const folder = isListed ? nodes.folder(call.node) : folderFor(overlay, call, name);
    const actor = callers.identify(call.tid, pathIn(folder, name));
    const found = existing(folder, name);
    const effect: Effect = { path: pathIn(folder, name), kind: 'remove', mode: found.node.mode };
    return { folder, actor, found, effect, mutation: { op, path: effect.path, effects: [effect] } };
  }

  function isEmpty(folder: Folder): boolean {
    for (const { name } of walk(nodes, folder, () => false)) if (!isUnlisted(overlay, folder, name)) return false;
    return true;
  }

  return {
    mkdir(call, args) {
      const mode = newMode(overlay, nodes.folder(call.node), args);
      return make(call, 'mkdir', args.name, S_IFDIR | mode, (fd) => sys.makeFolder(fd, args.name, mode));
    },
    mknod(call, args) {
      const mode = newMode(overlay, nodes.folder(call.node), args);
      return make(call, 'mknod', args.name, mode, (fd) => sys.makeNode(fd, args.name, mode, args.rdev));
    },
    symlink: (call, { name, target }) =>
      make(call, 'symlink', name, S_IFLNK, (fd) => sys.makeSymlink(fd, name, target)),
    rename,
    renameWithFlags: rename,

    link(call, { source, name }) {
      const [node, folder] = [nodes.node(source), folderFor(overlay, call, name)];
      const { parent, path, mode } = node;
      if (!parent || path === undefined) throw new SystemError(Errno.ENOENT);
      // pnpm would take the mount for another disk, and move its store there. Told that links fail, it keeps the one that it has.
      if (isLinkProbe(path) && !nodes.look(nodes.root, '.pnpm-store')) throw new SystemError(Errno.EPERM);
      const actor = callers.identify(call.tid, pathIn(folder, name));
      noteOtherNames(overlay, node);
      const arrives: Effect = { path: pathIn(folder, name), kind: 'create', mode };
      const mutation: Mutation = {
        op: 'link',
        path,
        to: arrives.path,
        effects: [{ path, kind: 'change', mode }, arrives],
      };
      gate.admit(actor, mutation, call);
      sys.link(nodes.fdOf(parent), node.name, nodes.fdOf(folder), name);
      const stat = statNew(folder, name);
      nodes.changed(nodes.attach(folder, name, stat, node), stat);
      const following = gate.applied(actor, mutation);
      if (isRecorded(arrives)) saves.named(actor, 'link', placeOf(folder, name, node, arrives), path);
      const entry = entryFor(overlay, folder, name, node, stat);
      return following?.then(() => entry) ?? entry;
    },

    unlink(call, { name }) {
      const { folder, actor, found, effect, mutation } = removal(call, 'unlink', name);
      gate.admit(actor, mutation, call);
      const freeing = losingName(folder, name, found, false, () => {
        if (isRecorded(effect) && effect.allowance !== 'placeholder') {
          saves.remover.unlink(actor, placeOf(folder, name, found.node, effect), call);
          return;
        }
        sys.unlink(nodes.fdOf(folder), name);
        saves.context.files.forget(effect.path);
      });
      gate.applied(actor, mutation);
      return freeing;
    },

    rmdir(call, { name }) {
      const { folder, actor, found, effect, mutation } = removal(call, 'rmdir', name);
      // git tries every folder above a file that it removes. That is no attempt to change anything.
      const mayBeRefused = gate.denial(actor.session, effect.path) !== undefined;
      if (mayBeRefused && found.node instanceof Folder && !isEmpty(found.node)) throw new SystemError(Errno.ENOTEMPTY);
      gate.admit(actor, mutation, call);
      losingName(folder, name, found, false, () => sys.removeFolder(nodes.fdOf(folder), name));
      gate.applied(actor, mutation);
      const zone = zoneOnRecord(effect.unguarded);
      const before = folderIn({ file: found.node });
      if (isRecorded(effect)) recorder.record(actor, 'rmdir', effect.path, { before, zone });
    },
  };
}
