import { byId, element, type PageElement } from './dom.js';
import { formatClock, formatCount, formatDay } from './format.js';
import { type Entry, subjectOf } from './model.js';
import { badgesOf } from './record-list.js';

const LINE_KINDS: Record<string, string> = { '@': 'hunk', '+': 'added', '-': 'removed', ' ': 'same' };

export function showDetail(entry: Entry | undefined): void {
  const panel = byId('detail');
  panel.scrollTop = 0;
  if (!entry) {
    panel.replaceChildren(element('p', 'note', 'Click a mark or a record to see what it changed.'));
    return;
  }
  const facts = [
    `${entry.op} by ${entry.author.name}${entry.process ? ` (${entry.process})` : ''}`,
    `${formatDay(entry.start)}, ${formatClock(entry.start, 3)}`,
    entry.bytes > 0 && `${formatCount(entry.bytes)} B`,
    `#${entry.seq}`,
  ];
  panel.replaceChildren(
    element(
      'div',
      'summary',
      element('h3', 'mono', subjectOf(entry), ' ', ...badgesOf(entry)),
      element('p', 'faint small', facts.filter(Boolean).join(' · ')),
      ...(entry.reason ? [element('p', `reason ${entry.mark}`, entry.reason)] : []),
    ),
    ...changeOf(entry),
  );
}

function changeOf({ change, outcome }: Entry): PageElement[] {
  if (!change.startsWith('@')) return change ? [element('p', 'note', change)] : [];
  const caption = outcome === 'refused' ? [element('p', 'caption faint small', 'What it would have changed:')] : [];
  return [...caption, element('div', 'diff mono', ...diffLines(change))];
}

function diffLines(diff: string): PageElement[] {
  let [before, after] = [0, 0];
  return diff.split('\n').map((line) => {
    const kind = LINE_KINDS[line.charAt(0)] ?? 'remark';
    if (kind === 'hunk') [before = 0, after = 0] = (line.match(/(?<=[-+])\d+/g) ?? []).map(Number);
    return element(
      'div',
      `line ${kind}`,
      element('span', 'number', kind === 'removed' || kind === 'same' ? String(before++) : ''),
      element('span', 'number', kind === 'added' || kind === 'same' ? String(after++) : ''),
      element('span', 'code', line),
    );
  });
}
