import { countsOf } from './line-diff.js';
import { gistOf } from './words.js';

/** A text by what its lines say. */
export class Gists {
  private readonly counts = new Map<string, number>();
  private knownStream: Stream | undefined;

  constructor(private readonly lines: readonly string[]) {
    for (const [line, count] of countsOf(lines)) {
      const gist = gistOf(line);
      if (gist !== '') this.counts.set(gist, this.count(gist) + count);
    }
  }

  count(gist: string): number {
    return this.counts.get(gist) ?? 0;
  }

  /** The same, with the times that several lines in a row say it. */
  countWrapped(gist: string): number {
    this.knownStream ??= streamOf(this.lines);
    const { text, starts } = this.knownStream;
    let count = 0;
    for (let at = text.indexOf(`${gist} `); at >= 0; at = text.indexOf(`${gist} `, at + 1)) {
      if (starts.has(at) && starts.has(at + gist.length + 1)) count++;
    }
    return count;
  }
}

/** All gists in a row, and where in it a line starts. */
interface Stream {
  readonly text: string;
  readonly starts: ReadonlySet<number>;
}

function streamOf(lines: readonly string[]): Stream {
  const gists = lines.map(gistOf).filter(Boolean);
  const starts = new Set([0]);
  let at = 0;
  for (const { length } of gists) {
    at += length + 1;
    starts.add(at);
  }
  return { text: `${gists.join(' ')} `, starts };
}
