/** Commands in one lane of one repository run one at a time. `main` has the index, HEAD and the branches. */
export type LaneName = 'main' | 'remote' | 'config' | 'objects';

export interface GitCommandLine {
  readonly subcommand: string;
  readonly args: readonly string[];
  /** `undefined` for a command that only reads. An alias counts as one: git runs what it stands for as a child. */
  readonly lane: LaneName | undefined;
  readonly changesTree: boolean;
}

const words = (text: string): ReadonlySet<string> => new Set(text.split(' '));

const OPTIONS_WITH_VALUE = words('-C -c --git-dir --work-tree --namespace --super-prefix --config-env --attr-source');
const CHANGE_TREE = words(
  'am apply bisect checkout checkout-index cherry-pick clean merge merge-recursive mv pull read-tree rebase reset ' +
    'restore revert rm sparse-checkout stash submodule switch',
);
const CHANGE_REPOSITORY = words(
  'add branch commit history notes pack-refs reflog refs replay stage symbolic-ref tag update-index update-ref write-tree',
);
const OTHER_LANES: Readonly<Record<string, LaneName>> = {
  fetch: 'remote',
  push: 'remote',
  config: 'config',
  gc: 'objects',
  prune: 'objects',
  repack: 'objects',
};

const LISTS_REFS = /^(?:-l|--list|--(?:no-)?(?:contains|merged)|--points-at|--verify)(?:=|$)/;
const CHANGES_BRANCH = /^(?:-[dDmMcCu]|--(?:delete|move|copy|set-upstream-to|unset-upstream|edit-description))/;

/** For subcommands that write in some of their forms, whether this is one. */
const WRITES: Readonly<Record<string, (operands: string[], args: readonly string[]) => boolean>> = {
  branch: (operands, args) =>
    args.some((arg) => CHANGES_BRANCH.test(arg)) || (operands.length > 0 && !args.some((arg) => LISTS_REFS.test(arg))),
  tag: (operands, args) => operands.length > 0 && !args.some((arg) => LISTS_REFS.test(arg)),
  stash: ([action]) => action !== 'list' && action !== 'show',
  bisect: ([action]) => action !== 'log' && action !== 'visualize' && action !== 'view',
  submodule: ([action]) => action !== undefined && !['status', 'summary', 'foreach'].includes(action),
  notes: ([action]) => action !== undefined && action !== 'list' && action !== 'show',
  reflog: ([action]) => action === 'expire' || action === 'delete' || action === 'drop',
  refs: ([action]) => action !== 'list' && action !== 'exists' && action !== 'verify',
  // It runs inside a commit's turn, and gives up by itself if another one is at work.
  gc: (_, args) => !args.includes('--auto'),
  'symbolic-ref': (operands) => operands.length > 1,
  config: (operands, args) =>
    !args.some((arg) => /^(?:--)?(?:get|list)/.test(arg)) &&
    (operands.length > 1 || args.some((arg) => /^--(?:unset|remove)/.test(arg))),
};

export function isGitProgram(name: string): boolean {
  return name === 'git' || name.startsWith('git-');
}

const isOneOf = (names: string): ((command: Pick<GitCommandLine, 'subcommand'> | undefined) => boolean) => {
  const set = words(names);
  return (command) => set.has(command?.subcommand ?? '');
};

export const stages = isOneOf('add stage commit update-index');
/** What they write is committed already, so no write set binds it. */
export const bringsInCommits = isOneOf('merge pull rebase');
/** They apply commits, which may stop at a conflict. They do that around others' changes for a guest too. */
export const worksAroundOthers = isOneOf('am cherry-pick merge pull rebase revert');
/** Each move of HEAD that they make, but for giving up, adds a commit that is the caller's. */
export const makesCommits = (command: GitCommandLine | undefined): boolean =>
  isOneOf('am cherry-pick revert')(command) && !command?.args.includes('--abort');
/** They write a file by unlinking it and making it anew at once. */
export const checksOutFiles = isOneOf('checkout cherry-pick merge read-tree rebase reset restore revert stash switch');
/** They take the index's lock only to save time later, and do without it. */
export const locksIfItCan = isOneOf('status diff describe');
/** They read a file and patch it, like any other editor. */
export const edits = isOneOf('apply merge-file');
/** They take a file for changed if the index does not know its times, and do not look. */
export const trustsTimes = isOneOf('diff-files diff-index ls-files');
const takesPaths = isOneOf('add stage commit update-index checkout checkout-index clean mv restore rm stash');

const TAKES_VALUE =
  /^(?:-[a-zA-Z]*[mFcCbB]|--(?:message|file|source|exclude|author|date|fixup|squash|template|trailer))$/;

