import { HOOK_PATH } from './hook-command.js';
import { filesOfPatch } from './patch.js';
import type { AgentEvent, Answer } from './protocol.js';

// A plugin is written out as the text of its functions, so that it needs no installed writefence. They use nothing else.

export const PLUGIN_MARK = '// Written by `writefence init`.';

/** What a plugin is handed. */
export interface Kit {
  /** Never fails, and gives up on a daemon that does not answer. */
  tell(event: AgentEvent): Promise<Answer>;
  readonly filesOfPatch: typeof filesOfPatch;
}

async function send(hookPath: string, agent: string, event: AgentEvent): Promise<Answer> {
  const { open, realpath, stat } = await import('node:fs/promises');
  const { dirname, join } = await import('node:path');
  const isOurs = async (file: string): Promise<boolean> => {
    const found = await stat(file).catch(() => undefined);
    return found?.size === 0 && (found.mode & 0o1000) !== 0;
  };
  let folder = await realpath(event.cwd);
  for (; !(await isOurs(join(folder, hookPath))); folder = dirname(folder)) if (folder === '/') return {};
  const file = await open(join(folder, hookPath), 'r+');
  try {
    await file.writeFile(`${agent}\n${JSON.stringify(event)}`);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(65536), 0, 65536, 0);
    return JSON.parse(buffer.toString('utf8', 0, bytesRead) || '{}');
  } finally {
    await file.close();
  }
}

/** A call that waited in the daemon would hold one of the few threads on which the other's tool must run. */
async function tell(exchange: () => Promise<Answer>): Promise<Answer> {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; ) {
    const answer = await new Promise<Answer>((resolve) => {
      const timer = setTimeout(resolve, 5000, {});
      exchange()
        .then(resolve, () => resolve({}))
        .finally(() => clearTimeout(timer));
    });
    if (!answer.isBusy) return answer;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  return {};
}

/** The text of a module that exports the `plugin` under this `declaration`. */
export function pluginSource(agent: string, declaration: string, plugin: (kit: Kit, host: never) => unknown): string {
  const exchange = `send(${JSON.stringify(HOOK_PATH)}, ${JSON.stringify(agent)}, event)`;
  return [
    `${PLUGIN_MARK} It does nothing outside a mounted tree, and \`writefence uninstall\` removes it.`,
    ...[send, tell, filesOfPatch, plugin].map(String),
    `const kit = { tell: (event) => tell(() => ${exchange}), filesOfPatch };`,
    `${declaration} async (host) => ${plugin.name}(kit, host);\n`,
  ].join('\n');
}
