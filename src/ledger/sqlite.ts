import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import type Database from 'better-sqlite3';
import { UserError } from '../common/errors.js';
import { shellWord } from '../common/text.js';

// The one place that loads SQLite. Its paths hold from `src/ledger`, `dist/ledger` and the bundles in `dist/daemon`.

const SHIPPED = 'better-sqlite3';
const BUILT = '../../node_modules/.built-sqlite/lib/node_modules/better-sqlite3';
const BUILDER = fileURLToPath(new URL('../../scripts/provide-sqlite.sh', import.meta.url));

export const SQLITE_MISSING = `no SQLite binding is installed that Node ${process.version} can load`;
export const SQLITE_CURE = `Run \`sh ${shellWord(BUILDER)}\`, which may need python3, make and g++`;

function tryLoading(name: string): typeof Database | undefined {
  try {
    const Sqlite: typeof Database = createRequire(import.meta.url)(name);
    // The binding is loaded by the first connection.
    new Sqlite(':memory:').close();
    return Sqlite;
  } catch {
    return undefined;
  }
}

// The shipped binary does not throw under an older Node: it crashes it.
const takesShipped = Number(process.versions.napi) >= 10;

// On import, so that the ledger's thread does this while the rest of the daemon loads.
const loaded = (takesShipped ? tryLoading(SHIPPED) : undefined) ?? tryLoading(BUILT);

export const hasSqlite = loaded !== undefined;

/** The class of connections. Without a binding it throws, with the cure. */
export function sqlite(): typeof Database {
  if (!loaded) throw new UserError(`${SQLITE_MISSING}. ${SQLITE_CURE}`);
  return loaded;
}
