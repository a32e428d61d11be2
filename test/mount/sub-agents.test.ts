import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { FILES_OF_HEAD, output } from '../support/gits.js';
import { hookedTree, LINES, StandIn, sessionLabelled } from '../support/stand-in.js';
import { eventually, succeeded } from '../support/tree.js';

async function scene(files = {}, options = {}) {
  const tree = await hookedTree(files);
  const agent = new StandIn(tree, 'claude', options);
  return { tree, agent, main: await agent.main() };
}

const codes = (results) => results.map(({ code }) => code);
const changes = async (tree) => (await tree.ledger()).filter(({ op }) => op !== 'read');
const nameOf = async (tree, label) => (await sessionLabelled(tree, label))?.name;

describe('a write set', () => {
  const PLAN = '.planning/phases/01-base/01-02-PLAN.md';
  const FILES = {
    [PLAN]: '---\nfiles_modified:\n  - web/w.txt\n---\n',
    '.writefence.json': '{"roles": {"scout": {"readOnly": true}}}',
  };

  test('comes from the prompt, else from its plan, else from the role of its type', async () => {
    const { tree, main } = await scene(FILES);
    const prompts = { line: `Do ${PLAN}\nwrite-set: src`, plan: `Do @${PLAN}.`, role: 'Look around' };
    for (const [id, prompt] of Object.entries(prompts))
      await (await main.spawn(id, prompt, 'scout')).read('shared.txt');
    await (await main.spawn('none', 'Look around')).read('shared.txt');
    const sets = await Promise.all(
      ['line', 'plan', 'role', 'none'].map(async (id) => (await sessionLabelled(tree, id)).write),
    );
    expect(sets).toEqual([['src'], expect.arrayContaining(['web/w.txt', PLAN.replace('PLAN', 'SUMMARY')]), [], null]);
  });

  test("is replaced by one in its parent's message, and not in a sibling's", async () => {
    const { tree, main } = await scene();
    const [a, b] = [await main.spawn('A', 'write-set: src'), await main.spawn('B')];
    await a.read('shared.txt');
    await main.announce('SendMessage', { to: 'A', message: 'Next:\nwrite-set: web' });
    await b.announce('SendMessage', { to: 'A', message: 'write-set: .' });
    expect((await sessionLabelled(tree, 'A')).write).toEqual(['web']);
  });

  test('that cannot be read allows nothing, and the sub-agent is told', async () => {
    const { main } = await scene();
    const child = await main.spawn('A', `write-set: ${'{a,b}'.repeat(12)}`);
    expect(await child.write('src/a.txt', '')).toMatchObject({
      code: 'denied',
      told: expect.stringContaining('cannot be read'),
    });
  });

  test('binds its own children and its undeclared siblings, and lies within that of its parent', async () => {
    const { tree, main } = await scene({}, { run: ['--name', 'lead', '--write', 'src', 'shared.txt'] });
    const [a, b] = [await main.spawn('A', 'write-set: src web'), await main.spawn('B')];
    const nested = await a.spawn('N');
    const tries = async (who) =>
      Promise.all([
        await who.sh('echo >> src/log.txt'),
        await who.sh('echo >> web/w.txt'),
        who.sh('echo >> shared.txt'),
      ]);
    expect(codes(await tries(a))).toEqual([0, 1, 1]);
    expect(codes(await tries(nested))).toEqual([0, 1, 1]);
    expect(codes(await tries(b))).toEqual([1, 1, 0]);
    expect(codes(await tries(main))).toEqual([0, 1, 0]);
    expect((await sessionLabelled(tree, 'N')).parent).toBe(await nameOf(tree, 'A'));
  });

  test('is checked before a file tool runs, where the path leads, and not in warn mode', async () => {
    const { tree, main } = await scene();
    await output(tree, 'ln -s ../web/w.txt src/link; ln -s src/a.txt link');
    const child = await main.spawn('A', 'write-set: src');
    const results = [await child.edit('src/link', 'line 1', 'x'), await child.edit('link', 'line 2', 'x')];
    results.push(
      await child.write('src/deep/er/new.txt', 'x'),
      await child.write('node_modules/x', 'x'),
      await child.write('../out', 'x'),
    );
    expect(codes(results)).toEqual(['denied', 0, 0, 0, 0]);
    const own = (await tree.ledger('--session', await nameOf(tree, 'A'))).filter(({ op }) => op !== 'read');
    expect(own.slice(0, 5).map(({ path }) => path)).toEqual([
      'web/w.txt',
      'src/a.txt',
      'src/deep',
      'src/deep/er',
      'src/deep/er/new.txt',
    ]);
    await output(tree, `echo '{"mode": "warn"}' > .writefence.json; writefence status`);
    expect(await child.edit('web/w.txt', 'line 1', 'x')).toMatchObject({
      code: 0,
      told: expect.stringContaining('warned web/w.txt'),
    });
  });
});

