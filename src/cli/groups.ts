import type { Command } from 'commander';

export interface CommandGroup {
  readonly commands: readonly string[];
  load(): Promise<{ register(program: Command): void }>;
}

/** The commands that are loaded together. */
export const COMMAND_GROUPS: readonly CommandGroup[] = [
  { commands: ['mount', 'unmount', 'run'], load: () => import('./commands/mounting.js') },
  {
    commands: ['attach', 'claim', 'release', 'overwrite', 'grant', 'revoke', 'label'],
    load: () => import('./commands/rights.js'),
  },
  { commands: ['status'], load: () => import('./commands/status.js') },
  { commands: ['why', 'who'], load: () => import('./commands/asking.js') },
  { commands: ['watch', 'report'], load: () => import('./commands/watching.js') },
  { commands: ['log', 'export'], load: () => import('./commands/ledger.js') },
  { commands: ['history', 'show', 'restore', 'diff', 'undo', 'gc'], load: () => import('./commands/versions.js') },
  { commands: ['blame'], load: () => import('./commands/blame.js') },
  { commands: ['check', 'verify', 'commit'], load: () => import('./commands/review.js') },
  { commands: ['isolate'], load: () => import('./commands/isolating.js') },
  { commands: ['branch'], load: () => import('./commands/branch.js') },
  { commands: ['plan', 'waves', 'audit', 'probe'], load: () => import('./commands/plans.js') },
  { commands: ['doctor', 'init', 'uninstall', 'hook', 'mcp'], load: () => import('./commands/setup.js') },
];
