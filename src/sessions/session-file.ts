import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { messageOf, UserError } from '../common/errors.js';
import type { StoredSession } from './session.js';

const BOOT_ID = readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim();

/** The sessions that the last daemon left. Stamps and process ids mean nothing after a reboot. */
export function loadSessions(file: string): StoredSession[] {
  if (!existsSync(file)) return [];
  try {
    const { boot, sessions } = JSON.parse(readFileSync(file, 'utf8'));
    if (typeof boot !== 'string' || !Array.isArray(sessions)) throw new Error('it lists no sessions');
    return boot === BOOT_ID ? sessions : [];
  } catch (error) {
    // A power cut may have done it. Otherwise live sessions would go on as guests, without their write sets.
    if (statSync(file).mtimeMs < Date.now() - uptime() * 1000) return [];
    throw new UserError(`${file} is damaged (${messageOf(error)}). End the running agents and delete it`);
  }
}

export function saveSessions(file: string, sessions: StoredSession[]): void {
  try {
    writeFileSync(`${file}.new`, JSON.stringify({ boot: BOOT_ID, sessions }), { mode: 0o600 });
    renameSync(`${file}.new`, file);
  } catch (error) {
    throw new UserError(`cannot record the session (${messageOf(error)}). The disk that holds ${file} may be full`);
  }
}
