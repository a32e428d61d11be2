#!/usr/bin/env node
import { codeOf, Exit, messageOf, UserError } from '../common/errors.js';
import { warn } from './output.js';

/** Agents call `status`, `hook` and `isolate` all the time, and loading the parser takes longer than answering them. */
async function dispatch(args: readonly string[]): Promise<void> {
  const folder = args[0] === '-C' ? args[1] : undefined;
  const [command, ...rest] = args.slice(folder === undefined ? 0 : 2);
  if (command === 'hook' && rest.length === 0) return (await import('../setup/hook.js')).runHook(folder);
  if (command === 'status' && rest.every((arg) => arg === '--json')) {
    return (await import('./print-status.js')).printStatus(folder, { json: rest.length > 0 });
  }
  if (command === 'isolate' && rest[0] === '--' && rest[1] !== undefined)
    return (await import('./run-isolated.js')).runIsolated(folder, {}, [rest[1], ...rest.slice(2)]);
  return (await import('./program.js')).runCli(args);
}

process.stdout.on('error', (error) => {
  if (codeOf(error) !== 'EPIPE') warn(messageOf(error));
  process.exit(codeOf(error) === 'EPIPE' ? Exit.clean : Exit.failure);
});
try {
  await dispatch(process.argv.slice(2));
} catch (error) {
  warn(messageOf(error));
  process.exitCode = error instanceof UserError ? error.exitCode : Exit.failure;
}
