import { unmountFuse } from '../fuse/fusermount.js';
import type { readDeclaration } from '../hosting/declaration-job.js';
import { judge, losses } from '../judging/jobs.js';
import { partingJobs } from '../parting/jobs.js';
import { pack, sweepPieces } from '../store/packing.js';

// zod and yaml take a while to load, and many trees need neither. The build leaves these modules out of the bundle.
const loadConfigReader = () => import('../policy/config.js');
const loadDeclarationReader = () => import('../hosting/declaration-job.js');

/** Whatever would stall the serving thread: diffs, large copies and `fusermount3`. */
export const helperJobs = {
  ready: async (hasConfig: boolean) => void (hasConfig && (await loadConfigReader())),
  judge,
  losses,
  ...partingJobs,
  pack,
  sweepPieces,
  parseConfig: async (text: string) => (await loadConfigReader()).parseConfig(text),
  readDeclaration: async (brief: Parameters<typeof readDeclaration>[0]) =>
    (await loadDeclarationReader()).readDeclaration(brief),
  unmount: unmountFuse,
};

export type HelperJobs = typeof helperJobs;
