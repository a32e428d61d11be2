import { planEdit, type Step } from './file-edits.js';
import { type Block, withBlock, withoutBlock } from './marked-block.js';

const DETAIL = 'a note for agents';

const NOTE: Block = [
  '<!-- writefence:begin -->',
  '## Sharing a checkout',
  'Other agents may work in this checkout at the same time, behind writefence. While it is mounted:',
  '',
  '- `writefence status` shows what you and the others may write, and `writefence who <path>` who holds a file.',
  '- If a write or a git command fails with "Permission denied" or "Device or resource busy", run `writefence why`',
  '  (or `cat .writefence/why` at the root) and take the step it names. Do not try chmod, sudo or another tool.',
  '- If your save clashed with a newer change, read the file again and redo your edit.',
  '- `writefence claim <path>` asks for a file, and `writefence release <path>` hands it back.',
  '- To fence a sub-agent, put a line such as `write-set: src/api docs/api.md` in its prompt.',
  '- Commit as usual: `git add`, `commit`, `stash` and `reset` act on your lines alone. `git status` and `git diff` also',
  '  show the uncommitted changes that you did not make. Leave those alone.',
  '- If tests or a build fail on code that is not yours, run them on your work alone: `writefence isolate -- <command>`.',
  '- Do not switch branches. For a pull request, commit, then run `writefence branch <your session> <name>` and push that.',
  '<!-- writefence:end -->',
];

export function addAgentsNote(file: string): Step {
  return planEdit(file, DETAIL, (text) => withBlock(text, NOTE, file));
}

export function removeAgentsNote(file: string): Step {
  return planEdit(file, DETAIL, (text) => withoutBlock(text, NOTE, file));
}
