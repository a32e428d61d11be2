import { z } from 'zod';
import { blame } from '../blame/blame.js';
import { describeRanges, rangesOf } from '../blame/ranges.js';
import { branchSession } from '../branching/branch.js';
import { describeBranch } from '../branching/result.js';
import {
  claimPaths,
  describeClaim,
  describeOverwrite,
  describeRelease,
  overwritePaths,
  releasePaths,
} from '../client/claims.js';
import { ask } from '../client/control.js';
import { statusOf } from '../client/status.js';
import { type Tree, treePath } from '../client/tree.js';
import { formatNotices } from '../common/notice-text.js';
import { describeHolders } from '../report/holders-text.js';
import { describeStatus } from '../report/status-text.js';
import { check, describeRefusals } from '../review/check.js';
import { describeVerification, verify } from '../review/verify.js';

export interface Tool {
  description: string;
  input: z.ZodObject;
  changes: boolean;
  /** `input` has passed the schema. */
  run(tree: Tree, input: unknown): { data: object; lines: string[] };
}

function tool<Shape extends z.ZodRawShape, Data extends object>(spec: {
  description: string;
  input: Shape;
  changes?: boolean;
  run(tree: Tree, input: z.infer<z.ZodObject<Shape>>): Data;
  describe(data: Data): string[];
}): Tool {
  return {
    description: spec.description,
    input: z.strictObject(spec.input),
    changes: spec.changes ?? false,
    run(tree, input) {
      const data = spec.run(tree, input as z.infer<z.ZodObject<Shape>>);
      return { data, lines: spec.describe(data) };
    },
  };
}

const path = z.string().min(1).describe('A file or folder: absolute, or relative to where this server was started');

export const TOOLS: Record<string, Tool> = {
  status: tool({
    description: 'Your session and the others in this checkout: write sets, claims, unfinished files, and who waits.',
    input: {},
    run: statusOf,
    describe: describeStatus,
  }),
  why: tool({
    description: 'Why your recent writes or git commands were refused or merged, who was involved, and the next step.',
    input: { path: path.optional() },
    run: (tree, input) => ({ notices: ask(tree.root, 'why', { path: input.path && treePath(tree, input.path) }) }),
    describe: ({ notices }) => formatNotices(notices).trimEnd().split('\n'),
  }),
  who: tool({
    description: 'Who owns a path, who has unfinished work in it, and who wrote it last.',
    input: { path },
    run: (tree, input) => ask(tree.root, 'who', { path: treePath(tree, input.path) }),
    describe: describeHolders,
  }),
  blame: tool({
    description: 'Which session wrote each line of a file, committed or not, as ranges of line numbers.',
    input: { path },
    run: (tree, input) => ({ ranges: rangesOf(blame(tree, input.path)) }),
    describe: describeRanges,
  }),
  claim: tool({
    description: 'Own paths until you release them. Takes all of them or none, and fails if another session holds one.',
    input: { paths: z.array(path).min(1), note: z.string().optional().describe('Tells the other sessions why') },
    changes: true,
    run: (tree, { paths, note }) => claimPaths(tree, paths, note),
    describe: describeClaim,
  }),
  release: tool({
    description: 'Hand back claims and unfinished work, so that others may change and commit them. No file changes.',
    input: { paths: z.array(path).optional(), all: z.boolean().optional().describe('Everything, in place of paths') },
    changes: true,
    run: (tree, { paths = [], all }) => releasePaths(tree, paths, { all }),
    describe: describeRelease,
  }),
  overwrite: tool({
    description:
      "Let your next save of a file stand as written. Only for when you have read it and mean to replace another's lines.",
    input: { paths: z.array(path).min(1) },
    changes: true,
    run: (tree, { paths }) => overwritePaths(tree, paths),
    describe: describeOverwrite,
  }),
  check: tool({
    description: 'Whether you may write some paths, or commit them, and if not, who holds them.',
    input: {
      paths: z.array(path).optional(),
      commit: z.boolean().optional().describe('Ask about committing the paths, in place of writing them'),
      staged: z.boolean().optional().describe('Ask about committing what is staged'),
    },
    run: check,
    describe: ({ allowed, verdicts }) => (allowed ? ['Allowed.'] : describeRefusals(verdicts)),
  }),
  verify: tool({
    description: 'Whether a commit holds an older content of a file that another session has rewritten.',
    input: {
      rev: z.string().optional().describe('The commit; HEAD by default'),
      all: z.boolean().optional().describe('Report every file that differs from the disk'),
    },
    run: verify,
    describe: describeVerification,
  }),
  branch: tool({
    description:
      'Make or update a branch that holds your commits alone, to push for a pull request. Use it in place of `git switch -c`: commit first. No file changes.',
    input: {
      name: z.string().min(1).optional().describe('The branch; writefence/<session> by default'),
      session: z.string().min(1).optional().describe('Whose commits; yours by default'),
      onto: z.string().min(1).optional().describe('The base; the upstream by default'),
      rebuild: z.boolean().optional().describe('Start again from the base, so that a push needs force'),
    },
    changes: true,
    run: branchSession,
    describe: describeBranch,
  }),
};
