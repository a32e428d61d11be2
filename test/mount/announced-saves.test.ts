import { expect, test } from 'vitest';
import { hookedTree, LINES, StandIn } from '../support/stand-in.js';
import { succeeded } from '../support/tree.js';

const F = 'shared.txt';
const withLines = (changes) => LINES.replace(/line (\d+)/g, (line, number) => changes[number] ?? line);

/** `change` has another session rewrite a line. */
async function scene() {
  const tree = await hookedTree();
  const [agent, other] = [new StandIn(tree, 'claude'), await tree.agent('other')];
  const change = async (number, text, then = 'true') =>
    succeeded(await other.sh(`sed -i '${number}s/.*/${text}/' ${F} && ${then}`));
  return { tree, agent, model: await agent.main(), change };
}

test('an edit is judged against its own read', async () => {
  const { tree, model, change } = await scene();
  await model.read(F);
  await change(5, 'theirs');
  await change(9, 'theirs too');
  succeeded(await model.edit(F, 'theirs\n', 'mine\n'));
  succeeded(await model.edit(F, 'line 8', 'next to it'));
  expect(tree.read(F)).toBe(withLines({ 5: 'mine', 8: 'next to it', 9: 'theirs too' }));
  expect((await tree.ledger()).filter(({ outcome }) => outcome !== 'ok')).toEqual([]);
});

test('what an edit has carried along, or has looked at in vain, is still unknown to the next write', async () => {
  const { tree, model, change } = await scene();
  await model.read(F);
  await change(9, 'theirs');
  succeeded(await model.edit(F, 'line 5', 'mine'));
  await change(12, 'later');
  await model.edit(F, 'absent', '');
  const remembered = withLines({ 1: 'top', 5: 'mine' });
  expect((await model.write(F, remembered)).told).toContain('merged');
  expect(tree.read(F)).toBe(withLines({ 1: 'top', 5: 'mine', 9: 'theirs', 12: 'later' }));
});

test('an edit needs no earlier read, and keeps a change that comes between its read and its write', async () => {
  const { tree, agent, model, change } = await scene();
  await change(5, 'unfinished');
  const call = await model.announce('Edit', { file_path: tree.path(F) });
  const { stdout } = await agent.read(F);
  await change(9, 'committed', 'git commit -qam theirs');
  succeeded(await call.finish(await agent.write(F, stdout.replace('line 2', 'mine'))));
  expect(tree.read(F)).toBe(withLines({ 2: 'mine', 5: 'unfinished', 9: 'committed' }));
});

test("a stale write is merged however often the agent's own process has looked since", async () => {
  const { tree, agent, model, change } = await scene();
  await model.read(F);
  await change(9, 'theirs');
  await agent.read(F);
  await model.sh('sleep 1.2');
  expect(await model.write(F, withLines({ 2: 'mine' }))).toMatchObject({
    code: 0,
    told: expect.stringContaining('merged'),
  });
  expect(tree.read(F)).toBe(withLines({ 2: 'mine', 9: 'theirs' }));
});

test.each([
  ['its read tool', (model) => model.read(F)],
  ['a shell command', (model) => model.sh(`nl -ba ${F}`)],
])('a write that clashes stays refused until the model has been given the file by %s', async (_, read) => {
  const { tree, model, change } = await scene();
  await model.read(F);
  await change(5, 'theirs');
  const stale = withLines({ 5: 'mine' });
  for (const between of ['true', `wc -l ${F}`, `head -2 ${F}`, 'true']) {
    expect(await model.write(F, stale), between).toMatchObject({
      code: 'EBUSY',
      told: expect.stringContaining(`refused ${F}`),
    });
    await model.sh(between);
  }
  expect(tree.read(F)).toBe(withLines({ 5: 'theirs' }));
  await read(model);
  succeeded(await model.write(F, stale));
  expect(tree.read(F)).toBe(stale);
});

test("a model that has read another's line may rewrite it, and is stopped once if it only lacks it", async () => {
  const { tree, model, change } = await scene();
  await model.read(F);
  await change(5, 'theirs');
  await model.read(F);
  succeeded(await model.write(F, withLines({ 5: 'mine' })));
  await change(9, 'theirs');
  await model.read(F);
  const lacking = withLines({ 1: 'top', 5: 'mine' });
  expect((await model.write(F, lacking)).code).toBe('EBUSY');
  await model.read(F);
  succeeded(await model.write(F, lacking));
  expect(tree.read(F)).toBe(lacking);
});

test('a read in the same turn as a write has shown the model nothing yet', async () => {
  const { tree, agent, model, change } = await scene();
  await model.read(F);
  await change(5, 'theirs');
  for (const _ of [1, 2]) {
    const read = await model.announce('Read', { file_path: tree.path(F) });
    await read.finish(await agent.read(F));
    expect((await model.write(F, withLines({ 5: 'mine' }))).code).toBe('EBUSY');
  }
});

test("a write of a file that the model has never read spares another's unfinished lines", async () => {
  const { tree, model, change } = await scene();
  await change(5, 'theirs');
  for (const _ of [1, 2]) expect((await model.write(F, 'all new\n')).code).toBe('EBUSY');
  await model.read(F);
  succeeded(await model.write(F, 'all new\n'));
  expect(tree.read(F)).toBe('all new\n');
});
