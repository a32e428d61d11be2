import type { FileUse } from './protocol.js';

/** The files of a patch in the format of `apply_patch`. Plugins carry this function's text, so it stands alone. */
export function filesOfPatch(patch: string): FileUse[] {
  const headings = patch.matchAll(/^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): (.+)$/gm);
  return [...headings].map(([, action, path = '']) => ({
    path: path.trim(),
    use: action === 'Update File' ? 'edit' : 'write',
  }));
}
