import type { Notice } from '../control/protocol.js';
import { printable } from './text.js';

/** `line 3`, or `lines 3-5, 9` */
export function describeLines(ranges: readonly (readonly [number, number])[]): string {
  const parts = ranges.slice(0, 8).map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
  const single = parts.length === 1 && !parts[0]?.includes('-');
  return `${single ? 'line' : 'lines'} ${parts.join(', ')}${ranges.length > parts.length ? ', …' : ''}`;
}

export function formatNotice(notice: Notice): string {
  const time = new Date(notice.time * 1000).toTimeString().slice(0, 8);
  const repeats = notice.count > 1 ? ` (${notice.count} times)` : '';
  const head = printable(`${time} ${notice.session} ${notice.kind} ${notice.path}${repeats}: ${notice.reason}`);
  return notice.next ? `${head}\n  Next: ${printable(notice.next)}` : head;
}

/** The text of `writefence why` and of the virtual file `why`. */
export function formatNotices(notices: readonly Notice[]): string {
  return notices.length === 0 ? 'No refusals, merges or notices.\n' : `${notices.map(formatNotice).join('\n')}\n`;
}