describe('sub-agents at the same moment', () => {
  test('are each named for their edits of one file and for one command', async () => {
    const { tree, main } = await scene({ 'shared.txt': 'A0\n.\nB0\n.\nC0\n.\nD0\n' });
    const ids = ['A', 'B', 'C', 'D'];
    const children = await Promise.all(ids.map((id) => main.spawn(id)));
    const pids = new Map();
    for (let round = 0; round < 5; round++) {
      const results = await Promise.all(
        children.map((child, at) => child.edit('shared.txt', `${ids[at]}${round}`, `${ids[at]}${round + 1}`)),
      );
      expect(codes(results)).toEqual([0, 0, 0, 0]);
      const shells = await Promise.all(children.map((child) => child.sh(`echo "it's" >> src/log.txt; echo $$`)));
      for (const [at, { stdout }] of shells.entries()) pids.set(Number(stdout), ids[at]);
    }
    const labels = new Map((await tree.json('status')).sessions.map(({ name, label }) => [name, label]));
    const appends = (await changes(tree)).filter(({ op }) => op === 'append');
    expect(new Map(appends.map(({ pid, session }) => [pid, labels.get(session)]))).toEqual(pids);
    const commit = 'git commit -qm own shared.txt && git show HEAD:shared.txt | xargs';
    expect([(await children[1].sh(commit)).stdout, (await children[3].sh(commit)).stdout]).toEqual([
      'A0 . B5 . C0 . D0\n',
      'A0 . B5 . C0 . D5\n',
    ]);
  });

  test('have a command changed only by a comment, and only where that is safe', async () => {
    const { main } = await scene();
    const [a, b] = [await main.spawn('A'), await main.spawn('B')];
    const second = async (command) => {
      expect((await a.announce('Bash', { command })).input).toEqual({ command });
      return (await b.announce('Bash', { command, timeout: 5 })).input;
    };
    expect(await second('cat <<E\nx\nE')).toEqual({
      command: expect.stringMatching(/^cat <<E\nx\nE\n# [\w .]+$/),
      timeout: 5,
    });
    for (const command of ['echo \\', 'cat <<E\nx']) expect((await second(command)).command).toBe(command);
  });

  test('hear only of their own refusals', async () => {
    const { main } = await scene();
    const [a, b] = [await main.spawn('A', 'write-set: src'), await main.spawn('B', 'write-set: web')];
    const call = await a.announce('Bash', { command: 'true' });
    await a.sh('(sleep 0.3; echo >> web/x.txt; touch ../done) >/dev/null 2>&1 &');
    await eventually(async () => (await main.sh('test -e ../done')).code === 0);
    expect([(await b.sh('true')).told, (await main.sh('true')).told].join()).not.toContain('web/x.txt');
    expect((await call.finish({ code: 0 })).told).toContain('refused web/x.txt');
  });
});

describe('nobody is blocked and nothing is lost', () => {
  test('while a permission prompt is open', async () => {
    const { tree, agent, main } = await scene();
    const [a, b] = [await main.spawn('A'), await main.spawn('B')];
    const waiting = await a.announce('Edit', { file_path: tree.path('shared.txt') });
    await agent.read('shared.txt');
    expect(await a.fire('PermissionRequest', { tool_name: 'Edit' })).toEqual({});
    succeeded(await b.edit('shared.txt', 'line 9', 'B'));
    succeeded(await waiting.finish(await agent.edit('shared.txt', 'line 2', 'A')));
    expect(tree.read('shared.txt')).toBe(LINES.replace('line 2', 'A').replace('line 9', 'B'));
    expect((await changes(tree)).map(({ session }) => session)).toEqual([
      await nameOf(tree, 'B'),
      await nameOf(tree, 'A'),
    ]);
  });

  test('when two prompts for one file are open: the write is the parent’s, and the lines go to their author', async () => {
    const { tree, agent, main } = await scene();
    const children = [await main.spawn('A'), await main.spawn('B')];
    const calls = [];
    for (const child of children) {
      calls.push(await child.announce('Edit', { file_path: tree.path('shared.txt') }));
      await child.fire('PermissionRequest', { tool_name: 'Edit' });
    }
    succeeded(await calls[1].finish(await agent.edit('shared.txt', 'line 9', 'B')));
    succeeded(await calls[0].finish(await agent.edit('shared.txt', 'line 2', 'A')));
    expect((await changes(tree)).map(({ session }) => session)).toEqual([agent.name, await nameOf(tree, 'A')]);
    expect((await children[1].sh('git commit -qam B; git show HEAD:shared.txt')).stdout).toBe(
      LINES.replace('line 9', 'B'),
    );
  });

  test('when a call has no result, or is not announced', async () => {
    const { tree, agent, main } = await scene();
    const [a, b] = [await main.spawn('A', 'write-set: src'), await main.spawn('B', 'write-set: src')];
    await a.announce('Edit', { file_path: tree.path('src/a.txt') });
    succeeded(await b.edit('src/a.txt', 'line 9', 'B'));
    await a.sh('true');
    await agent.read('src/a.txt');
    await b.edit('src/a.txt', 'line 7', 'B');
    succeeded(await agent.write('src/a.txt', LINES.replace('line 9', 'B').replace('line 2', 'unannounced')));
    expect(tree.read('src/a.txt')).toBe(
      LINES.replace('line 9', 'B').replace('line 7', 'B').replace('line 2', 'unannounced'),
    );
    expect((await changes(tree)).at(-1)).toMatchObject({ session: agent.name, outcome: 'merged' });
  });

  test.each([
    ['ends', (_, child) => child.stop()],
    ['is stopped', (main) => main.fire('PostToolUse', { tool_name: 'TaskStop', tool_response: { task_id: 'A' } })],
    ['runs out of turns', (_, child) => child.call.finish({ code: 0, agentId: 'A', status: 'completed' })],
    ['fails', (_, child) => child.call.finish({ code: 1 })],
    [
      'is killed',
      (main) =>
        main.fire('UserPromptSubmit', { prompt: '<task-notification>\n<task-id>A</task-id>\n<status>killed</status>' }),
    ],
    ['is interrupted', (_, child) => child.interrupt()],
  ])('when a sub-agent %s: its work is its parent’s', async (_, end) => {
    const { tree, main } = await scene();
    const a = await main.spawn('A', 'write-set: src', 'worker', true);
    await a.sh(
      'echo A >> src/a.txt; rm src/log.txt; (until [ -e ../go ]; do sleep 0.05; done; echo late > src/late; echo > web/late; touch ../done) >/dev/null 2>&1 &',
    );
    await end(main, a);
    expect(await nameOf(tree, 'A')).toBeUndefined();
    const b = await main.spawn('B');
    await b.sh('touch ../go; until [ -e ../done ]; do sleep 0.05; done; git stash -u; git reset -q --hard');
    expect(existsSync(tree.path('web/late'))).toBe(false);
    expect((await main.sh(`git add -A; git commit -qm all; ${FILES_OF_HEAD}`)).stdout).toBe(
      'src/a.txt\nsrc/late\nsrc/log.txt\n',
    );
  });

  test('when a person types a prompt, which ends no sub-agent, and then interrupts one and edits its file', async () => {
    const { tree, main } = await scene();
    const a = await main.spawn('A', 'write-set: src');
    await a.edit('src/a.txt', 'line 2', 'A');
    await main.fire('UserPromptSubmit', { prompt: 'And another thing' });
    expect((await tree.sh('echo >> src/a.txt')).code).toBe(1);
    a.interrupt();
    await output(tree, 'echo >> src/a.txt');
  });

  test('when the daemon is killed, or a sub-agent is resumed: it has its name, rights and work', async () => {
    const { tree, main } = await scene();
    const a = await main.spawn('A', 'write-set: src');
    await a.edit('src/a.txt', 'line 2', 'A');
    const name = await nameOf(tree, 'A');
    await a.stop();
    await tree.killDaemon();
    await tree.mount();
    expect(codes([await a.edit('src/a.txt', 'line 3', 'A'), await a.sh('echo >> web/x.txt')])).toEqual([0, 1]);
    expect((await changes(tree)).map(({ session }) => session)).toEqual([name, name, name]);
    expect((await a.sh('git commit -qam own; git show HEAD:src/a.txt | grep -c A')).stdout).toBe('2\n');
  });

  test('when the daemon is killed under a sub-agent: it goes on', async () => {
    const { tree, main } = await scene();
    await (await main.spawn('A')).edit('src/a.txt', 'line 2', 'A');
    await tree.killDaemon();
    await tree.mount();
    expect((await sessionLabelled(tree, 'A')).unfinished).toEqual(['src/a.txt']);
  });

  test('when a sub-agent ends with something staged, and when it is resumed', async () => {
    const { main } = await scene();
    const a = await main.spawn('A');
    await a.sh('echo new > src/new; git add src/new; git mv src/log.txt src/moved');
    await main.sh('echo main >> web/w.txt; git add web/w.txt');
    await a.stop();
    const staged = async (who) => (await who.sh('git diff --cached --name-only --no-renames | xargs')).stdout;
    expect(await staged(main)).toBe('src/log.txt src/moved src/new web/w.txt\n');
    expect([await staged(a), await staged(main)]).toEqual(['src/log.txt src/moved src/new\n', 'web/w.txt\n']);
  });

  test('when an event is nonsense, or huge', async () => {
    const { tree, agent, main } = await scene();
    const { command } = JSON.parse(readFileSync(`${tree.env.HOME}/.claude/settings.json`, 'utf8')).hooks.PreToolUse[0]
      .hooks[0];
    const odd = { hook_event_name: 'PreToolUse', tool_name: 'Edit', tool_input: { file_path: 7 }, agent_id: {} };
    for (const input of ['', 'nonsense', 'null', JSON.stringify(odd)])
      expect(await agent.ask({ script: command, shell: 'sh', input })).toMatchObject({ code: 0, stdout: '' });
    await agent.sh('echo >> .git/config');
    const { additionalContext } = await main.fire('PostToolUse', { tool_response: 'x'.repeat(5_000_000) });
    expect(additionalContext).toContain('refused');
  });
});

test("a formatter that a hook runs on a sub-agent's file is that sub-agent's, and its parent's command is not", async () => {
  const { tree, agent, main } = await scene();
  const a = await main.spawn('A', 'write-set: src');
  await a.write('src/new.js', 'one( )\n');
  succeeded(await agent.sh('sed -i "s/( )/();/" src/new.js web/w.txt'));
  expect(await a.write('src/new.js', 'two( )\n')).toMatchObject({ code: 0, told: '' });
  await main.sh('echo three >> src/new.js');
  const name = await nameOf(tree, 'A');
  expect((await changes(tree)).map(({ session }) => session)).toEqual([name, name, agent.name, name, agent.name]);
});

test('a worktree that is removed leaves no unfinished work', async () => {
  const { tree, main } = await scene();
  succeeded(await main.sh('git worktree add -q .claude/worktrees/a'));
  const a = await main.spawn('A', 'write-set: src');
  const inWorktree = (command) => a.sh(`cd .claude/worktrees/a; ${command}`);
  expect(
    codes([await inWorktree('echo >> src/a.txt; git commit -qam A'), await inWorktree('echo >> web/w.txt')]),
  ).toEqual([0, 1]);
  await a.stop();
  succeeded(await main.sh('git merge -q a && git worktree remove .claude/worktrees/a'));
  expect((await tree.json('status')).sessions).toMatchObject([{ unfinished: [] }]);
});

test('a teammate in a process of its own has the rights of its lead', async () => {
  const { tree } = await scene({}, { run: ['--name', 'lead', '--write', 'src'] });
  const script = 'echo >> src/a.txt; echo >> web/w.txt; true';
  await output(
    tree,
    `cp /bin/bash ../claude.exe; ../claude.exe -c '${script}' sh --agent-name mate --parent-session-id run`,
  );
  expect(
    (await changes(tree)).map(({ session, parent, outcome }) => [session.replace(/\d+$/, ''), parent, outcome]),
  ).toEqual([
    ['lead.mate-', 'lead', 'ok'],
    ['lead.mate-', 'lead', 'refused'],
  ]);
});

test("a sub-agent's command is known when another hook has rewritten it, or when it clears its environment", async () => {
  const { tree, agent, main } = await scene();
  const a = await main.spawn('A', 'write-set: src');
  await a.announce('Bash', { command: 'touch src/new && touch web/new' });
  expect((await agent.shell('nice touch src/new && nice touch web/new')).code).toBe(1);

  const codex = new StandIn(tree, 'codex');
  const command = 'env -i /bin/touch web/w.*';
  await codex.fire({ hook_event_name: 'UserPromptSubmit', agent_id: 'B', prompt: 'write-set: src' });
  await codex.fire({ hook_event_name: 'PreToolUse', agent_id: 'B', tool_name: 'Bash', tool_input: { command } });
  expect((await codex.shell(command, 'B')).code).toBe(1);
});

test('Codex is denied a retry outside its sandbox after a refusal, and only then', async () => {
  const tree = await hookedTree();
  const agent = new StandIn(tree, 'codex', { run: ['--write', 'src'] });
  const ask = async (command) => {
    await agent.fire({
      hook_event_name: 'PreToolUse',
      tool_name: 'Bash',
      tool_use_id: command,
      tool_input: { command },
    });
    await agent.shell(command);
    return (await agent.fire({ hook_event_name: 'PermissionRequest', tool_name: 'Bash' })).decision;
  };
  expect(await ask('echo > web/w.txt')).toEqual({
    behavior: 'deny',
    message: expect.stringContaining('refused web/w.txt'),
  });
  expect(await ask('false')).toBeUndefined();
});
