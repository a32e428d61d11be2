import { fileURLToPath } from 'node:url';

const AGENT = fileURLToPath(new URL('hooked-agent.mjs', import.meta.url));
export const AGENT_TITLES = {
  claude: 'Claude Code',
  codex: 'Codex',
  gemini: 'Gemini CLI',
  opencode: 'opencode',
  pi: 'pi',
};
export const HOOKS_LIMIT_MS = 20;

export function installHooks(workspace, root) {
  return workspace.sh('cd "$1"; seq 4000 > file; mkdir .codex .gemini .opencode .pi; writefence init', root);
}

/** The median time of the hooks of one tool call, in milliseconds. */
export async function timeHooks(workspace, root, program, calls) {
  return Number(await workspace.sh('cd "$1"; node "$2" "$3" "$4"', root, AGENT, program, calls));
}

export async function measureHooks(workspace, { rounds }) {
  const root = workspace.folder('tree');
  await installHooks(workspace, root);
  await workspace.mount(root);
  const figures = [];
  for (const [program, title] of Object.entries(AGENT_TITLES)) {
    const value = await timeHooks(workspace, root, program, rounds * 20);
    figures.push({ name: `the hooks of one tool call, ${title}`, value, unit: 'ms', limit: HOOKS_LIMIT_MS });
  }
  return figures;
}
