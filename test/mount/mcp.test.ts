import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, onTestFinished, test } from 'vitest';
import { mountedTree, scratchTree, succeeded } from '../support/tree.js';

async function connect(tree, command) {
  const client = new Client({ name: 'test', version: '0' });
  const args = ['-c', command];
  await client.connect(
    new StdioClientTransport({ command: 'bash', args, cwd: tree.root, env: tree.env, stderr: 'ignore' }),
  );
  onTestFinished(() => client.close());
  const call = async (name, input = {}) => {
    const { content, structuredContent, isError } = (await client.callTool({ name, arguments: input })) as any;
    return { text: content[0].text, data: structuredContent, isError };
  };
  return { client, call };
}

test("the SDK's client drives every tool, as the session that started the server", async () => {
  const tree = await mountedTree({ 'api/a': '1\n', 'web/w': '1\n', 'lib/l': '1\n' }, { git: true });
  await tree.agent('web', '--write', 'web');
  const { client, call } = await connect(
    tree,
    `exec writefence run --name api --write api --may-claim lib -- sh -c 'echo 2 > web/w; echo 2 > api/a; exec writefence mcp'`,
  );
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual([
    'status',
    'why',
    'who',
    'blame',
    'claim',
    'release',
    'overwrite',
    'check',
    'verify',
    'branch',
  ]);

  const status = await call('status');
  expect(status.data.self).toMatchObject({ name: 'api', write: ['api'], unfinished: ['api/a'] });
  expect(status.text).toContain('api (you)');
  const why = await call('why', { path: 'web/w' });
  expect(why.data.notices).toMatchObject([{ kind: 'refused', path: 'web/w', other: 'web' }]);
  expect(why.text).toContain('Next:');
  expect((await call('who', { path: tree.path('web/w') })).data.owners).toMatchObject([{ session: 'web' }]);

  expect((await call('check', { paths: ['lib/l'] })).data.allowed).toBe(false);
  expect((await call('claim', { paths: ['lib/l'], note: 'renaming' })).data).toEqual({ claimed: ['lib/l'] });
  expect(await call('check', { paths: ['lib/l'] })).toMatchObject({ text: 'Allowed.' });
  expect((await tree.json('who', 'lib/l')).owners).toMatchObject([{ session: 'api', note: 'renaming' }]);
  expect((await call('claim', { paths: ['web/w'] })).isError).toBe(true);

  expect((await call('blame', { path: 'api/a' })).data.ranges).toEqual([
    { from: 1, to: 1, session: 'api', unknown: null },
  ]);
  expect((await call('overwrite', { paths: ['api/a'] })).text).toContain('api/a');

  expect((await call('release', { all: true })).data.released.sort()).toEqual(['api/a', 'lib/l']);
  expect((await call('verify', { all: true })).data).toMatchObject({ ok: false, stale: [{ path: 'api/a' }] });
});

test('bad input and a missing mount are tool errors, and the server lives on', async () => {
  const tree = await scratchTree({ a: '' });
  const { call } = await connect(tree, 'exec writefence mcp');
  expect((await call('status')).data.mount).toBe('unmounted');
  expect(await call('why')).toMatchObject({ isError: true, text: expect.stringContaining('not mounted') });
  await tree.mount();
  expect(await call('who', { path: '../x' })).toMatchObject({
    isError: true,
    text: expect.stringContaining('outside'),
  });
  expect((await call('claim', { path: 'a' })).isError).toBe(true);
  expect((await call('release')).isError).toBe(true);
  expect((await call('status')).data.mount).toBe('mounted');
  succeeded(await tree.cli('unmount'));
});
