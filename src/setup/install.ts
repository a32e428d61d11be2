import { rmdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { claude } from '../agents/claude.js';
import { codex } from '../agents/codex.js';
import { ADAPTERS } from '../agents/known.js';
import { messageOf, UserError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { folderOf, isInstalled, planHooks, type Scope } from './agent-hooks.js';
import { addAgentsNote, removeAgentsNote } from './agents-note.js';
import type { Step } from './file-edits.js';
import { addPreCommit, removePreCommit } from './pre-commit.js';
import { addConfig, removeConfig } from './starting-config.js';

export type Change = Omit<Step, 'apply'>;

function agentsFile(scope: Scope): string {
  return join(scope === 'global' ? folderOf(codex, scope) : scope.root, 'AGENTS.md');
}

export function install(scope: Scope): Change[] {
  const hooks = ADAPTERS.filter((adapter) => adapter === claude || isInstalled(adapter, scope)).map((adapter) => {
    const step = planHooks(adapter, scope, true);
    const asks = step.apply && (adapter === codex || (scope !== 'global' && adapter !== claude));
    return asks && adapter.trust ? { ...step, detail: `${step.detail}. ${adapter.trust}` } : step;
  });
  const agents = agentsFile(scope);
  if (scope !== 'global')
    return applyAll([addConfig(scope.root), addAgentsNote(agents), addPreCommit(scope.root), ...hooks]);
  const noCodex: Step = { path: agents, action: 'skipped', detail: 'Codex is not set up for this user' };
  return applyAll([isInstalled(codex, scope) ? addAgentsNote(agents) : noCodex, ...hooks]);
}

export function uninstall(scope: Scope): Change[] {
  const note = removeAgentsNote(agentsFile(scope));
  const hooks = ADAPTERS.map((adapter) => ({ ...planHooks(adapter, scope, false), folder: folderOf(adapter, scope) }));
  const steps = hooks.map(({ folder: _, ...step }) => step);
  const changes = applyAll(
    scope === 'global' ? [note, ...steps] : [removeConfig(scope.root), note, removePreCommit(scope.root), ...steps],
  );
  for (const { path, action, folder } of hooks) if (action === 'removed') removeEmptyFolders(dirname(path), folder);
  return changes.filter((change) => change.action !== 'unchanged');
}

function removeEmptyFolders(innermost: string, outermost: string): void {
  try {
    for (let folder = innermost; isWithin(folder, outermost); folder = dirname(folder)) rmdirSync(folder);
  } catch {
    // It holds more, or is a link.
  }
}

function applyAll(steps: readonly Step[]): Change[] {
  const changed: string[] = [];
  return steps.map(({ apply, ...change }) => {
    try {
      apply?.();
    } catch (error) {
      const sofar = changed.length > 0 ? `Changed so far: ${changed.join(', ')}` : 'Nothing was changed';
      throw new UserError(`cannot change ${change.path} (${messageOf(error)}). ${sofar}`);
    }
    if (apply) changed.push(change.path);
    return change;
  });
}
