import type { ReportData } from './data.js';
import { showDetail } from './detail.js';
import { browser, byId, element } from './dom.js';
import { formatClock, formatCount, formatDay, formatDuration } from './format.js';
import { lanesOf } from './lanes.js';
import { contendedFiles, type Entry, type Filter, inScope, isKind, type Span, spanOf, unpack } from './model.js';
import { showContended, showTotals } from './overview.js';
import { RecordList } from './record-list.js';
import { Timeline } from './timeline.js';

const NO_FILTER: Filter = { session: '', path: '', exactPath: false, kind: undefined, reads: true, zoom: undefined };

class ReportPage {
  private readonly entries: Entry[];
  private readonly contended;
  private filter = NO_FILTER;
  private selected: Entry | undefined;
  private readonly list = new RecordList((entry) => this.select(entry));
  private readonly timeline = new Timeline({
    select: (entry) => this.select(entry),
    zoom: (zoom) => this.refilter({ zoom }),
    toggleSession: (session) => this.refilter({ session: session === this.filter.session ? '' : session }),
  });

  constructor(private readonly data: ReportData) {
    this.entries = unpack(data);
    const uncontended = new Set(data.uncontended);
    this.contended = contendedFiles(this.entries.filter(({ seq }) => !uncontended.has(seq)));
    this.selected = this.entries.findLast((entry) => entry.mark === 'merged' || entry.mark === 'refused');
  }

  start(): void {
    const sessions = [...new Set(this.data.sessions.map(({ name }) => name))].sort();
    this.showHeading(sessions.length);
    const options = ['', ...sessions].map((session) => {
      const option = element('option', '', session || 'All sessions');
      option.value = session;
      return option;
    });
    byId('session').replaceChildren(...options);
    byId('session').addEventListener('change', () => this.refilter({ session: byId('session').value }));
    byId('path').addEventListener('input', () => this.refilter({ path: byId('path').value, exactPath: false }));
    byId('reads').addEventListener('change', () => this.refilter({ reads: byId('reads').checked }));
    byId('unzoom').addEventListener('click', () => this.refilter({ zoom: undefined }));
    byId('clear').addEventListener('click', () => this.refilter(NO_FILTER));
    browser.addEventListener('resize', () => this.refilter({}));
    browser.matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.refilter({}));
    this.refilter({});
  }

  private showHeading(sessions: number): void {
    const [from, to] = spanOf(this.entries);
    const { root, truncated } = this.data;
    byId('tree').textContent = root.slice(root.lastIndexOf('/') + 1) || root;
    byId('tree').title = root;
    byId('period').textContent = [
      `${formatDay(from)}, ${formatClock(from)}`,
      formatDuration(to - from),
      `${formatCount(sessions)} ${sessions === 1 ? 'session' : 'sessions'}`,
      ...(truncated ? [`only the newest ${formatCount(this.entries.length)} records`] : []),
    ].join(' · ');
  }

  private refilter(change: Partial<Filter>): void {
    this.filter = { ...this.filter, ...change };
    const { filter } = this;
    const { session, path, kind, reads, zoom } = filter;
    const scope = inScope(this.entries, filter);
    const shown = scope.filter((entry) => (kind ? isKind(entry, kind) : reads || entry.mark !== 'read'));

    byId('session').value = session;
    if (byId('path').value !== path) byId('path').value = path;
    byId('reads').checked = reads;
    byId('unzoom').hidden = !zoom;
    byId('clear').hidden = !session && !path && !kind && reads && !zoom;
    byId('record-count').textContent = formatCount(shown.length);

    showTotals(scope, filter, (next) => this.refilter(next));
    showContended(this.contended, filter, (next) => this.refilter(next));
    this.timeline.show(lanesOf(shown), zoom ?? withMargins(spanOf(scope)), session);
    this.list.show(shown);
    this.select(this.selected && shown.includes(this.selected) ? this.selected : undefined);
  }

  private select(entry: Entry | undefined): void {
    this.selected = entry;
    this.timeline.point(entry);
    this.list.point(entry);
    showDetail(entry);
  }
}

function withMargins([from, to]: Span): Span {
  const margin = Math.max((to - from) * 0.025, 0.005);
  return [from - margin, to + margin];
}

new ReportPage(JSON.parse(byId('data').textContent)).start();
