import micromatch from 'micromatch';
import { usageError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';

const MAX_PATTERN_LENGTH = 4096;
const MAX_ALTERNATIVES = 1024;
/** In one set, with braces spelled out. A path is compared with each pattern that has a wildcard. */
const SET_LIMITS = { all: 100_000, wild: 5000 };
/** Matching backtracks over each star of a name. */
const MAX_STARS_PER_NAME = 4;
/** Comparing a path with this many is ten times faster than looking up each folder above it, and each change asks every session. */
const FEW_LITERALS = 8;

const ESCAPED = /\\([*?{])/g;
const MASKED = /[\ue02a\ue03f\ue07b]/g;

/** The pattern that names this path, with no wildcard. */
export function exactPattern(path: string): string {
  return path.replace(/[*?{]/g, '\\$&').replace(/^!/, './!') || '.';
}

/** Hides the characters that a backslash makes ordinary, as `disarm` does in names. */
function masked(pattern: string): string {
  return pattern.replace(ESCAPED, (_, char: string) => disarm(char, false));
}

function unmasked(name: string): string {
  return name.replace(MASKED, (char) => String.fromCharCode(char.charCodeAt(0) & 0xff));
}

/** Spells out `{a,b}`. Braces without a comma are ordinary characters. */
export function expandBraces(pattern: string): string[] {
  return [...new Set(alternativesOf(pattern))];
}

/** Refuses too many patterns before the time is spent to compile them. */
export function checkPatternCount(patterns: Iterable<string>, limits = SET_LIMITS): void {
  let [all, wild] = [0, 0];
  for (const pattern of patterns) {
    const { length } = alternativesOf(masked(pattern));
    all += length;
    if (/[*?]/.test(pattern)) wild += length;
    if (all > limits.all || wild > limits.wild) {
      const limit = all > limits.all ? `${limits.all} paths and patterns` : `${limits.wild} patterns with wildcards`;
      throw usageError(`with braces spelled out, there are more than the limit of ${limit}`);
    }
  }
}

function alternativesOf(pattern: string): string[] {
  if (pattern.length > MAX_PATTERN_LENGTH) {
    throw usageError(`the pattern ${pattern.slice(0, 40)}… is longer than ${MAX_PATTERN_LENGTH} characters`);
  }
  const done: string[] = [];
  const pending = [pattern];
  for (let text = pending.pop(); text !== undefined; text = pending.pop()) {
    const alternatives = expandOneGroup(text);
    if (alternatives) pending.push(...alternatives.reverse());
    else done.push(text);
    if (done.length + pending.length > MAX_ALTERNATIVES) {
      throw usageError(`the pattern ${pattern} has more than ${MAX_ALTERNATIVES} alternatives`);
    }
  }
  return done;
}

function expandOneGroup(text: string): string[] | undefined {
  const open: number[][] = [];
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '{') open.push([at]);
    else if (text[at] === ',') open.at(-1)?.push(at);
    else if (text[at] === '}') {
      const cuts = open.pop();
      if (!cuts || cuts.length < 2) continue;
      const [head, tail] = [text.slice(0, cuts[0]), text.slice(at + 1)];
      return cuts.map((cut, index) => head + text.slice(cut + 1, cuts[index + 1] ?? at) + tail);
    }
  }
  return undefined;
}

const ANY_DEPTH = Symbol('**');
type Segment = string | RegExp | typeof ANY_DEPTH;

function compileSegment(name: string, pattern: string): Segment {
  if (name === '**') return ANY_DEPTH;
  if (name === '..') throw usageError(`the pattern ${pattern} leaves the tree`);
  if (!/[*?]/.test(name)) return unmasked(name);
  const glob = name.replace(/\*+/g, '*');
  if (glob.split('*').length - 1 > MAX_STARS_PER_NAME) {
    throw usageError(`the pattern ${pattern} has more than ${MAX_STARS_PER_NAME} stars in one name`);
  }
  return new RegExp(micromatch.makeRe(disarm(glob), { dot: true, fastpaths: false }).source, 'u');
}

/** Moves every character that micromatch could take for syntax to the private-use area, in globs and names alike. */
function disarm(text: string, keepWildcards = true): string {
  return text.replace(/[^\w\u0080-\u2027\u202a-\u{10ffff}]/gu, (char) =>
    keepWildcards && (char === '*' || char === '?') ? char : String.fromCharCode(0xe000 + (char.charCodeAt(0) & 0xff)),
  );
}

/**
 * How a glob stands to a path: it covers the path, it could cover something below it, or neither.
 * Unless `exactly`, a match of a folder above the path covers it too.
 */
function reach(glob: readonly Segment[], names: readonly string[], exactly = false): 'covers' | 'below' | 'none' {
  let positions = [0];
  for (let depth = 0; ; depth++) {
    for (const at of positions) if (glob[at] === ANY_DEPTH && !positions.includes(at + 1)) positions.push(at + 1);
    const name = names[depth];
    if (positions.includes(glob.length) && (!exactly || name === undefined)) return 'covers';
    if (name === undefined) return 'below';
    const next: number[] = [];
    for (const at of positions) {
      const segment = glob[at];
      if (segment === undefined) continue;
      const step = segment === ANY_DEPTH ? at : at + 1;
      const fits =
        segment === ANY_DEPTH || (typeof segment === 'string' ? segment === name : segment.test(disarm(name, false)));
      if (fits && !next.includes(step)) next.push(step);
    }
    if (next.length === 0) return 'none';
    positions = next;
  }
}

function namesOf(path: string): string[] {
  return path === '' ? [] : path.split('/');
}

/** Globs, with the literal ones in sets so that a thousand named files cost no more than one. */
class Globs {
  readonly literals = new Set<string>();
  readonly literalParents = new Set<string>();
  readonly literalFolders = new Set<string>();
  readonly wild: Segment[][] = [];
  /** The `src` of `src/**`: the usual pattern, and one that needs no matching. */
  readonly wholeFolders: string[] = [];

  add(pattern: string): void {
    // The text itself counts too, so that a file whose name holds braces or backslashes can be named.
    const [text, withBackslashes] = [masked(pattern), masked(pattern.replace(ESCAPED, '\\$&'))];
    for (const alternative of new Set([...expandBraces(text), text, withBackslashes])) {
      const written = alternative.split('/').filter((name) => name !== '' && name !== '.');
      const glob = written.map((name) => compileSegment(name, pattern));
      const names = written.map(unmasked);
      const firstWild = glob.findIndex((segment) => typeof segment !== 'string');
      if (firstWild >= 0) {
        if (firstWild === glob.length - 1 && glob[firstWild] === ANY_DEPTH)
          this.wholeFolders.push(names.slice(0, -1).join('/'));
        this.wild.push(glob);
        continue;
      }
      this.literals.add(names.join('/'));
      this.literalFolders.add(names.slice(0, -1).join('/'));
      for (let depth = 0; depth < names.length; depth++) this.literalParents.add(names.slice(0, depth).join('/'));
    }
  }

  covers(path: string): boolean {
    if (this.literals.size <= FEW_LITERALS) {
      for (const literal of this.literals) if (isWithin(path, literal)) return true;
    } else {
      for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) {
        if (this.literals.has(path.slice(0, end))) return true;
      }
      if (this.literals.has('')) return true;
    }
    for (const folder of this.wholeFolders) if (isWithin(path, folder)) return true;
    if (this.wild.length === this.wholeFolders.length) return false;
    const names = namesOf(path);
    return this.wild.some((glob) => reach(glob, names) === 'covers');
  }
}

