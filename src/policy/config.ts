import { z } from 'zod';
import { messageOf, usageError } from '../common/errors.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { checkPatternCount, PatternSet } from './patterns.js';
import { type Config, DEFAULT_CONFIG, MAX_CONFIG_BYTES } from './settings.js';

const patterns = z.array(z.string());

const role = z
  .strictObject({ write: patterns.optional(), readOnly: z.boolean().optional(), mayClaim: patterns.optional() })
  .refine((spec) => Boolean(spec.readOnly) !== Boolean(spec.write), 'a role has either "write" or "readOnly": true');

const seconds = z.number().nonnegative().max(86_400);
const mebibytes = z.number().nonnegative();

const schema = z.strictObject({
  mode: z.enum(['enforce', 'warn']).default(DEFAULT_CONFIG.mode),
  guests: z.enum(['unowned', 'anywhere', 'read-only']).default(DEFAULT_CONFIG.guests),
  free: patterns.default([]),
  scratch: patterns.default([]),
  shared: patterns.default([]),
  agents: z.array(z.string().regex(/^[^/]+$/, 'give the name of a program, without its folder')).default([]),
  roles: z.record(z.string(), role).default({}),
  limits: z
    .strictObject({
      waitSeconds: seconds.default(DEFAULT_CONFIG.limits.waitSeconds),
      turnSeconds: seconds.default(DEFAULT_CONFIG.limits.turnSeconds),
      gitWaitSeconds: seconds.default(DEFAULT_CONFIG.limits.gitWaitSeconds),
      activeSeconds: seconds.default(DEFAULT_CONFIG.limits.activeSeconds),
      abandonedSeconds: seconds.default(DEFAULT_CONFIG.limits.abandonedSeconds),
      mergeMiB: mebibytes.max(64).default(DEFAULT_CONFIG.limits.mergeMiB),
      keepFileMiB: mebibytes.default(DEFAULT_CONFIG.limits.keepFileMiB),
      keepTotalMiB: mebibytes.default(DEFAULT_CONFIG.limits.keepTotalMiB),
      keepDays: z.number().nonnegative().default(DEFAULT_CONFIG.limits.keepDays),
      keepReads: z.int().nonnegative().default(DEFAULT_CONFIG.limits.keepReads),
    })
    .prefault({}),
});

/** Reads the text of `.writefence.json`. Throws a usage error that names what is wrong. */
export function parseConfig(text: string): Config {
  if (text.length > MAX_CONFIG_BYTES) throw usageError(`${CONFIG_FILE} is larger than ${MAX_CONFIG_BYTES} bytes`);
  let value: unknown;
  try {
    // `trim` also drops a byte order mark.
    value = JSON.parse(text.trim() || '{}');
  } catch (error) {
    throw usageError(`${CONFIG_FILE} is not valid JSON: ${messageOf(error)}`);
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return withSoundPatterns(parsed.data);
  const problems = parsed.error.issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '));
  throw usageError(`${CONFIG_FILE}: ${problems.slice(0, 5).join('; ')}`);
}

function withSoundPatterns(config: Config): Config {
  const { free, scratch, shared, roles } = config;
  const lists = Object.entries({ free, scratch, shared });
  for (const [name, { write = [], mayClaim = [] }] of Object.entries(roles)) {
    lists.push([`roles.${name}.write`, write], [`roles.${name}.mayClaim`, mayClaim]);
  }
  const naming = (place: string, check: () => unknown): void => {
    try {
      check();
    } catch (error) {
      throw usageError(`${place}: ${messageOf(error)}`);
    }
  };
  naming(CONFIG_FILE, () => checkPatternCount(lists.flatMap(([, list]) => list)));
  for (const [key, list] of lists) naming(`${CONFIG_FILE}: ${key}`, () => new PatternSet(list));
  return config;
}
