import { someOf } from '../common/text.js';
import type { WaitingRefusal } from '../control/protocol.js';
import { formatDuration } from './page/format.js';

export const REFUSAL_COLUMNS = ['REFUSED', 'NEEDS A GRANT OF', 'OWNED BY', 'TRIES', 'SINCE'];

/** All that a grant would open. */
export function wantedBy({ path, wholeFolder, lifts, parents }: WaitingRefusal): string {
  const wanted = wholeFolder ? `all of ${path}/` : path;
  const beyond = lifts.filter((pattern) => pattern !== path);
  return [
    beyond.length > 0 ? `${beyond.join(', ')} (excluded), for ${wanted}` : wanted,
    ...(parents.length > 0 ? [`(to ${someOf(parents)} too)`] : []),
  ].join(' ');
}

export function refusalCells(refusal: WaitingRefusal, now: number): string[][] {
  const { session, owners, count, since } = refusal;
  return [[session], [wantedBy(refusal)], [someOf(owners, 3) || '-'], [String(count)], [formatDuration(now - since)]];
}
