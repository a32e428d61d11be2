import type { Holders } from '../control/protocol.js';
import { formatDuration } from './page/format.js';

/** The answer of `who`. */
export function describeHolders(holders: Holders): string[] {
  const { owners, unfinished, saving, lastWriter } = holders;
  const now = Date.now() / 1000;
  const facts = [
    ...owners.map(
      ({ session, label, by, note }) =>
        `owned by ${session}${label ? ` (${label})` : ''} through its ${by}${note ? `: ${note}` : ''}`,
    ),
    owners.length === 0 && 'owned by nobody',
    holders.free && 'free: every session may write it',
    holders.shared && 'shared: every writing session may change it',
    saving && `being saved by ${saving}`,
    ...unfinished.map(({ session, time }) => `unfinished work of ${session}, ${formatDuration(now - time)} old`),
    lastWriter && `last written by ${lastWriter}`,
  ];
  return [holders.path || '.', ...facts.filter(Boolean).map((fact) => `  ${fact}`)];
}
