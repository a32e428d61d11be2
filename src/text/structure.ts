import { visit } from 'jsonc-parser';

const JSON_LINES = /\.(?:jsonl|ndjson|log)$/i;
const SETTINGS = /(?:\.(?:ya?ml|toml|ini|cfg|properties)|(?:^|\/)\.env(?:\.[^/]*)?)$/i;
/** What leads the line, and its key: in quotes, or bare. */
const SETTING = /^([\s-]*)(?![\s-])(?:export )?(?:(["'])(.*?)\2|([^\s#;:=[{]+(?: [^\s#;:=]+)*))\s*[:=]/;

/** What a merge has broken that was whole on both of its sides, if anything. */
export function findDamage(path: string, sides: readonly [Buffer, Buffer], merged: Buffer): string | undefined {
  const textOf = (content: Buffer): string => new TextDecoder().decode(content);
  const isWorse = (faults: (text: string) => number): boolean => {
    const after = faults(textOf(merged));
    return sides.every((side) => after > faults(textOf(side)));
  };
  if (SETTINGS.test(path)) return isWorse(doubledSettings) ? 'a merge would set one key twice' : undefined;
  if (JSON_LINES.test(path) || !sides.every(mayBeJson) || isSoundJson(textOf(merged))) return undefined;
  // Settings files often have comments and trailing commas, and most other JSON must not get any.
  const damaged = [true, false].some((isStrict) => isWorse((text) => doubledJsonKeys(text, isStrict)));
  return damaged ? 'a merge would make the JSON invalid, or have one key twice' : undefined;
}

/** Whether one text is JSON, and the other, which has only some of its changes, is not. */
export function breaksJson(path: string, whole: Buffer, part: Buffer): boolean {
  if (JSON_LINES.test(path) || !mayBeJson(whole)) return false;
  const isValid = (content: Buffer, isStrict: boolean): boolean =>
    Number.isFinite(doubledJsonKeys(new TextDecoder().decode(content), isStrict));
  return [true, false].some((isStrict) => isValid(whole, isStrict) && !isValid(part, isStrict));
}

function mayBeJson(content: Buffer): boolean {
  return /[\]}]\s*$/.test(content.toString('latin1', Math.max(0, content.length - 256)));
}

/** Valid, with no key twice, which parsing would drop with its colon. It is several times as quick as counting those. */
function isSoundJson(text: string): boolean {
  const colons = (json: string): number => json.split(':').length;
  // An escaped colon comes back as a plain one, and could make up for one that was dropped.
  if (/\\u003a/i.test(text)) return false;
  try {
    return colons(text) === colons(JSON.stringify(JSON.parse(text)));
  } catch {
    return false;
  }
}

const INVALID = Symbol();

/** Infinite for a text that is no JSON. */
function doubledJsonKeys(text: string, isStrict: boolean): number {
  const objects: Set<string>[] = [];
  let doubled = 0;
  const visitor = {
    onObjectBegin: () => void objects.push(new Set()),
    onObjectEnd: () => void objects.pop(),
    onObjectProperty(key: string) {
      if (objects.at(-1)?.has(key)) doubled++;
      objects.at(-1)?.add(key);
    },
    onError() {
      throw INVALID;
    },
  };
  try {
    visit(text, visitor, { disallowComments: isStrict, allowTrailingComma: !isStrict });
    return doubled;
  } catch (error) {
    if (error === INVALID) return Number.POSITIVE_INFINITY;
    throw error;
  }
}

/** For the formats of `key: value` or `key = value`, in which a section, an indent or a list item opens a scope. */
function doubledSettings(text: string): number {
  const sections = new Set<string>();
  let scopes: { indent: number; keys: Set<string> }[] = [];
  let doubled = 0;
  for (const line of text.split('\n')) {
    const section = /^\[([^[\]]+)\]\s*(?:[#;]|$)/.exec(line)?.[1]?.replace(/[\s"']/g, '');
    if (section !== undefined && sections.size === sections.add(section).size) doubled++;
    if (/^(?:\[|---)/.test(line)) scopes = [];
    const [, lead = '', , quoted, bare] = SETTING.exec(line) ?? [];
    const key = quoted ?? bare;
    if (key === undefined) continue;
    scopes = scopes.filter(({ indent }) => indent < lead.length || (indent === lead.length && !lead.includes('-')));
    if (scopes.at(-1)?.indent !== lead.length) scopes.push({ indent: lead.length, keys: new Set() });
    if (scopes.at(-1)?.keys.has(key)) doubled++;
    scopes.at(-1)?.keys.add(key);
  }
  return doubled;
}
