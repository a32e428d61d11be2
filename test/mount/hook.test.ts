import { expect, test } from 'vitest';
import { exec, mountedTree, scratchTree, succeeded } from '../support/tree.js';

/** Runs the hook of the first release, and gives what the model would be told. */
async function fire(tree, agent, event, input = {}) {
  const command = 'if command -v writefence >/dev/null; then writefence hook; fi';
  const json = JSON.stringify({ hook_event_name: event, cwd: tree.root, ...input });
  const { stdout } = succeeded(await agent.sh(`cd / && echo '${json}' | { ${command}; }`));
  if (stdout === '') return undefined;
  const { hookEventName, additionalContext } = JSON.parse(stdout).hookSpecificOutput;
  expect(hookEventName).toBe(event);
  return additionalContext;
}

test("with the first release's hooks the model gets its write set at the start, and each refusal once", async () => {
  const tree = await mountedTree({ 'api/a': '', 'web/w': '' });
  const [api, guest] = await Promise.all([
    tree.agent('api', '--write', 'api/**'),
    tree.guest(),
    tree.agent('frontend', '--write', 'web', '!web/vendor'),
  ]);
  const briefing = await fire(tree, api, 'SessionStart');
  expect(briefing).toContain('session api, and may write only api/**');
  expect(briefing).toContain('frontend may write only web except web/vendor');
  expect(await fire(tree, api, 'PostToolUse')).toBeUndefined();

  await api.sh('echo x > web/w');
  expect(await fire(tree, guest, 'PostToolUse')).toBeUndefined();
  expect(await fire(tree, api, 'PostToolUseFailure')).toMatch(/refused web\/w: .*frontend.*\n {2}Next: /);
  expect(await fire(tree, api, 'PostToolUse')).toBeUndefined();

  await api.sh(`for n in $(seq 30); do echo x > web/${'n'.repeat(240)}$n; done`);
  const flood = await fire(tree, api, 'PostToolUse');
  expect(flood.length).toBeLessThan(10_000);
  expect(flood).toMatch(/lists \d+ more/);

  const read = { agent_id: 'a1', tool_name: 'Read', tool_input: { file_path: tree.path('api/a') } };
  expect(await fire(tree, api, 'SubagentStart', read)).toContain('session api,');
  expect(await fire(tree, api, 'PostToolUse', read)).toBeUndefined();
  expect((await tree.cli('status')).stdout).toMatch(/api: claude has sent no hook.*earlier release/);
});

test('the hook is silent outside a mount, and never exits with 2', async () => {
  const tree = await scratchTree();
  expect(await fire(tree, tree, 'SessionStart')).toBeUndefined();
  expect(await fire(tree, tree, 'PostToolUse', { cwd: tree.path('removed') })).toBeUndefined();
  expect(await tree.sh('echo nonsense | writefence hook')).toMatchObject({ code: 3, stdout: '' });
});

test("outside a mount the installed hooks say nothing, and leave a repository's own `.writefence/hook` alone", async () => {
  const planted = `${' '.repeat(500)}{"decision": "allow"}`;
  const tree = await scratchTree({
    '.writefence/hook': planted,
    'sub/.writefence/hook': '',
    '.codex/x': '',
    '.gemini/x': '',
  });
  succeeded(await tree.cli('init'));
  for (const file of ['.claude/settings.json', '.codex/hooks.json', '.gemini/settings.json']) {
    const { command } = JSON.parse(tree.read(file)).hooks.SessionStart[0].hooks[0];
    const options = { cwd: tree.path('sub'), env: tree.env, input: '{"hook_event_name": "SessionStart"}' };
    expect(await exec('sh', ['-c', command], options)).toMatchObject({ code: 0, stdout: '', stderr: '' });
  }
  expect([tree.read('.writefence/hook'), tree.read('sub/.writefence/hook')]).toEqual([planted, '']);
});

test("the pre-commit hook guards a linked worktree's commits", async () => {
  const tree = await scratchTree({ 'api/a': '', 'web/w': '' }, { git: true });
  succeeded(await tree.sh('git worktree add -q ../linked'));
  tree.root = tree.path('../linked');
  succeeded(await tree.cli('init'));
  await tree.mount();
  const [api, web] = await Promise.all(['api', 'web'].map((name) => tree.agent(name, '--write', name)));
  succeeded(await web.sh('echo x > web/w'));
  const refused = await api.sh('echo x > api/a && git diff | git apply --cached && git commit -qm both');
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('web/w') });
  succeeded(await api.sh('git reset -q && git commit -qam own'));
});
