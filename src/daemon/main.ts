import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Exit, exitCodeOf, messageOf } from '../common/errors.js';
import { stateFolderOf } from '../common/state-folder.js';
import type { MountOptions, StartupReport } from '../control/launch.js';
import { CONFIG_FILE } from '../control/protocol.js';
import type { HelperJobs } from './helper-jobs.js';
import type { LedgerJobs } from './ledger-jobs.js';
import { Thread } from './thread.js';

// The daemon's entry. It starts its threads first, so that they load while the rest of it does.
// The build bundles each thread's code into one file, which loads faster.
// All code is loaded before the mount, because writefence may itself be installed inside the tree.

const options: MountOptions = JSON.parse(process.argv[2] ?? '{}');
const state = stateFolderOf(options.root);
const helper = new Thread<HelperJobs>(new URL('./helper-thread.js', import.meta.url));
const ledger = new Thread<LedgerJobs>(new URL('./ledger-thread.js', import.meta.url), state);
process.title = `writefence ${options.root}`;

async function start(): Promise<StartupReport> {
  try {
    const threads = Promise.all([
      helper.call('ready', existsSync(join(options.root, CONFIG_FILE))),
      ledger.call('ready', undefined),
    ]);
    const [{ runDaemon }] = await Promise.all([import('./daemon.js'), threads]);
    return await runDaemon(options, state, helper, ledger);
  } catch (error) {
    return { error: messageOf(error), exitCode: exitCodeOf(error) ?? Exit.failure };
  }
}

const report = await start();
const serves = 'pid' in report && !report.alreadyMounted;
process.send?.(report, undefined, undefined, () => serves || process.exit('error' in report ? report.exitCode : 0));
