import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { hookedTree, LINES, StandIn } from '../support/stand-in.js';

// The events are those of the real agents, each of which did the same: it read src/a.txt and edited it, failed at another
// edit, wrote src/new.txt and web/new.txt, and appended to a file in each folder. All but Gemini CLI did that in a
// sub-agent with the write set `src`. Here a stand-in sends them through the installed hooks, and does what the tool did.

function recorded(agent, { root, env }) {
  const text = readFileSync(new URL(`../fixtures/hook-events/${agent}.jsonl`, import.meta.url), 'utf8');
  const lines = text.replaceAll('$ROOT', root).replaceAll('$HOME', env.HOME).trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** Does the work of a tool, whichever agent's it is. */
function act(agent, input, { subAgent, ...more } = {} as any) {
  const patch = /\*\*\* (\w+) File: (.+)\n(?:@@\n-(.+)\n)?\+(.+)/.exec(input.command ?? '');
  if (patch) return patch[1] === 'Add' ? agent.write(patch[2], `${patch[4]}\n`) : agent.edit(...patch.slice(2));
  if (input.command) return agent.shell(input.command, subAgent, more);
  const file = input.file_path ?? input.filePath ?? input.path;
  if (!file) return undefined;
  const path = relative(agent.tree.root, file);
  const from = input.old_string ?? input.oldString ?? input.edits?.[0].oldText;
  if (from) return agent.edit(path, from, input.new_string ?? input.newString ?? input.edits[0].newText, more);
  return input.content ? agent.write(path, input.content, more) : agent.read(path, more);
}

/** Each gives what the model was told: `denied` in place of a call, and `added` to anything else. */
const REPLAYS = {
  async commands(agent, events, told) {
    let isDenied = false;
    for (const event of events) {
      if (event.file) {
        mkdirSync(dirname(event.file), { recursive: true });
        writeFileSync(event.file, JSON.stringify(event.content));
      } else if (isDenied) isDenied = false;
      else {
        const reply = await agent.fire(event);
        const isCall = /^(?:PreToolUse|BeforeTool)$/.test(event.hook_event_name);
        isDenied = isCall && (reply.permissionDecision ?? reply.decision) === 'deny';
        told[isDenied ? 'denied' : 'added'].push(
          reply.permissionDecisionReason ?? reply.reason ?? reply.additionalContext,
        );
        if (isCall && !isDenied) await act(agent, event.tool_input, { subAgent: event.agent_id });
      }
    }
  },

  async opencode(agent, events, told) {
    const file = join(agent.tree.env.HOME, '.config/opencode/plugins/writefence.js');
    const fire = (hook, args) => agent.ask({ operation: 'plugin', file, hook, args });
    let [call, denied] = [] as any[];
    for (const { hook, args } of events) {
      if (denied && args[0].callID === denied) continue;
      const reply = await fire(hook, args);
      if (reply.code !== 0) {
        denied = args[0].callID;
        told.denied.push(reply.stderr);
      } else if (hook === 'chat.message')
        told.added.push(
          ...(await fire('experimental.chat.system.transform', [args[0], { system: [] }])).args[1].system,
        );
      else if (hook === 'tool.execute.after') told.added.push(reply.args[1].output);
      else if (hook === 'shell.env') await act(agent, call, { env: reply.args[1].env });
      else if (hook === 'tool.execute.before') {
        call = args[1].args;
        if (!call.command) await act(agent, call);
      }
    }
  },

  async pi(agent, events, told) {
    const file = join(agent.tree.env.HOME, '.pi/agent/extensions/writefence.js');
    let denied;
    for (const { pid, event } of events) {
      if (denied && event.toolCallId === denied && event.type === 'tool_result') continue;
      const inChild = pid !== events[0].pid;
      const args = [event, { cwd: agent.tree.root }];
      const { result } = await agent.ask({ operation: 'plugin', file, hook: event.type, args, inChild });
      if (result?.block) denied = event.toolCallId;
      else if (event.type === 'tool_call') await act(agent, event.input, { inChild });
      else if (event.type === 'session_shutdown' && inChild) await agent.ask({ operation: 'endChild' });
      told[result?.block ? 'denied' : 'added'].push(
        result?.reason ?? result?.message?.content ?? result?.content?.at(-1).text,
      );
    }
  },
};

test.each(['claude', 'codex', 'opencode', 'pi', 'gemini'])(
  "%s's recorded events fence it, and tell it why",
  async (program) => {
    const tree = await hookedTree();
    const isOne = program === 'gemini';
    const agent = new StandIn(tree, program, { run: isOne ? ['--name', 'solo', '--write', 'src'] : undefined });
    const told = { denied: [], added: [] };
    await (REPLAYS[program] ?? REPLAYS.commands)(agent, recorded(program, tree), told);

    expect(['src/a.txt', 'src/new.txt', 'src/log.txt', 'web/x.txt'].map((path) => tree.read(path))).toEqual([
      LINES.replace('line 2', 'EDITED'),
      'new\n',
      `${LINES}mine\n`,
      LINES,
    ]);
    const changes = (await tree.ledger()).filter(({ op }) => op !== 'read');
    const { session } = changes[0];
    expect(session).toMatch(isOne ? /^solo$/ : new RegExp(`^${agent.name}\\.[\\w-]+$`));
    expect(changes.map((record) => `${record.session} ${record.path} ${record.outcome}`)).toEqual(
      ['src/a.txt ok', 'src/new.txt ok', 'web/new.txt refused', 'src/log.txt ok', 'web/x.txt refused'].map(
        (change) => `${session} ${change}`,
      ),
    );
    expect(told.denied).toEqual([expect.stringContaining('refused web/new.txt: it is outside the write set')]);
    const tellings = (text) => told.added.filter((each) => each?.includes(text)).length;
    expect(
      [`session ${session}, and may write only src`, 'refused web/x.txt', 'refused web/new.txt'].map(tellings),
    ).toEqual([1, 1, 0]);

    const { sessions } = await tree.json('status');
    expect(sessions.map(({ name, unfinished, unhooked }) => [name, unfinished, unhooked])).toEqual([
      [isOne ? 'solo' : agent.name, ['src/a.txt', 'src/log.txt', 'src/new.txt'], undefined],
    ]);
  },
);

test("opencode's edits of one file in one turn go one by one, in the model's order", async () => {
  const tree = await hookedTree();
  const agent = new StandIn(tree, 'opencode');
  const file = join(tree.env.HOME, '.config/opencode/plugins/writefence.js');
  const begun = [];
  const input = (tool) => ({ tool, sessionID: 'main', callID: tool, args: { filePath: join(tree.root, 'src/a.txt') } });
  const fire = (hook, tool, more) =>
    agent.ask({ operation: 'plugin', file, hook: `tool.execute.${hook}`, args: [input(tool), more] });
  await fire('before', 'write', input('write'));
  const waiting = ['edit', 'read'].map((tool) => fire('before', tool, input(tool)).then(() => begun.push(tool)));
  await tree.json('status');
  for (const [at, tool] of ['write', 'edit'].entries()) {
    expect(begun).toHaveLength(at);
    await fire('after', tool, { output: '' });
    await waiting[at];
  }
  expect(begun).toEqual(['edit', 'read']);
});
