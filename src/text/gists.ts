import { countsOf } from './line-diff.js';
import { gistOf } from './words.js';

/** A text by what its lines say. */
export class Gists {
  private readonly counts: Map<string, number>;
  private readonly stream: string;
  /** Where a line starts in the stream. */
  private readonly starts = new Set([0]);

  constructor(lines: readonly string[]) {
    const gists = lines.map(gistOf).filter(Boolean);
    this.counts = countsOf(gists);
    this.stream = `${gists.join(' ')} `;
    let at = 0;
    for (const { length } of gists) {
      at += length + 1;
      this.starts.add(at);
    }
  }

  count(gist: string): number {
    return this.counts.get(gist) ?? 0;
  }

  /** The same, with the times that several lines in a row say it. */
  countWrapped(gist: string): number {
    let count = 0;
    for (let at = this.stream.indexOf(`${gist} `); at >= 0; at = this.stream.indexOf(`${gist} `, at + 1)) {
      if (this.starts.has(at) && this.starts.has(at + gist.length + 1)) count++;
    }
    return count;
  }
}
