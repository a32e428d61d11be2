// The process behind `StandIn`. It has an agent's name, stands in the tree, and touches files itself, as file tools do.
import { execFile, spawn } from 'node:child_process';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';

const [server, root, program] = process.argv.slice(1);
process.chdir(root);
process.title = program;
let [handlers, child] = [];

async function load(file) {
  const { default: extension, ...plugins } = await import(
    `data:text/javascript,${encodeURIComponent(await readFile(file))}`
  );
  if (!extension) return Object.values(plugins)[0]({ directory: root });
  const listeners = {};
  await extension({ on: (name, listener) => Object.assign(listeners, { [name]: listener }) });
  return listeners;
}

const OPERATIONS = {
  sh: ({ script, shell = 'bash', input = '', env }) =>
    new Promise((resolve) => {
      const options = { cwd: root, env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
      const done = (error, stdout, stderr) => resolve({ code: error ? error.code : 0, stdout, stderr });
      execFile(shell, ['-c', script], options, done)
        .stdin.on('error', () => {})
        .end(input);
    }),
  read: async ({ path }) => ({ code: 0, stdout: await readFile(`${root}/${path}`, 'utf8') }),
  async write({ path, text }) {
    await mkdir(dirname(`${root}/${path}`), { recursive: true });
    await writeFile(`${root}/${path}`, text);
    return { code: 0 };
  },
  async plugin({ file, hook, args }) {
    handlers ??= await load(file);
    return { code: 0, result: await handlers[hook]?.(...args), args };
  },
  endChild: () => new Promise((resolve) => child.on('close', () => resolve({ code: 0 })).kill('SIGKILL')),
};

createInterface({ input: process.stdin })
  .on('line', async (line) => {
    const { id, operation = 'sh', inChild, ...request } = JSON.parse(line);
    if (inChild) {
      child ??= spawn(process.execPath, [server, root, program], { stdio: ['pipe', 'inherit', 'inherit'] });
      return child.stdin.write(`${JSON.stringify({ id, operation, ...request })}\n`);
    }
    const result = await OPERATIONS[operation](request).catch((error) => ({
      code: error.code ?? 1,
      stderr: error.message,
    }));
    console.log(JSON.stringify({ id, ...result }));
  })
  .on('close', () => process.exit(0));
