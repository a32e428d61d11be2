const SECTION = /^\[.*\]\s*(?:[#;].*)?\s*$/;
const HEADING = /^#+ /;
const NESTS_BY_INDENT = /\.(?:pyi?|ya?ml|nim|hs|elm|fsx?|coffee|sass|pug|haml|gd)$/i;
const MARKDOWN = /\.(?:md|mdx|markdown)$/i;

const indentOf = (line: string): number => line.search(/\S/);

/** Whether a line's new form has another depth, in a file where that is syntax. */
export function changesBlock(path: string, before: string, after: string): boolean {
  return NESTS_BY_INDENT.test(path) && indentOf(after) >= 0 && indentOf(before) !== indentOf(after);
}

/** Whether `later` would belong to another block or section if `earlier` stood before it. */
export function cutsOff(earlier: readonly string[], later: readonly string[], path: string): boolean {
  const title = MARKDOWN.test(path) ? HEADING : SECTION;
  const first = later.find((line) => indentOf(line) >= 0);
  if (first === undefined || title.test(first)) return false;
  return earlier.some((line) => title.test(line) || (indentOf(line) >= 0 && indentOf(line) < indentOf(first)));
}
