import type { KeptVersion } from '../judging/job-types.js';
import type { Version } from '../knowledge/file-record.js';
import type { VersionStore } from '../store/store.js';

/** The versions as the helper thread reads them. A file that is gone for a while is compared with what comes back. */
export function keptVersions(store: VersionStore, versions: readonly Version[]): KeptVersion[] {
  return versions
    .filter(({ content }, index) => content || index === 0)
    .map(({ tick, content, authors, holders }) => ({
      tick,
      authors,
      holders,
      source: content ? { ...store.filesOf(content), size: content.size } : { file: '', size: 0 },
    }));
}
