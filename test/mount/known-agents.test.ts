import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FILES_OF_HEAD, output } from '../support/gits.js';
import { hookedTree, LINES, StandIn } from '../support/stand-in.js';
import { eventually, mountedTree, succeeded } from '../support/tree.js';

const FILES = { a: LINES, b: LINES, c: LINES };
const STAGED = 'git diff --cached --name-only';
const names = async (tree) => (await tree.json('status')).sessions.map(({ name }) => name);
const writers = async (tree) =>
  Object.fromEntries(
    (await tree.ledger()).flatMap(({ op, path, session }) => (op === 'read' ? [] : [[path, session]])),
  );

async function started(tree, program = 'claude', options = {}) {
  const agent = new StandIn(tree, program, options);
  succeeded(await agent.sh('cat a'));
  return agent;
}

describe('an agent that is started without `run`', () => {
  test('is a session with all its descendants, and so is one that the config names', async () => {
    const tree = await mountedTree({ ...FILES, '.writefence.json': '{"agents": ["my-own-coding-agent"]}' });
    const [codex, own, unknown] = ['codex', 'my-own-coding-agent', 'editor'].map((name) => new StandIn(tree, name));
    succeeded(
      await codex.sh('setsid -w env -i sh -c "echo >> a"; (setsid sh -c "sleep 0.2; echo >> late" >/dev/null 2>&1 &)'),
    );
    await Promise.all([own.write('b', ''), unknown.write('c', '')]);
    await eventually(async () => (await writers(tree)).late);
    expect(await writers(tree)).toEqual({
      a: codex.name,
      late: codex.name,
      b: own.name,
      c: expect.stringMatching(/^guest-/),
    });
    await codex.end();
    expect(await names(tree)).not.toContain(codex.name);
  });

  test('is a guest where it stands outside the tree, and is known by the script that a runtime runs', async () => {
    const tree = await mountedTree(FILES);
    copyFileSync('/bin/bash', join(tree.base, 'bin', 'claude'));
    succeeded(await tree.sh(`cd .. && claude -c '(cd tree; echo >> a); true'`));
    const relaunch = `if (process.argv[2]) require("fs").appendFileSync("b", "x")
      else { console.log(process.pid); require("child_process").execFileSync("node", [__filename, "again"]) }`;
    const pid = await output(tree, `echo '${relaunch}' > ../gemini && node ../gemini`);
    expect(await writers(tree)).toEqual({ a: expect.stringMatching(/^guest-/), b: `gemini-${pid.trim()}` });
  });

  test('has the session of `run` instead, and `status` and `doctor` say that it has sent no hook', async () => {
    const tree = await hookedTree(FILES);
    const agent = await started(tree, 'codex', { run: ['--name', 'api'] });
    await agent.write('a', 'x');
    expect(await writers(tree)).toEqual({ a: 'api' });
    expect((await tree.cli('status')).stdout).toMatch(/api: codex has sent no hook.*\/hooks/);
    const hooks = async () => (await tree.json('doctor')).findings.find(({ check }) => check === 'hooks');
    expect(await hooks()).toMatchObject({ level: 'warning', detail: expect.stringContaining('codex in api') });
    await agent.fire({ hook_event_name: 'SessionStart' });
    expect((await tree.cli('status')).stdout).not.toContain('hook');
    expect(await hooks()).toMatchObject({ level: 'ok' });
  });

  test('keeps its reads, lines and index when `attach` gives it a name and a write set', async () => {
    const tree = await mountedTree(FILES, { git: true });
    const [agent, other] = [await started(tree), await tree.agent('other')];
    await agent.sh('sed -i "s/line 2/mine/" a; echo mine >> b; git add b');
    await other.sh('sed -i "s/line 9/theirs/" a');
    succeeded(await tree.cli('attach', String(agent.pid), '--name', 'api', '--write', 'a', 'b'));
    expect((await names(tree)).sort()).toEqual(['api', 'other']);
    expect((await agent.write('c', '')).code).toBe('EACCES');
    const mine = LINES.replace('line 2', 'mine').replace('line 4', 'more');
    succeeded(await agent.write('a', mine));
    expect(tree.read('a')).toBe(mine.replace('line 9', 'theirs'));
    expect(await output(agent, `${STAGED}; git commit -qam mine; git show HEAD:a`)).toBe(`b\n${mine}`);
    expect((await tree.json('status')).ended).toEqual([]);
    expect(await output(tree, 'writefence diff api | grep "^+[a-z]"')).toBe('+mine\n+more\n+mine\n');
  });

  test('keeps its session when the daemon is killed', async () => {
    const tree = await mountedTree(FILES);
    const agent = await started(tree);
    await tree.killDaemon();
    await tree.mount();
    succeeded(await agent.sh('echo >> b'));
    expect(await writers(tree)).toEqual({ b: agent.name });
  });
});

