import { posix } from 'node:path';
import { looksLikeFile } from '../schedule/globs.js';
import { linkIn, unquoted, withoutBold } from './words.js';

// What one word of a list of paths is.

const LINES = /^(?::[L~]?|#L)\d[\dLC:,–+-]*$/;
const BARE_FILE = /^(?:\.\w[\w.-]*|[A-Z][a-z]+file|LICENSE|README|CHANGELOG|CODEOWNERS)$/;

export interface PathWord {
  readonly written: string;
  /** Without its markup, its line numbers and its punctuation. */
  readonly name: string;
  /** What was cut from its end. */
  readonly suffix: string;
  /** Quotes or a link say where it starts and ends. */
  readonly isDelimited: boolean;
  /** A link whose text and target do not settle which file is meant. */
  readonly isVague: boolean;
}

/** Whether nothing more of a path is likely to follow: it is a file's name, or ends as a folder or pattern does. */
export function endsPath(name: string): boolean {
  const last = name.slice(Math.max(name.lastIndexOf('/'), name.lastIndexOf('\\')) + 1);
  return name !== '' && (last === '' || last.endsWith('*') || looksLikeFile(last) || BARE_FILE.test(last));
}

export function looksLikePath(name: string): boolean {
  return !/^(?:e\.g|i\.e|and\/or|w\/o?|\/|\*+)$|:\/\//i.test(name) && (/[\\/]/.test(name) || endsPath(name));
}

/** `(new)` or `[x]`, as opposed to `(auth)/page.tsx`. */
export function isAside({ written }: PathWord): boolean {
  return /^[([（].*[)\]）][.:]?$/s.test(written) && !/[)\]]\//.test(written) && !linkIn(written);
}

export function pathWordOf(written: string): PathWord {
  const [, body = written, mark = ''] = /^(.*[^.\s/])([.:：。])$/s.exec(written) ?? [];
  const plain = withoutBold(body);
  const link = linkIn(plain);
  if (link) return { written, suffix: mark, isDelimited: true, ...linkedPath(link) };
  // As in `a.ts`:10
  const [, code, outside = ''] = /^`([^`]+)`(.*)$/s.exec(plain) ?? [];
  const inner = code ?? unquoted(plain);
  const [name, suffix] = cutSuffix(inner);
  return { written, name, suffix: suffix + outside + mark, isDelimited: inner !== plain, isVague: false };
}

/** Parts `a.ts:10-20`, `a.ts#L10`, `a.py::test_x` and `a.ts(new)` after the file's name. */
function cutSuffix(text: string): [name: string, suffix: string] {
  const [lines, afterFile] = [text.search(/[:#]/), /\.[a-z]\w{0,9}(?=[:：#(（[—–]|@L?\d)/i.exec(text)];
  if (lines > 0 && LINES.test(text.slice(lines))) return [text.slice(0, lines), text.slice(lines)];
  const end = afterFile ? afterFile.index + afterFile[0].length : text.length;
  // `notes.old(2).txt` goes on to its real extension.
  return endsPath(text.slice(end)) ? [text, ''] : [text.slice(0, end), text.slice(end)];
}

/** A target starts at the plan's folder, so a whole path in the text says more. */
function linkedPath(link: { label: string; target: string }): Pick<PathWord, 'name' | 'isVague'> {
  const [[label], [target]] = [cutSuffix(link.label), cutSuffix(link.target.replaceAll('%20', ' '))];
  const isLocal = !/^(?:\w+:|\/|\.\.\/)/.test(target);
  if (label.includes('/')) return { name: label, isVague: !target.endsWith(posix.normalize(label)) };
  if (isLocal) return { name: target, isVague: false };
  return { name: target.startsWith('../') ? target.replace(/^(?:\.\.\/)+/, '') : label, isVague: true };
}
