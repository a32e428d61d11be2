/** List bullets, comment signs and a tick box at the start of a line. */
const MARKERS = /^[\s*+#>/-]*(?:\d+[.)]\s+)?(?<=^|\s)(?:\[[ xX]\])?/;
/** No formatter changes an operator or a sign, so they count. Any byte above ASCII is a letter. */
const WORD = /[\w\x80-\xff]+|[<>=!&|+%^]|-(?=\d)/g;

/** What a line says, whatever its layout, quotes and punctuation, and whether or not it is ticked. */
export function wordsOf(line: string): string[] {
  return line.replace(MARKERS, '').match(WORD) ?? [];
}

/** The same as one text, to be compared. It is empty for a blank line or a lone brace. */
export function gistOf(text: string | readonly string[]): string {
  return (typeof text === 'string' ? wordsOf(text) : text.flatMap(wordsOf)).join(' ');
}