/**
 * Patterns relative to the root. Only `*`, `**`, `?` and `{a,b}` are special, unless a backslash comes first.
 * A match covers all below it, and a leading `!` excludes wherever it stands in the list. Throws a usage error for a bad pattern.
 */
export class PatternSet {
  private readonly included = new Globs();
  private readonly excluded = new Globs();

  /** A list that `adjusts` built-in names takes only those out with its exclusions. */
  constructor(
    readonly patterns: readonly string[],
    adjusts = false,
  ) {
    checkPatternCount(patterns);
    for (const pattern of patterns) {
      const excludes = pattern.startsWith('!');
      const body = excludes ? pattern.slice(1) : pattern;
      if (body === '' || body.includes('\0')) throw usageError(`the pattern "${pattern}" names no path`);
      if (body.startsWith('/')) throw usageError(`the pattern ${pattern} must be relative to the tree's root`);
      (excludes ? this.excluded : this.included).add(body);
    }
    if (this.onlyExcludes && !adjusts) this.included.add('.');
  }

  /** A list of exclusions alone means "everything else". */
  get onlyExcludes(): boolean {
    return this.patterns.length > 0 && this.patterns.every((pattern) => pattern.startsWith('!'));
  }

  matches(path: string): boolean {
    return this.included.covers(path) && !this.excluded.covers(path);
  }

  /** Some of the paths that it covers with all below them: those that it spells out. */
  get wholePaths(): string[] {
    const hasExclusions = this.patterns.some((pattern) => pattern.startsWith('!'));
    return hasExclusions ? [] : [...this.included.literals, ...this.included.wholeFolders];
  }

  excludes(path: string): boolean {
    return this.excluded.covers(path);
  }

  /** The patterns that take the path out, without their `!`. */
  exclusionsOf(path: string): string[] {
    if (!this.excludes(path)) return [];
    return this.patterns
      .filter((pattern) => pattern.startsWith('!') && new PatternSet([pattern]).excludes(path))
      .map((pattern) => pattern.slice(1));
  }

  /** Whether a pattern spells out exactly this path. */
  namesLiterally(path: string): boolean {
    return this.included.literals.has(path) && !this.excluded.covers(path);
  }

  /** Whether the set covers the folder, or could cover something below it. */
  reachesInto(folder: string): boolean {
    if (this.excluded.covers(folder)) return false;
    if (this.included.literalParents.has(folder) || this.included.covers(folder)) return true;
    const names = namesOf(folder);
    return this.included.wild.some((glob) => reach(glob, names) !== 'none');
  }

  /** Whether the set could cover a name right in the folder. */
  reachesChildOf(folder: string): boolean {
    if (this.excluded.covers(folder)) return false;
    if (this.included.covers(folder) || this.included.literalFolders.has(folder)) return true;
    const names = namesOf(folder);
    return this.included.wild.some(
      (glob) => reach(glob.at(-1) === ANY_DEPTH ? glob : glob.slice(0, -1), names, true) === 'covers',
    );
  }
}
