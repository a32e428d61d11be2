/**
 * One content of a file: the first `size` bytes of blob number `blob`. Appending keeps the blob and raises the size;
 * any other change starts a new blob. A blob is copied to the state folder only when it is about to leave the tree.
 * `mode` is `st_mode` with its type bits; a symbolic link's content is its target.
 */
export interface Content {
  readonly blob: number;
  readonly size: number;
  readonly mode: number;
}

export function hasSameBytes(a: Content | undefined, b: Content | undefined): boolean {
  return a?.blob === b?.blob && a?.size === b?.size;
}
