import { browser, byId, type Canvas, clipped, element, type PageElement, type PageEvent, toggle } from './dom.js';
import { formatClock, formatCount, formatDuration } from './format.js';
import { busiestLanes, captionOf, type Lane } from './lanes.js';
import { type Entry, type Span, subjectOf } from './model.js';
import { AXIS_HEIGHT, LANE_HEIGHT, LAYERS, Painter } from './painter.js';

/** How far from a mark, in pixels, the pointer still means it. */
const REACH = 8;
const SHORTEST_ZOOM = 0.002;

export interface TimelineActions {
  select(entry: Entry): void;
  zoom(span: Span | undefined): void;
  toggleSession(session: string): void;
}

/** The swim lanes: hover to see a record, click to select it, drag to zoom. */
export class Timeline {
  private readonly canvas = byId('canvas') as Canvas;
  private lanes: Lane[] = [];
  private painter: Painter | undefined;
  private dragFrom: number | undefined;

  constructor(private readonly actions: TimelineActions) {
    this.canvas.addEventListener('pointerdown', (event) => {
      this.dragFrom = this.pointOf(event).x;
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener('pointermove', (event) => this.track(event));
    this.canvas.addEventListener('pointerup', (event) => this.release(event));
    this.canvas.addEventListener('pointercancel', () => this.rest());
    this.canvas.addEventListener('pointerleave', () => this.rest());
  }

  show(all: readonly Lane[], span: Span, session: string): void {
    this.lanes = busiestLanes(all);
    byId('lanes').replaceChildren(...this.lanes.map((lane) => this.headOf(lane, session)));
    const more = all.length - this.lanes.length;
    byId('lanes-note').textContent =
      all.length === 0
        ? 'No records match.'
        : more > 0
          ? `${formatCount(more)} quieter sessions are not drawn. Zoom in or filter to see them.`
          : '';
    this.painter = new Painter(this.canvas, this.lanes, span);
    if (all.length > 0) this.painter.paint();
  }

  point(at: Entry | undefined): void {
    const lane = this.lanes.findIndex(({ session }) => session === at?.author);
    const ring = byId('ring');
    ring.hidden = lane < 0;
    if (!at || !this.painter) return;
    ring.style.left = `${this.painter.xOf(at.start)}px`;
    ring.style.top = `${this.painter.yOf(lane)}px`;
  }

  /** A lane's name, after a guide line for each of its ancestors. */
  private headOf(lane: Lane, chosen: string): PageElement {
    const { name } = lane.session;
    return toggle(
      'lane',
      name === chosen,
      () => this.actions.toggleSession(name),
      ...Array.from({ length: lane.depth }, () => element('i', 'guide')),
      element('span', 'title', clipped('name', name), clipped('faint small', captionOf(lane))),
    );
  }

  private pointOf(event: PageEvent): { x: number; y: number } {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: Math.max(0, Math.min(this.canvas.clientWidth, event.clientX - left)), y: event.clientY - top };
  }

  /** Of the marks within reach, the nearest in the topmost layer. */
  private entryAt(event: PageEvent): Entry | undefined {
    const { x, y } = this.pointOf(event);
    const { painter } = this;
    if (!painter) return undefined;
    let [best, bestScore]: [Entry | undefined, number] = [undefined, -Infinity];
    for (const entry of this.lanes[Math.floor((y - AXIS_HEIGHT) / LANE_HEIGHT)]?.entries ?? []) {
      const distance = Math.max(painter.xOf(entry.start - entry.waited) - x, x - painter.xOf(entry.end), 0);
      const score = LAYERS.indexOf(entry.mark) * REACH - distance;
      if (distance <= REACH && score >= bestScore) [best, bestScore] = [entry, score];
    }
    return best;
  }

  private track(event: PageEvent): void {
    const { x } = this.pointOf(event);
    const [brush, tip] = [byId('brush'), byId('tip')];
    const from = this.dragFrom ?? x;
    brush.hidden = Math.abs(x - from) < REACH;
    brush.style.left = `${Math.min(x, from)}px`;
    brush.style.width = `${Math.abs(x - from)}px`;

    const entry = brush.hidden ? this.entryAt(event) : undefined;
    tip.hidden = !entry;
    this.canvas.style.cursor = entry ? 'pointer' : 'crosshair';
    if (!entry) return;
    const facts = [formatClock(entry.start, 3), entry.op, entry.outcome !== 'ok' && entry.outcome];
    if (entry.waited > 0) facts.push(`waited ${formatDuration(entry.waited)}`);
    tip.replaceChildren(clipped('mono', subjectOf(entry)), element('span', 'faint', facts.filter(Boolean).join(' · ')));
    tip.style.left = `${Math.min(event.clientX + 12, browser.innerWidth - tip.clientWidth - 24)}px`;
    tip.style.top = `${event.clientY + 18}px`;
  }

  private release(event: PageEvent): void {
    const [from, to] = [this.dragFrom, this.pointOf(event).x];
    this.rest();
    if (from === undefined || !this.painter) return;
    if (Math.abs(to - from) >= REACH) {
      const [start, end] = [this.painter.timeAt(Math.min(from, to)), this.painter.timeAt(Math.max(from, to))];
      this.actions.zoom([start, Math.max(end, start + SHORTEST_ZOOM)]);
      return;
    }
    const entry = this.entryAt(event);
    if (entry) this.actions.select(entry);
  }

  private rest(): void {
    this.dragFrom = undefined;
    byId('brush').hidden = true;
    byId('tip').hidden = true;
  }
}
