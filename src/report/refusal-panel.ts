import { ask } from '../client/control.js';
import { messageOf } from '../common/errors.js';
import { printable } from '../common/text.js';
import type { WaitingRefusal } from '../control/protocol.js';
import { RefusalChoice } from './refusal-choice.js';
import { REFUSAL_COLUMNS, refusalCells, wantedBy } from './refusals-text.js';
import { table } from './status-text.js';

const STEPS: Record<string, 1 | -1> = { up: -1, k: -1, down: 1, j: 1 };

const seconds = (): number => performance.now() / 1000;

/** The part of the screen of `watch` in which a person answers refusals. */
export class RefusalPanel {
  private readonly choice = new RefusalChoice();
  private outcome = '';

  constructor(private readonly root: string) {}

  show(refusals: readonly WaitingRefusal[]): void {
    this.choice.show(refusals, seconds());
  }

  press(key: string): void {
    const step = STEPS[key];
    if (step) this.choice.move(step);
    else if (key === 'g' || key === 'd') this.outcome = printable(this.answer(key === 'g'));
  }

  /** At most `room` of the entries, among them the chosen one. */
  lines(room: number): string[] {
    const { listed, chosen } = this.choice;
    if (listed.length === 0) return [];
    const first = Math.max(0, (chosen ? listed.indexOf(chosen) : 0) - room + 1);
    const shown = listed.slice(first, first + room);
    const cells = shown.map((refusal) => refusalCells(refusal, Date.now() / 1000));
    const [head, ...rows] = table(REFUSAL_COLUMNS, cells);
    const hidden = listed.length - shown.length;
    return [
      `  ${head}`,
      ...rows.map((row, at) => `${shown[at] === chosen ? '>' : ' '} ${row}`),
      ...(hidden > 0 ? [`  and ${hidden} more`] : []),
      '',
    ];
  }

  /** What the last key did, and what the keys do. */
  footer(): string[] {
    const keys = this.choice.listed.length > 0 ? 'g to grant, d to dismiss, up or down to choose, ' : '';
    return [this.outcome, `Press ${keys}q to quit.`];
  }

  private answer(grants: boolean): string {
    const { chosen } = this.choice;
    if (!chosen) return 'Nothing was done: no refusal is marked.';
    try {
      ask(this.root, 'answer', { id: chosen.id, grants });
    } catch (error) {
      return `Nothing was done: ${messageOf(error)}.`;
    }
    this.choice.answered(seconds());
    return `${grants ? 'Granted' : 'Dismissed'} for ${chosen.session}: ${wantedBy(chosen)}`;
  }
}
