import { expect, test } from 'vitest';
import { mountedTree, scratchTree, succeeded } from '../support/tree.js';

/** Runs the command that `init` has set for the event, and gives what the model would be told. */
async function fire(tree, agent, event, input = {}) {
  const { command } = JSON.parse(tree.read('.claude/settings.json')).hooks[event][0].hooks[0];
  const json = JSON.stringify({ hook_event_name: event, cwd: tree.root, ...input });
  const { stdout } = succeeded(await agent.sh(`cd / && echo '${json}' | { ${command}; }`));
  if (stdout === '') return undefined;
  const { hookEventName, additionalContext } = JSON.parse(stdout).hookSpecificOutput;
  expect(hookEventName).toBe(event);
  return additionalContext;
}

test('the model gets its write set at the start, and each refusal once', async () => {
  const tree = await mountedTree({ 'api/a': '', 'web/w': '' });
  succeeded(await tree.cli('init'));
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
});

test('the hook is silent outside a mount, and never exits with 2', async () => {
  const tree = await scratchTree();
  succeeded(await tree.cli('init'));
  expect(await fire(tree, tree, 'SessionStart')).toBeUndefined();
  expect(await fire(tree, tree, 'PostToolUse', { cwd: tree.path('removed') })).toBeUndefined();
  expect(await tree.sh('echo nonsense | writefence hook')).toMatchObject({ code: 3, stdout: '' });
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
