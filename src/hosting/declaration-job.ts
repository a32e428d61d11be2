import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readFoundFile } from '../plan/read/text-file.js';
import { type Brief, declaredWrites } from './declaration.js';

/** `underneath` leads to the tree's root without passing through the mount. */
export function readDeclaration({ underneath, ...brief }: Brief & { underneath: string }): string[] | undefined {
  const orNone = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch {
      return undefined;
    }
  };
  return declaredWrites(brief, {
    read: (path) => orNone(() => readFoundFile(join(underneath, path), path).text),
    list: (folder) => orNone(() => readdirSync(join(underneath, folder))) ?? [],
  });
}
