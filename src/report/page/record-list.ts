import { byId, clipped, element, type PageElement } from './dom.js';
import { formatClock, formatDuration } from './format.js';
import { type Entry, subjectOf } from './model.js';

export const ROW_HEIGHT = 30;

/** The records in order. Only the rows in sight exist, however many there are. */
export class RecordList {
  private readonly viewport = byId('records');
  private entries: readonly Entry[] = [];
  private selected: Entry | undefined;

  constructor(private readonly select: (entry: Entry) => void) {
    this.viewport.addEventListener('scroll', () => this.drawRows());
    this.viewport.addEventListener('keydown', (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const next = this.entries[this.selected ? this.entries.indexOf(this.selected) + step : 0];
      if (next) select(next);
    });
  }

  show(entries: readonly Entry[]): void {
    this.entries = entries;
    byId('rows').style.height = `${entries.length * ROW_HEIGHT}px`;
    this.viewport.scrollTop = 0;
  }

  point(at: Entry | undefined): void {
    this.selected = at;
    const { viewport } = this;
    const top = (at ? this.entries.indexOf(at) : -1) * ROW_HEIGHT;
    const inSight = top >= viewport.scrollTop && top + ROW_HEIGHT <= viewport.scrollTop + viewport.clientHeight;
    if (top >= 0 && !inSight)
      viewport.scrollTop = top - Math.floor(viewport.clientHeight / ROW_HEIGHT / 2) * ROW_HEIGHT;
    this.drawRows();
  }

  private drawRows(): void {
    const first = Math.max(0, Math.floor(this.viewport.scrollTop / ROW_HEIGHT) - 10);
    const inSight = this.entries.slice(first, first + Math.ceil(this.viewport.clientHeight / ROW_HEIGHT) + 20);
    byId('rows').style.paddingTop = `${first * ROW_HEIGHT}px`;
    byId('rows').replaceChildren(...inSight.map((entry) => this.rowOf(entry)));
  }

  private rowOf(entry: Entry): PageElement {
    const row = element(
      'div',
      'row',
      element('i', `mark ${entry.mark}`),
      element('span', 'faint', formatClock(entry.start)),
      clipped('name', entry.author.name),
      element('span', 'faint', entry.op),
      clipped('mono', subjectOf(entry)),
      element('span', 'badges', ...badgesOf(entry)),
    );
    row.setAttribute('role', 'option');
    row.setAttribute('aria-selected', String(entry === this.selected));
    row.addEventListener('click', () => this.select(entry));
    return row;
  }
}

export function badgesOf({ waited, outcome, mark }: Entry): PageElement[] {
  return [
    ...(waited > 0 ? [element('span', 'badge waited', `waited ${formatDuration(waited)}`)] : []),
    ...(outcome === 'ok' ? [] : [element('span', `badge ${mark}`, outcome)]),
  ];
}
