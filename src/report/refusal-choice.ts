import type { WaitingRefusal } from '../control/protocol.js';

/** A key that was meant for an entry may come this long after the entry has gone. */
const REACTION_SECONDS = 1.5;

/** Which of the listed refusals a key acts on. The mark never jumps to another while a key may be on its way. */
export class RefusalChoice {
  listed: readonly WaitingRefusal[] = [];
  private id: string | undefined;
  private lastListedAt = Number.NEGATIVE_INFINITY;

  get chosen(): WaitingRefusal | undefined {
    return this.listed.find(({ id }) => id === this.id);
  }

  /** Call with each list as it is put on the screen. */
  show(listed: readonly WaitingRefusal[], now: number): void {
    if (this.chosen) this.lastListedAt = now;
    this.listed = listed;
    if (!this.chosen && now - this.lastListedAt >= REACTION_SECONDS) this.id = listed[0]?.id;
  }

  move(step: 1 | -1): void {
    const at = this.listed.findIndex(({ id }) => id === this.id);
    this.id = this.listed[at < 0 ? 0 : at + step]?.id ?? this.id;
  }

  /** The chosen one has been answered. The mark goes to a neighbour, which the person has seen. */
  answered(now: number): void {
    const at = this.listed.findIndex(({ id }) => id === this.id);
    this.listed = this.listed.filter(({ id }) => id !== this.id);
    this.id = (this.listed[at] ?? this.listed.at(-1))?.id;
    this.lastListedAt = now;
  }
}
