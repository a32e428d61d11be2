import { fileURLToPath } from 'node:url';

const AGENT = fileURLToPath(new URL('hooked-agent.mjs', import.meta.url));
const TITLES = { claude: 'Claude Code', codex: 'Codex', gemini: 'Gemini CLI', opencode: 'opencode', pi: 'pi' };

export async function measureHooks(workspace, { rounds }) {
  const root = workspace.folder('tree');
  await workspace.sh('cd "$1"; seq 4000 > file; mkdir .codex .gemini .opencode .pi; writefence init', root);
  await workspace.mount(root);
  const figures = [];
  for (const [program, title] of Object.entries(TITLES)) {
    const time = await workspace.sh('cd "$1"; node "$2" "$3" "$4"', root, AGENT, program, rounds * 20);
    figures.push({ name: `the hooks of one tool call, ${title}`, value: Number(time), unit: 'ms', limit: 20 });
  }
  return figures;
}
