import { posix } from 'node:path';
import { someOf } from '../../common/text.js';
import { endsPath, isAside, looksLikePath, type PathWord, pathWordOf } from './path-word.js';
import { CONNECTOR, DASH, excerpt, isRemark, mentionsIn, splitItems, unquoted, wordsOf } from './words.js';

// Finds the paths in the items of a list, in any format, among their labels and remarks.

/** Whether a text is certainly a path, because it is on the disk or the plan names it elsewhere. */
export type IsKnown = (path: string) => boolean;

const VERB = /^(?:create|modify|edit|update|add|delete|remove|rename|move|change)$/i;
const LABEL =
  /^(?:(?:creat|updat|delet|remov|renam|mov|chang|writ)e[sd]?|modif(?:y|ie[sd])|(?:edit|add)(?:s|ed)?|new|tests?|files?|paths?)(?: files?)?$/i;
const LINES = /^(?:(?:at |around )?lines? ?|L|:)?\d[\dL–-]*$/i;
const PLACEHOLDER = /^(?:tb[ad]|todo|etc|unknown|various|many|all|any|everything|same|others?|none|\?+|\.{3}|…)$/i;
const ODD_CHARACTER = /[:：`"“”<>|;；→…]|^[~$@]|\/\.{3}(?:\/|$)/;
/** A file's name with something stuck to it: `a.ts+b.ts`, `(a.ts)`, `_a.ts_`, `*src/a.ts*`, or a space in `{a, b}`. */
const UNCLEAN_NAME = /\.[a-z]\w{0,9}(?:[,+&#(—–]|[)\]_!]$)|^\*[^*/]+\/[^*]*\*$|, [^{},]*\}/i;
const MAX_WORDS = 200;

/** Each doubt is the text of a warning. The paths then hold the likeliest reading. */
export function plainPaths(items: readonly string[], isKnown: IsKnown): { paths: string[]; doubts: string[] } {
  const [paths, doubts]: [string[], string[]] = [[], []];
  const unlisted: string[] = [];
  for (const [index, item] of items.entries()) {
    const previous = items[index - 1] ?? '';
    // The rest of `a.ts:1-5, 9-12` or `a.ts, line 10`.
    if (LINES.test(item) && (item.includes(' ') || /[:#]L?\d|^L?\d+[–-]/.test(previous)) && !isKnown(item)) continue;
    const reading = new ItemReading(item, isKnown);
    for (const path of reading.paths) paths.push(path);
    for (const word of reading.remarks.flatMap(mentionsIn)) if (looksLikePath(word)) unlisted.push(word);
    // In `a.ts — adds x, y` the comma may belong to the remark.
    const mayBeRemark = /\s[—–-]\s|:\s/.test(previous) && !reading.paths.every(looksLikePath);
    if (reading.isSure && !mayBeRemark) continue;
    const read = someOf(reading.paths.map((path) => `"${excerpt(path)}"`)) || 'no path';
    doubts.push(
      `cannot be sure what "${excerpt(unquoted(item))}" names, and read it as ${read}. ` +
        'List one path per item, in quotes if it has spaces',
    );
  }
  const listed = new Set(paths);
  const missed = [...new Set(unlisted)].filter((word) => !listed.has(word)).map(excerpt);
  if (missed.length > 0) doubts.push(`a remark names ${someOf(missed)}, which is not counted. List it if it belongs`);
  return { paths, doubts };
}

const textOf = (words: readonly PathWord[]): string => words.map(({ written }) => written).join(' ');
const hasColon = ({ written }: PathWord): boolean => /[:：](?:\*\*)?$/.test(written);
const isConnector = ({ written }: PathWord): boolean => CONNECTOR.test(written);
const isBreak = (word: PathWord): boolean => isConnector(word) || DASH.test(word.written);

/** The paths and remarks of one item. */
class ItemReading {
  readonly paths: string[] = [];
  readonly remarks: string[] = [];
  isSure = true;
  private readonly isQuoted: boolean;

  constructor(
    item: string,
    private readonly isKnown: IsKnown,
  ) {
    const text = unquoted(item).trim();
    this.isQuoted = text !== item;
    if (isRemark(item)) this.remarks.push(item);
    else if (/^[\w./*-]*[\w/*]$/.test(text) && !text.startsWith('**')) this.add(text);
    else if (isKnown(text)) this.paths.push(text);
    else for (const piece of this.piecesOf(text)) this.readPiece(piece);
  }

  /** A string of JSON may hold a whole list, and a file's name a comma. */
  private piecesOf(text: string): string[] {
    const pieces = splitItems(text).items;
    if (pieces.length < 2 || pathWordOf(text).suffix.match(/^[:#][\dL,-]+$/)) return [text];
    const firstWords = wordsOf(pieces[0] as string).map(pathWordOf);
    const isList = pieces.every((piece) => this.isPath(piece)) || firstWords.some(({ name }) => endsPath(name));
    this.isSure &&= isList;
    return isList ? pieces : [text];
  }

  private isPath(name: string): boolean {
    return looksLikePath(name) || this.isKnown(name);
  }

  private readPiece(piece: string): void {
    let words = wordsOf(piece).map(pathWordOf);
    if (words.length > MAX_WORDS) {
      this.isSure = false;
      words.length = MAX_WORDS;
    }
    while (words.length > 0) {
      words = this.afterLabels(words);
      const path = words.slice(0, this.lengthOfPath(words));
      this.addPath(path);
      words = this.afterRemarks(path.at(-1) as PathWord, words.slice(path.length));
    }
  }

  /** Drops `[new]`, `and`, `create` and `Create:` from before a path. It leaves a word at least. */
  private afterLabels(words: PathWord[]): PathWord[] {
    const [first, next] = words;
    if (!first || !next || this.isKnown(textOf(words))) return words;
    if (isAside(first)) this.remarks.push(first.written);
    const isVerb = VERB.test(first.written) && (next.isDelimited || next.name.includes('/') || this.isKnown(next.name));
    if (isAside(first) || isConnector(first) || isVerb) return this.afterLabels(words.slice(1));

    const length = words.findIndex(hasColon) + 1;
    const [label, rest] = [words.slice(0, length), words.slice(length)];
    if (length === 0 || label.some(({ name }) => looksLikePath(name) && !name.endsWith(':**'))) return words;
    const isUsual = LABEL.test(textOf(label).replace(/[*:：]/g, ''));
    if (rest.length === 0) return words;
    this.isSure &&= isUsual || (this.isKnown(first.name) && !this.isPath(rest[0]?.name ?? ''));
    return isUsual || this.isPath(rest[0]?.name ?? '') ? rest : words;
  }

  /** A name with spaces runs to its extension. One that has none stops at the first remark. */
  private lengthOfPath(words: readonly PathWord[]): number {
    const [first, ...others] = words as [PathWord, ...PathWord[]];
    const next = others.find((word) => !isConnector(word));
    if (first.isDelimited || (next && this.areSiblings(first, next, others[0] !== next))) return 1;
    const end = words.findIndex(
      (word) => !isAside(word) && (endsPath(word.name) || word.suffix !== '' || word.isDelimited),
    );
    if (end >= 0) return words[end]?.isDelimited ? end : end + 1;
    const stop = others.findIndex((word) => isBreak(word) || isAside(word));
    return stop < 0 ? words.length : stop + 1;
  }

  /** `src/api src/web` are two paths, and `docs/My Notes/a.md` is one. */
  private areSiblings(a: PathWord, b: PathWord, areConnected: boolean): boolean {
    if (!a.name.includes('/') || !b.name.includes('/')) return this.isKnown(a.name) && this.isKnown(b.name);
    return areConnected || a.name.split('/')[0] === b.name.split('/')[0];
  }

  private addPath(words: readonly PathWord[]): void {
    const last = words.at(-1) as PathWord;
    // A heading over the bullets that follow it.
    if (words.length === 1 && hasColon(last) && LABEL.test(last.written.replace(/[*:：]/g, ''))) return;
    const name = words.length === 1 ? last.name : `${textOf(words.slice(0, -1))} ${last.name}`;
    this.remarks.push(last.suffix);
    this.isSure &&= !last.isVague && (words.length === 1 || this.isNameWithSpaces(name, words));
    this.add(name.startsWith('@') && !this.isKnown(name) && this.isKnown(name.slice(1)) ? name.slice(1) : name);
  }

  private add(path: string): void {
    this.paths.push(path);
    const isUnclosed = path.split(/[([]/).length !== path.split(/[)\]]/).length;
    const isOdd = isUnclosed || ODD_CHARACTER.test(path) || UNCLEAN_NAME.test(path);
    if (PLACEHOLDER.test(path) || (isOdd && !this.isKnown(path))) this.isSure = false;
  }

  private isNameWithSpaces(name: string, words: readonly PathWord[]): boolean {
    if (this.isKnown(name) || (!posix.basename(name).includes(' ') && this.isKnown(posix.dirname(name)))) return true;
    const standsAlone = (word: PathWord, index: number): boolean =>
      isBreak(word) || this.isKnown(word.name) || (index === 0 ? VERB.test(word.name) : /^[a-z.].*\//.test(word.name));
    return this.isQuoted && endsPath(name) && !words.some(standsAlone);
  }

  /** Takes the remarks that follow a path, and gives the words from the next path on. */
  private afterRemarks(path: PathWord, following: PathWord[]): PathWord[] {
    const asides = following.findIndex((word) => !isAside(word));
    const words = asides < 0 ? [] : following.slice(asides);
    this.remarks.push(textOf(following.slice(0, following.length - words.length)));
    const [next] = words;
    if (!next) return [];
    if (isConnector(next) || (next.written === 'to' && looksLikePath(words[1]?.name ?? ''))) return words.slice(1);
    if (hasColon(path) && LABEL.test(path.name)) return words;
    const isMarked = hasColon(path) || DASH.test(next.written) || LINES.test(textOf(words));
    if (!isMarked && (next.isDelimited || this.isPath(next.name))) {
      if (!this.arePartedBySpace(path, next)) {
        // It may as well be `Next.js notes.md`, so that counts too.
        this.paths.push(`${this.paths.at(-1)} ${next.name}`);
        this.isSure = false;
      }
      return words;
    }
    this.isSure &&= isMarked || path.isDelimited;
    this.remarks.push(textOf(words));
    return [];
  }

  private arePartedBySpace(a: PathWord, b: PathWord): boolean {
    const areAlike = posix.extname(a.name) === posix.extname(b.name) || (a.name.includes('/') && b.name.includes('/'));
    return areAlike || a.isDelimited || b.isDelimited || this.isKnown(a.name) || this.isKnown(b.name);
  }
}
