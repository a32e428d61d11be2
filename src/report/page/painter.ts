import { ticksOf } from './axis.js';
import { browser, type Canvas, type Pen } from './dom.js';
import type { Lane } from './lanes.js';
import type { Entry, Mark, Span } from './model.js';

export const AXIS_HEIGHT = 28;
export const LANE_HEIGHT = 46;
const TICK_SPACING = 120;

/** From the bottom layer to the top. */
export const LAYERS: readonly Mark[] = ['read', 'change', 'commit', 'merged', 'refused'];

/** Draws one picture of the lanes. Marks that fall on the same pixels are drawn once, so its cost is bound by its size. */
export class Painter {
  private readonly pen: Pen;
  private readonly width: number;
  private readonly styles = browser.getComputedStyle(browser.document.body);

  constructor(
    canvas: Canvas,
    private readonly lanes: readonly Lane[],
    private readonly span: Span,
  ) {
    const ratio = Math.min(2, browser.devicePixelRatio);
    const height = AXIS_HEIGHT + lanes.length * LANE_HEIGHT;
    canvas.style.height = `${height}px`;
    this.width = canvas.clientWidth;
    canvas.width = this.width * ratio;
    canvas.height = height * ratio;
    this.pen = canvas.getContext('2d');
    this.pen.scale(ratio, ratio);
  }

  xOf(time: number): number {
    const x = ((time - this.span[0]) / (this.span[1] - this.span[0])) * this.width;
    return Math.round(Math.max(-20, Math.min(this.width + 20, x)));
  }

  timeAt(x: number): number {
    return this.span[0] + (x / this.width) * (this.span[1] - this.span[0]);
  }

  yOf(lane: number): number {
    return AXIS_HEIGHT + (lane + 0.5) * LANE_HEIGHT;
  }

  paint(): void {
    this.paintGrid();
    for (const [index, lane] of this.lanes.entries()) {
      const y = this.yOf(index);
      this.use('life');
      for (const { start, end } of lane.session.lives) this.bar(this.xOf(start), this.xOf(end ?? Infinity), y, 30, 6);
      this.use('waited');
      const waits = lane.entries.filter((entry) => entry.waited > 0);
      for (const [from, to] of this.distinct(waits, (entry) => [entry.start - entry.waited, entry.start])) {
        // Below the marks, where a burst of them cannot hide it.
        this.bar(Math.min(from, to - 6), to, y + 14, 6, 2);
      }
      for (const mark of LAYERS) {
        this.use(mark);
        const entries = lane.entries.filter((entry) => entry.mark === mark);
        for (const [from, to] of this.distinct(entries, (entry) => [entry.start, entry.end])) {
          this.paintMark(mark, from, to, y);
        }
      }
    }
  }

  private paintGrid(): void {
    this.pen.font = '11px system-ui, sans-serif';
    for (const { time, label } of ticksOf(this.span, this.width / TICK_SPACING)) {
      const x = this.xOf(time);
      this.use('line');
      this.pen.fillRect(x, 8, 1, AXIS_HEIGHT + this.lanes.length * LANE_HEIGHT);
      this.use('faint');
      if (x + label.length * 7 < this.width) this.pen.fillText(label, x + 6, 18);
    }
    this.use('line');
    for (const index of this.lanes.keys()) this.pen.fillRect(0, AXIS_HEIGHT + index * LANE_HEIGHT, this.width, 1);
  }

  private distinct(entries: readonly Entry[], times: (entry: Entry) => Span): Map<number, number> {
    const reach = new Map<number, number>();
    for (const entry of entries) {
      const [from, to] = times(entry);
      const x = this.xOf(from);
      reach.set(x, Math.max(reach.get(x) ?? x, this.xOf(to)));
    }
    return reach;
  }

  private paintMark(mark: Mark, from: number, to: number, y: number): void {
    const { pen } = this;
    if (mark === 'read' || mark === 'change') {
      const [width, height] = mark === 'read' ? [2, 10] : [4, 20];
      this.bar(from - width / 2, Math.max(to, from + width / 2), y, height, width / 2);
      return;
    }
    pen.beginPath();
    if (mark === 'commit') pen.arc(from, y, 6.5, 0, 2 * Math.PI);
    else {
      const corners =
        mark === 'merged'
          ? [
              [0, -9],
              [9, 0],
              [0, 9],
              [-9, 0],
            ]
          : [
              [0, -9],
              [9, 7],
              [-9, 7],
            ];
      for (const [dx = 0, dy = 0] of corners) pen.lineTo(from + dx, y + dy);
      pen.closePath();
    }
    pen.stroke();
    pen.fill();
  }

  private bar(from: number, to: number, y: number, height: number, radius: number): void {
    this.pen.beginPath();
    this.pen.roundRect(from, y - height / 2, to - from, height, radius);
    this.pen.fill();
  }

  private use(colour: string): void {
    this.pen.fillStyle = this.styles.getPropertyValue(`--${colour}`);
    this.pen.strokeStyle = this.styles.getPropertyValue('--card');
    this.pen.lineWidth = 2;
  }
}