/** The words that may be paths. Taking something out of the index names no file of the tree. */
export function namedPaths(command: GitCommandLine): string[] {
  const { args, subcommand } = command;
  const unstages =
    args.some((arg) => /^(?:--staged|--cached|-S)$/.test(arg)) && !args.some((arg) => /^(?:--worktree|-W)$/.test(arg));
  if (!takesPaths(command) || (unstages && subcommand !== 'commit')) return [];
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const isValue = (at: number): boolean => TAKES_VALUE.test(args[at - 1] ?? '');
  const operands = args.filter((arg, at) => at > end || (at < end && !arg.startsWith('-') && !isValue(at)));
  return subcommand === 'stash' ? operands.slice(end > 0 && !args[0]?.startsWith('-') ? 1 : 0) : operands;
}

/** Whether what it does depends on the files of the tree. With `anyCommit`, one of what is staged counts, for its hooks' sake. */
export function readsTree(command: GitCommandLine, anyCommit: boolean): boolean {
  const { subcommand, args } = command;
  if (subcommand === 'submodule') return false;
  if (subcommand === 'apply') return args.some((arg) => /^(?:--index|--cached|--3way|-3)$/.test(arg));
  if (subcommand !== 'commit' || anyCommit)
    return command.changesTree || (stages(command) && command.lane !== undefined);
  return (
    namedPaths(command).length > 0 ||
    args.some((arg) => /^(?:-[a-zA-Z]*[aiop]|--(?:al|i|o|p))/.test(arg) && !arg.startsWith('--allow'))
  );
}

/** Whether it may write a file anew only because the index does not know its times. Unless forced, `switch` looks first. */
export function mayRewriteUnread(command: GitCommandLine): boolean {
  const isForced = command.args.some((arg) => /^(?:-[a-zA-Z]*[fm]|--(?:f|di|m|con))/.test(arg));
  return command.changesTree && (isForced || command.subcommand !== 'switch');
}

/** Whether it may look at the stash, or change it. */
export const usesStash = ({ subcommand, args }: GitCommandLine): boolean =>
  subcommand === 'stash' || (!stages({ subcommand }) && args.some((arg) => /(?:^|[/.])stash(?:$|[@^~:.])/.test(arg)));

/** git takes any start of a long option that is unique. */
export function amends(command: GitCommandLine | undefined): boolean {
  return command?.subcommand === 'commit' && command.args.some((arg) => arg.startsWith('--am'));
}

/** How `writefence branch` begins its entries in the reflog. */
export const COPYING_REASON = 'writefence branch';

/** The commits that this adds are copies, and no work of the caller's. */
export const addsCopies = (command: GitCommandLine | undefined): boolean =>
  command?.subcommand === 'update-ref' && command.args.some((arg) => arg.startsWith(`${COPYING_REASON} `));

/** The branch that `switch -c` or `checkout -b` is to make. */
export function newBranchOf(command: GitCommandLine | undefined): string | undefined {
  if (!command || !isOneOf('checkout switch')(command)) return undefined;
  for (const [at, arg] of command.args.entries()) {
    const match = /^(?:-[qfm]*[bBcC]|--(?:force-)?create(?:=|$))(.*)$/s.exec(arg);
    if (match) return match[1] || command.args[at + 1];
  }
  return undefined;
}

export function restoresFromCommit(command: GitCommandLine | undefined): boolean {
  return command?.subcommand === 'restore' && command.args.some((arg) => /^(?:--source|-[a-zA-Z]*s)/.test(arg));
}

export function parseGitCommandLine(argv: readonly string[]): GitCommandLine {
  const dashed = /(?:^|\/)git-([^/]+)$/.exec(argv[0] ?? '')?.[1];
  let at = 1;
  while (!dashed && argv[at]?.startsWith('-')) at += OPTIONS_WITH_VALUE.has(argv[at] as string) ? 2 : 1;
  const subcommand = dashed ?? argv[at++] ?? '';
  const args = argv.slice(at);
  const operands = args.filter((arg) => !arg.startsWith('-'));
  const asksForHelp = args[0] === '--help' || args[0] === '-h';
  const writes = !asksForHelp && (!Object.hasOwn(WRITES, subcommand) || WRITES[subcommand]?.(operands, args) === true);
  const changesTree = writes && CHANGE_TREE.has(subcommand);
  const other = Object.hasOwn(OTHER_LANES, subcommand) ? OTHER_LANES[subcommand] : undefined;
  const lane = changesTree || CHANGE_REPOSITORY.has(subcommand) ? 'main' : other;
  return { subcommand, args, lane: writes ? lane : undefined, changesTree };
}
