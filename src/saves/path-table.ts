import { childPath, isWithin, pathBelow } from '../common/paths.js';

/** Things that are under way, by path. They follow a folder that is renamed. */
export class PathTable<T extends { path: string }> extends Map<string, T> {
  /** Gives those that have moved. */
  moveFolder(from: string, to: string): T[] {
    const moved = [...this.values()].filter(({ path }) => isWithin(path, from));
    for (const item of moved) {
      this.delete(item.path);
      item.path = childPath(to, pathBelow(from, item.path));
      this.set(item.path, item);
    }
    return moved;
  }
}
