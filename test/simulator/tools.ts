import { constants } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import { SystemError } from '../../src/linux/libc.js';

// What real tools do to a file, as the system calls that they make.

export const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = constants;
export const REDIRECT = O_WRONLY | O_CREAT | O_TRUNC;

/** The process itself reads the file. */
export const look = (process, path) => process.using(path, O_RDONLY, (file) => process.read(file));

/** A child reads it. */
export const cat = (parent, path) => parent.run('cat', (child) => look(child, path));

export const append = (process, path, text) =>
  process.using(path, O_WRONLY | O_CREAT | O_APPEND, (file) => process.write(file, text));

const put = (process, path, text, flags) => process.using(path, flags, (file) => process.write(file, text));

const overlay = (flags) => (process, path, text) =>
  process.using(path, flags, async (file) => {
    await process.write(file, text);
    await process.truncate(file, Buffer.byteLength(text));
  });

/** A shell closes a copy of the descriptor before the first write, and ignores what `close` says. */
async function redirect(process, path, pieces) {
  const file = await process.open(path, REDIRECT);
  try {
    await process.flush(file);
    for (const piece of pieces) await process.write(file, piece);
  } finally {
    await process.close(file).catch(() => {});
  }
}

/** Each makes the file hold the text. */
export const STYLES = {
  truncate: (process, path, text) => put(process, path, text, REDIRECT),
  overlay: overlay(O_WRONLY | O_CREAT),
  readWrite: overlay(O_RDWR),
  async rename(process, path, text) {
    const scratch = `${path}.tmp.${process.pid}.ab`;
    await put(process, scratch, text, REDIRECT);
    await process.rename(scratch, path).catch(async (error) => {
      await process.unlink(scratch).catch(() => {});
      throw error;
    });
  },
  lineByLine: (process, path, text) => redirect(process, path, text.split(/(?<=\n)/)),
  heredoc: (process, path, text) =>
    process.run('cat', (child) =>
      child.using(path, REDIRECT, async (file) => {
        await child.flush(file);
        await child.write(file, text);
      }),
    ),
  install: (process, path, text) =>
    process.run('install', async (child) => {
      await child.unlink(path);
      await put(child, path, text, O_WRONLY | O_CREAT | O_EXCL);
    }),
  async setAside(process, path, text) {
    await process.rename(path, `${path}~`);
    await put(process, path, text, REDIRECT);
    await process.unlink(`${path}~`).catch(() => {});
  },
};

/** A whole save from memory. Most agents read the file once more just before, and the model never sees that. */
export async function save(process, path, text, { style = 'rename', glance = true } = {}) {
  if (glance) await look(process, path);
  await STYLES[style](process, path, text);
}

/** The process reads the file and saves what `edit` makes of it. */
export async function rewrite(process, path, edit, style = 'rename') {
  await STYLES[style](process, path, edit(await look(process, path)));
}

export const sed = (parent, path, from, to) =>
  parent.run('sed', (child) => rewrite(child, path, (text) => text.replace(from, to)));

/** `ok`, or the name of the errno. */
export const outcomeOf = (call) =>
  call.then(
    () => 'ok',
    (error) => (error instanceof SystemError ? getSystemErrorName(-error.errno) : Promise.reject(error)),
  );

/** Thirty numbered lines, with these in place of some. */
export const lines = (changes = {}) =>
  Array.from({ length: 30 }, (_, n) => changes[n + 1] ?? `line ${n + 1}`)
    .flat()
    .map((line) => `${line}\n`)
    .join('');
