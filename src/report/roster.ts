import { printable } from '../common/text.js';
import type { Lives, Origin } from '../ledger/lives.js';
import type { SessionRecord } from '../ledger/record.js';
import type { PackedSession } from './page/data.js';

/** The sessions of a report: those that are asked for, and their ancestors. A name is listed once under each parent that it had. */
export class Roster {
  private readonly listed: Omit<PackedSession, 'lives'>[] = [];
  private readonly byKey = new Map<string, number>();
  private readonly byLife = new Map<SessionRecord, number>();

  constructor(private readonly lives: Lives) {}

  /** The position of the record's session, which is added if it is new. */
  add(record: Origin): number {
    const life = this.lives.at(record);
    return life ? this.addLife(life) : this.addName(record.session, undefined);
  }

  /** Each with all its lives in that place, also those that left no record. */
  sessions(): PackedSession[] {
    const sessions = this.listed.map((session): PackedSession => ({ ...session, lives: [] }));
    for (const life of this.lives.all) {
      const { label, write, start, end } = life;
      const shown = { label: label && printable(label), write: write?.map(printable), start, end };
      sessions[this.find(life) ?? -1]?.lives.push(shown);
    }
    return sessions;
  }

  private addLife(life: SessionRecord): number {
    let position = this.byLife.get(life);
    if (position === undefined) {
      const parent = this.lives.parentOf(life);
      position = this.addName(life.name, parent && this.addLife(parent));
      this.byLife.set(life, position);
    }
    return position;
  }

  private addName(name: string, parent: number | undefined): number {
    const key = keyOf(name, parent);
    if (!this.byKey.has(key)) this.byKey.set(key, this.listed.push({ name: printable(name), parent }) - 1);
    return this.byKey.get(key) as number;
  }

  private find(life: SessionRecord): number | undefined {
    const parent = this.lives.parentOf(life);
    return this.byKey.get(keyOf(life.name, parent && (this.find(parent) ?? -1)));
  }
}

const keyOf = (name: string, parent: number | undefined): string => `${parent ?? ''} ${name}`;
