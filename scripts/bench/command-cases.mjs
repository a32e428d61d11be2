import { COMMON_FILE } from './busy-tree.mjs';

/** The session that asks. It has committed, and has unfinished work. */
export const ASKER = 1;
const [SELF, OTHER] = [`s${ASKER}`, 's2'];
const [OWN, THEIRS, LOG] = [`src/p${ASKER}/new/0.ts`, 'src/p2/new/0.ts', 'own/s2/log'];
const CHANGE = `echo // >> ${OWN}`;
const PLAN = `echo '{"jobs":[{"id":"t'$RANDOM'","writes":["own/task"],"run":"date > own/task"}]}' > ../plan.json`;

/** The limit, in milliseconds, of what people use in passing. */
const limit = 300;

/**
 * By the arguments of `writefence`, in the order in which they are timed. `before` and `after` are scripts that are not
 * timed, `around` makes the timed script from the command, and a `guest` runs it in place of the asker. What goes
 * through the `whole` tree or ledger is timed once.
 */
export const COMMANDS = {
  status: { limit, before: `echo // >> ${COMMON_FILE}` },
  why: { limit },
  [`why ${THEIRS}`]: { limit, guest: true },
  [`who ${COMMON_FILE}`]: { limit },
  'log -n 20': { limit },
  'log -n 20 src': { limit },
  [`log -n 20 ${THEIRS}`]: { limit },
  [`log -n 20 --reads ${THEIRS}`]: { limit },
  [`log -n 20 --session ${OTHER}`]: { limit },
  'log -n 20 --session nobody': { limit },
  'log --since 1s': { limit },
  [`history ${THEIRS}`]: { limit },
  [`history ${COMMON_FILE}`]: { limit },
  [`history ${LOG}`]: { limit },
  [`blame ${THEIRS}`]: { limit },
  [`blame ${COMMON_FILE}`]: { limit },
  [`blame ${LOG}`]: { limit },
  [`check ${OWN}`]: { limit },
  [`check --commit ${OWN}`]: { limit },
  'check --staged': { limit, before: `${CHANGE}; git add ${OWN}` },
  [`show ${THEIRS} 2`]: {},
  [`diff ${OTHER}`]: {},
  [`undo ${OTHER} --dry-run`]: { guest: true },
  [`undo ${SELF} ${OWN} --since-seq $seq`]: {
    before: `writefence log -n 1 | awk '{ print "seq=" $1 }' > ../variables; ${CHANGE}`,
    around: (command) => `. ../variables; ${command}`,
  },
  [`restore ${OWN} 2`]: { before: CHANGE },
  'claim own/claimed': { guest: true, after: 'writefence release own/claimed' },
  [`release ${OWN}`]: { before: CHANGE },
  [`overwrite ${OWN}`]: {},
  [`grant ${SELF} own/granted`]: { guest: true, after: `writefence revoke ${SELF} own/granted` },
  [`revoke ${SELF} own/granted`]: { guest: true, before: `writefence grant ${SELF} own/granted` },
  'label working': {},
  'run --name brief --write own/brief -- true': { guest: true },
  'attach --name attached --write own/attached': { guest: true },
  hook: { around: (command) => `${command} <<< '{"hook_event_name":"SessionStart"}'` },
  'watch --json': { around: (command) => `read -r _ < <(exec ${command}); kill $!` },
  'commit -m change': { before: CHANGE },
  verify: {},
  [`branch ${SELF} --onto start --rebuild`]: {},
  'isolate -- true': {},
  'plan ../plan.json': { before: PLAN },
  'waves ../plan.json': { guest: true, before: PLAN },
  'probe own --workers 2 --trials 1': { guest: true },
  doctor: {},
  init: { guest: true, after: 'writefence uninstall' },
  uninstall: { guest: true, before: 'writefence init' },
  'export -o /dev/null': { whole: true },
  'export --format intervals -o /dev/null': { whole: true },
  'export --format agent-trace -o /dev/null': { whole: true },
  'report -o /dev/null': { whole: true },
  audit: { whole: true },
  gc: { whole: true, guest: true },
};

/** These leave every shell outside the mount, so they come last. */
export const REMOUNTING = {
  'unmount --force "$PWD"': { guest: true, whole: true },
  'mount "$PWD"': { guest: true, whole: true },
};

/** The input of each MCP tool. */
export const TOOL_CALLS = {
  status: { limit, input: {} },
  why: { limit, input: {} },
  who: { limit, input: { path: COMMON_FILE } },
  blame: { limit, input: { path: COMMON_FILE } },
  check: { limit, input: { paths: [OWN] } },
  claim: { input: { paths: [OWN] } },
  release: { input: { paths: [OWN] }, before: CHANGE },
  overwrite: { input: { paths: [OWN] } },
  verify: { input: {} },
  branch: { input: { onto: 'start', rebuild: true } },
};
