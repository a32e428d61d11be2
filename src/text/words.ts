/** List bullets, comment signs and a tick box at the start of a line. */
const MARKERS = /^[\s*+#>/-]*(?:\d+[.)]\s+)?(?<=^|\s)(?:\[[ xX]\])?/;
/** Those of them that a space sets apart. The star of `*.log` is none. */
const SPACED_MARKERS = /^(?:\s*(?:[*+#>/-]+|\d+[.)])(?=\s))*/;
/** No formatter changes an operator or a sign, so they count. Any byte above ASCII is a letter. */
const WORD = /[\w\x80-\xff]+|[<>=!&|+%^]|-(?=\d)/g;

/** What a line says, whatever its layout, quotes and punctuation, and whether or not it is ticked. */
export function wordsOf(line: string): string[] {
  return line.replace(MARKERS, '').match(WORD) ?? [];
}

/** A gist, with the signs in which two lines of that gist may yet differ in meaning, as `n * 2` and `n / 2` do. */
export function signedGistOf(line: string): string {
  return `${gistOf(line)}\n${line.replace(SPACED_MARKERS, '').replace(/[^*/.?~@$-]/g, '')}`;
}

/** The same as one text, to be compared. It is empty for a blank line or a lone brace. */
export function gistOf(text: string | readonly string[]): string {
  return (typeof text === 'string' ? wordsOf(text) : text.flatMap(wordsOf)).join(' ');
}

/** Each name that was replaced and its replacement, as `old new`. `undefined` unless that is all that changed. */
export function replacedNames(before: string, after: string): string[] | undefined {
  const [old, now] = [wordsOf(before), wordsOf(after)];
  const pairs = old.flatMap((word, index) => (word === now[index] ? [] : [`${word} ${now[index]}`]));
  const areNames = pairs.length > 0 && pairs.every((pair) => /^[a-z_]/i.test(pair));
  return old.length === now.length && areNames ? pairs : undefined;
}