describe('a lone agent and the guests', () => {
  test('have one index, one stash and one history', async () => {
    const tree = await mountedTree(FILES, { git: true });
    const [agent, person] = [await started(tree), await tree.guest()];
    await agent.sh('echo agent >> a; git add a');
    await person.sh('echo person >> b');
    expect(await output(person, `${STAGED}; git stash -q; git status -s`)).toBe('a\n');
    expect(await output(agent, `git stash pop -q; git commit -qam both; ${FILES_OF_HEAD}`)).toBe('a\nb\n');
    await agent.sh('echo again >> a');
    await output(person, 'git commit -q --amend -am amended && git switch -qc other');
    expect(await output(agent, 'git status -s; git switch -q main')).toBe('');
  });

  test('part when another session begins, which leaves the agent what was staged, and join again', async () => {
    const tree = await mountedTree(FILES, { git: true });
    const [agent, person] = [await started(tree), await tree.guest()];
    await person.sh('echo person >> b');
    await agent.sh('echo agent >> a; git add -A');
    const other = await started(tree, 'codex');
    expect(await Promise.all([agent, person, other].map((who) => output(who, STAGED)))).toEqual(['a\nb\n', 'b\n', '']);
    expect(await output(other, `echo other >> c; git commit -qam other; ${FILES_OF_HEAD}`)).toBe('c\n');
    expect(await output(agent, `git commit -qm both; ${FILES_OF_HEAD}`)).toBe('a\nb\n');
    expect((await agent.sh('git switch -qc task')).code).not.toBe(0);

    await agent.sh('echo more >> a; git add a');
    await other.sh('echo left >> c');
    await other.end();
    expect(await output(person, STAGED)).toBe('a\n');
    expect(await output(agent, `git commit -qam more; ${FILES_OF_HEAD}; git reset -q --hard; git status -s`)).toBe(
      'a\n M c\n',
    );
  });

  test("keep their own files through each other's stash", async () => {
    const tree = await mountedTree(FILES, { git: true });
    const [agent, person] = [await started(tree), await tree.guest()];
    await agent.sh('echo agent >> a');
    await person.sh('echo person >> b; echo person > notes');
    for (const who of [agent, person]) await output(who, 'git stash -uq; git stash pop -q');
    await output(person, 'git stash -q; git switch -qc side; echo side >> c; git commit -qam side; git switch -q main');
    await output(agent, 'git stash pop -q; git rebase -q --autostash side');
    await started(tree, 'codex');
    expect(
      await output(agent, `git add -A; git commit -qm own; ${FILES_OF_HEAD}; git reset -q --hard; git status -s`),
    ).toBe('a\n M b\n?? notes\n');
  });

  test.each(['agent', 'person'])(
    'bring back nothing that the person has unstaged since the %s staged it',
    async (stager) => {
      const tree = await mountedTree(FILES, { git: true });
      const parties = { agent: await started(tree), person: await tree.guest() };
      const { agent, person } = parties;
      await person.sh('echo secret > secret; echo discarded >> b');
      await parties[stager].sh('git add -A');
      const other = await started(tree, 'codex');
      await output(person, 'git reset -q secret; git restore --staged --worktree b');
      expect(await output(agent, `echo agent >> a; git add a; git commit -qm own; ${FILES_OF_HEAD}`)).toBe('a\n');
      await other.end();
      expect(await output(person, 'git status -s')).toBe('?? secret\n');
    },
  );

  test('part in the middle of its merge, which stays its own', async () => {
    const tree = await mountedTree(FILES, { git: true });
    const agent = await started(tree);
    await agent.sh(`git switch -qc side; echo side >> a; echo side >> b; git commit -qam side
      git switch -q main; echo main >> a; git commit -qam main; git merge side`);
    const other = await started(tree, 'codex');
    expect((await other.sh('echo other >> c; git commit -qam other')).code).not.toBe(0);
    expect(await output(other, 'writefence why')).toContain(`${agent.name} is in the middle of a merge`);
    await output(agent, 'echo resolved > a; git add a; git commit -q --no-edit');
    expect(await output(tree, 'git log -1 --format=%p | wc -w; git show HEAD:a; git status -s')).toBe(
      '2\nresolved\n M c\n',
    );
  });
});
