import { byId, clipped, element, type PageElement, toggle } from './dom.js';
import { formatCount, formatDuration } from './format.js';
import { type ContendedFile, type Entry, type Filter, isChosen, isKind, type Kind, pathTest } from './model.js';

const FILES_SHOWN = 200;

const TOTALS: readonly (readonly [Kind, string])[] = [
  ['change', 'Changes'],
  ['commit', 'Commits'],
  ['waited', 'Waits'],
  ['merged', 'Merges'],
  ['refused', 'Refusals'],
];

type Refilter = (change: Partial<Filter>) => void;

/** The totals are the legend of the marks too, and each filters by its kind. */
export function showTotals(entries: readonly Entry[], filter: Filter, refilter: Refilter): void {
  const tiles = TOTALS.map(([kind, title]) => {
    const ofKind = entries.filter((entry) => isKind(entry, kind));
    return toggle(
      `card total ${kind}`,
      filter.kind === kind,
      () => refilter({ kind: filter.kind === kind ? undefined : kind }),
      element('span', 'faint', element('i', `mark ${kind}`), title),
      element(
        'span',
        '',
        element('b', '', formatCount(ofKind.length)),
        element('span', 'faint small', remarkOn(kind, ofKind)),
      ),
    );
  });
  byId('totals').replaceChildren(...tiles);
}

function remarkOn(kind: Kind, entries: readonly Entry[]): string {
  if (entries.length === 0 || kind === 'commit') return '';
  if (kind === 'waited') return `${formatDuration(entries.reduce((sum, entry) => sum + entry.waited, 0))} in all`;
  const warned = entries.filter((entry) => entry.outcome === 'warned').length;
  if (warned > 0) return `${formatCount(warned)} only warned`;
  const paths = new Set(entries.map((entry) => entry.to || entry.path)).size;
  return `on ${formatCount(paths)} ${paths === 1 ? 'path' : 'paths'}`;
}

export function showContended(all: readonly ContendedFile[], filter: Filter, refilter: Refilter): void {
  const fits = filter.exactPath ? () => true : pathTest(filter);
  const files = all.filter(
    (file) => fits(file.path) && [...file.sessions].some((session) => isChosen(session, filter)),
  );
  const rows = files.slice(0, FILES_SHOWN).map((file) => {
    const chosen = filter.exactPath && filter.path === file.path;
    return toggle(
      'file',
      chosen,
      () => refilter({ path: chosen ? '' : file.path, exactPath: !chosen }),
      clipped('mono', file.path),
      element('span', 'badges', ...tallies(file)),
      clipped(
        'faint small',
        [...file.sessions]
          .slice(0, 20)
          .map(({ name }) => name)
          .join(', '),
      ),
    );
  });
  const rest = files.length - rows.length;
  if (rest > 0) rows.push(element('p', 'note', `And ${formatCount(rest)} more. Filter by path to find them.`));
  if (rows.length === 0) rows.push(element('p', 'note', 'No file was contended.'));
  byId('files').replaceChildren(...rows);
  byId('file-count').textContent = formatCount(files.length);
}

function tallies(file: ContendedFile): PageElement[] {
  return (['waited', 'merged', 'refused'] as const)
    .filter((kind) => file[kind] > 0)
    .map((kind) => {
      const tally = element('span', `badge ${kind}`, element('i', `mark ${kind}`), formatCount(file[kind]));
      tally.title = `${file[kind]} ${kind}`;
      return tally;
    });
}
