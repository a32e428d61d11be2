import { type Dirent, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { ask } from '../client/control.js';
import { childPath } from '../common/paths.js';
import type { Namespace } from './namespace.js';

const NAMES_PER_REQUEST = 200;
const MAX_COMPARED_BYTES = 64 * 1024 * 1024;

type Layers = Namespace['layers'];

function entriesOf(layer: string, folder: string): Dirent[] {
  const path = `${layer}/${folder}/`;
  return existsSync(path) ? readdirSync(path, { withFileTypes: true }) : [];
}

/** A file is copied to the upper layer when it is opened to write, whether or not it then changes. */
function differs({ lower, merged }: Layers, path: string): boolean {
  const [before, after] = [`${lower}/${path}`, `${merged}/${path}`];
  if (![before, after].every((each) => lstatSync(each, { throwIfNoEntry: false }))) return true;
  const [old, now] = [lstatSync(before), lstatSync(after)];
  if (old.mode !== now.mode || old.size !== now.size || old.size > MAX_COMPARED_BYTES) return true;
  if (old.isSymbolicLink()) return readlinkSync(before) !== readlinkSync(after);
  return old.isFile() && !readFileSync(before).equals(readFileSync(after));
}

/** The changes that git would have shown. A folder that is gone stands for its files. */
export function findChanges(root: string, layers: Layers, folder = ''): string[] {
  const written = entriesOf(layers.upper, folder).filter((entry) => !entry.isCharacterDevice());
  const left = new Set(entriesOf(layers.merged, folder).map(({ name }) => name));
  const entries = [...written, ...entriesOf(layers.lower, folder).filter(({ name }) => !left.has(name))];
  const changes: string[] = [];
  for (let at = 0; at < entries.length; at += NAMES_PER_REQUEST) {
    const some = entries.slice(at, at + NAMES_PER_REQUEST);
    const pathOf = ({ name }: Dirent): string => childPath(folder, name);
    const files = some.filter((entry) => !entry.isDirectory()).map(pathOf);
    const folders = some.filter((entry) => entry.isDirectory()).map(pathOf);
    const counted = new Set(ask(root, 'committable', { files, folders }));
    for (const entry of some.filter((each) => counted.has(pathOf(each)))) {
      const path = pathOf(entry);
      if (!left.has(entry.name)) changes.push(path);
      else if (entry.isDirectory()) for (const below of findChanges(root, layers, path)) changes.push(below);
      else if (differs(layers, path)) changes.push(path);
    }
  }
  return changes;
}

/** Whether git has committed, stashed or switched branches. */
export function hasMovedRefs({ upper }: Layers): boolean {
  return ['HEAD', 'logs', 'reftable'].some((name) => existsSync(`${upper}/.git/${name}`));
}
