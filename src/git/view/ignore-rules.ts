import { baseName, parentPath } from '../../common/paths.js';
import { type Bytes, bytesIn } from '../../overlay/view.js';
import type { GitContext } from '../context.js';
import type { Repository } from '../repository.js';

export const isIgnoreFile = (path: string): boolean => baseName(path) === '.gitignore';

/**
 * The repository's `info/exclude`, with the true rules of these ignore files. A view lacks others' new rules, and its
 * `git add -A` must still not take the output or the secrets that those are for.
 */
export function excludesWith({ tree }: GitContext, repository: Repository, ignoreFiles: readonly string[]): Bytes {
  const textOf = (path: string): string => tree.read(path)?.toString('latin1') ?? '';
  const rules = ignoreFiles
    .toSorted((a, b) => a.length - b.length)
    .flatMap((path) => {
      const folder = Buffer.from(parentPath(repository.repositoryPath(path))).toString('latin1');
      const root = folder === '' ? '' : `/${folder.replace(/[\\*?[]/g, '\\$&')}`;
      const lines = textOf(path)
        .replace(/^\xef\xbb\xbf/, '')
        .split(/\r?\n/);
      return lines
        .filter((line) => /^[^#]/.test(line) && line.trim() !== '')
        .map((line) => {
          const [, negation, pattern = ''] = /^(!?)(.*)$/s.exec(line) ?? [];
          const isAnchored = /\/[^/ ]/.test(pattern);
          return `${negation}${root}/${isAnchored ? pattern.replace(/^\//, '') : `**/${pattern}`}`;
        });
    });
  return bytesIn(Buffer.from([textOf(repository.commonPath('info/exclude')), ...rules, ''].join('\n'), 'latin1'));
}
