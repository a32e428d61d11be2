import { unmountFuse } from '../fuse/fusermount.js';
import { runGit } from '../git/run-git.js';
import { judge, losses } from '../judging/jobs.js';
import { partingJobs } from '../parting/jobs.js';
import { pack, sweepPieces } from '../store/packing.js';

/** zod takes a while to load, and many trees have no config. The build leaves this module out of the bundle. */
const loadConfigReader = () => import('../policy/config.js');

/** Whatever would stall the serving thread: diffs, large copies, and starting processes. */
export const helperJobs = {
  ready: async (hasConfig: boolean) => void (hasConfig && (await loadConfigReader())),
  judge,
  losses,
  ...partingJobs,
  pack,
  sweepPieces,
  runGit,
  parseConfig: async (text: string) => (await loadConfigReader()).parseConfig(text),
  unmount: unmountFuse,
};

export type HelperJobs = typeof helperJobs;
