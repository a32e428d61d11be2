import { shellWord } from '../common/text.js';
import { type Operation, UNDERNEATH } from '../ledger/record.js';
import { isFolder, isSymlink, type Stat } from '../linux/stat.js';
import type { UnderneathListener } from '../overlay/underneath.js';
import { isInGitFolder } from '../policy/names.js';
import { shapeOf } from '../saves/files.js';
import { standIn } from '../sessions/actor.js';
import { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';

function operationOf(what: 'content' | 'mode', stat: Stat | undefined, wasFolder: boolean): Operation {
  if (!stat) return wasFolder ? 'rmdir' : 'unlink';
  if (what === 'mode') return 'chmod';
  return isFolder(stat.mode) ? 'mkdir' : isSymlink(stat.mode) ? 'symlink' : 'write';
}

/** Enters changes made underneath the mount in the ledger, and in the history that saves are judged by. */
export function underneathListener(fence: Fence): UnderneathListener {
  const actor = standIn(new Session(UNDERNEATH, 0, 0), '');
  return {
    changed(path, what, stat, wasFolder) {
      const { files, recorder, work, gate } = fence;
      fence.pathChanged(path);
      if (isInGitFolder(path)) return;
      if (what === 'content') fence.saves.cutShort(path);
      const file = shapeOf(stat);
      const versioned = what === 'content' && !gate.looksFree(path, false);
      const before = versioned ? files.find(path).current.content : undefined;
      if (what === 'content') files.changedUnderneath(path, file);
      const after = versioned && file ? files.at(path, file).current.content : undefined;
      if (recorder.hasRoom())
        recorder.record(actor, operationOf(what, stat, wasFolder), path, { bytes: file?.size ?? 0, before, after });
      for (const { session } of versioned ? work.of(path) : []) {
        const reason = 'it was changed underneath the mount, where nothing is guarded';
        recorder.tell(session.name, {
          kind: 'notice',
          path,
          other: UNDERNEATH,
          reason,
          next: `check that your change is still there; \`writefence history ${shellWord(path)}\` lists your version`,
        });
      }
    },
    matters: (folder) => !isInGitFolder(folder) && (folder === '' || !fence.gate.looksFree(folder, true)),
    logFailure: (what, error) => fence.foundations.log.failure(what, error),
  };
}
