import { isDeepStrictEqual } from 'node:util';
import { applyEdits, format, modify, type ParseError, parse, printParseErrorCode, visit } from 'jsonc-parser';
import { z } from 'zod';
import { HOOK_PATH } from '../agents/hook-command.js';
import { usageError } from '../common/errors.js';
import { lineEndOf, planEdit, type Step } from './file-edits.js';

// Claude Code, Codex and Gemini CLI list their hooks in the same way. The last allows comments.

const FORMAT = { encoding: 'utf8', empty: '{}\n' } as const;
const FIRST_RELEASE = 'if command -v writefence >/dev/null; then writefence hook; fi';

const Group = z.looseObject({ hooks: z.array(z.looseObject({ command: z.unknown().optional() })).optional() });
const Hooks = z.record(z.string(), z.array(Group));
type Group = z.infer<typeof Group>;
type Hooks = z.infer<typeof Hooks>;

function isOurs({ command }: { command?: unknown }): boolean {
  return command === FIRST_RELEASE || (typeof command === 'string' && command.includes(`<>${HOOK_PATH}`));
}

/** Plans to leave these groups of ours in the file, by event, and no others. */
export function setHooks(file: string, detail: string, ours: Readonly<Record<string, object>>): Step {
  const edit = (text: string): string => {
    const json = text.trim();
    const edited = withHooks(json || '{}', file, JSON.parse(JSON.stringify(ours)), lineEndOf(text));
    // Whatever surrounds the JSON stays, such as a BOM.
    return edited === (json || '{}') ? text : text.replace(json, () => edited);
  };
  return planEdit(file, detail, edit, FORMAT);
}

function withHooks(json: string, file: string, ours: Record<string, Group>, eol: string): string {
  const before = readHooks(json, file);
  const after: Hooks = {};
  for (const event of new Set([...Object.keys(before), ...Object.keys(ours)])) {
    const groups = withGroup(before[event] ?? [], ours[event]);
    if (groups.length > 0 || before[event]?.length === 0) after[event] = groups;
  }
  if (isDeepStrictEqual(before, after)) return json;

  const indent = /^[ \t]+(?=")/m.exec(json)?.[0] ?? '  ';
  const formattingOptions = { eol, insertSpaces: indent[0] === ' ', tabSize: indent.length };
  const set = (text: string, path: string[], value: unknown): string =>
    applyEdits(text, modify(text, ['hooks', ...path], value, { formattingOptions }));
  const changed = Object.keys({ ...before, ...after }).filter(
    (event) => !isDeepStrictEqual(before[event], after[event]),
  );
  const isEmptied = Object.keys(after).length === 0 && Object.keys(parse(json).hooks).length === changed.length;
  const edited = isEmptied
    ? set(json, [], undefined)
    : changed.reduce((text, event) => set(text, [event], after[event]), json);
  if (countComments(edited) < countComments(json))
    throw usageError(`${file} has comments among its hooks, which would be lost. Move them away. Nothing was changed`);
  return /^\{\s*\}$/.test(edited) ? '{}' : applyEdits(edited, format(edited, undefined, formattingOptions));
}

/** One that is there already keeps its place. */
function withGroup(groups: readonly Group[], ours: Group | undefined): Group[] {
  const kept = groups.flatMap((group) => {
    if (!group.hooks?.some(isOurs) || isDeepStrictEqual(group, ours)) return [group];
    return group.hooks.every(isOurs) ? [] : [{ ...group, hooks: group.hooks.filter((hook) => !isOurs(hook)) }];
  });
  return !ours || kept.some((group) => isDeepStrictEqual(group, ours)) ? kept : [...kept, ours];
}

function countComments(json: string): number {
  let count = 0;
  visit(json, { onComment: () => void count++ });
  return count;
}

function readHooks(json: string, file: string): Hooks {
  const errors: ParseError[] = [];
  const settings = parse(json, errors);
  if (errors[0]) {
    const line = json.slice(0, errors[0].offset).split('\n').length;
    throw usageError(
      `${file} is not valid JSON (${printParseErrorCode(errors[0].error)} in line ${line}). Nothing was changed`,
    );
  }
  // Gemini CLI once had its switches there too.
  const isEvent = ([key]: [string, unknown]): boolean => !['enabled', 'disabled', 'notifications'].includes(key);
  const found = z.looseObject({ hooks: z.looseObject({}).optional() }).safeParse(settings);
  const hooks = Object.fromEntries(Object.entries(settings?.hooks ?? {}).filter(isEvent));
  const issue = (found.error ?? z.object({ hooks: Hooks }).safeParse({ hooks }).error)?.issues[0];
  if (issue)
    throw usageError(`${[file, issue.path.join('.')].join(' ').trim()}: ${issue.message}. Nothing was changed`);
  // Not the parser's copy, which orders the keys anew.
  return hooks as Hooks;
}
