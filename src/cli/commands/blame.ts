import type { Command } from 'commander';
import type { BlamedLine } from '../../blame/blame.js';
import { labelOf, legendOf } from '../../blame/ranges.js';
import { printable } from '../../common/text.js';
import { defineReport, treeOf } from '../define.js';
import { rerunMounted } from '../momentary-mount.js';
import { warn } from '../output.js';
import { jsonArray, writeText } from '../stream.js';
import { formatTime } from '../values.js';

export function register(program: Command): void {
  defineReport(
    program,
    'blame <path>',
    'show which session wrote each line of a file, committed or not',
    'writefence blame src/app.ts',
  ).action(blameFile);
}

async function blameFile(path: string, options: { json?: boolean }, command: Command): Promise<void> {
  const tree = await treeOf(command);
  if (tree.mount === 'dead') return rerunMounted(tree);
  const lines = (await import('../../blame/blame.js')).blame(tree, path);
  await writeText(options.json ? jsonArray(lines) : describeLines(lines));
  if (!options.json) for (const note of legendOf(lines)) warn(note);
}

function* describeLines(lines: readonly BlamedLine[]): Generator<string> {
  const width = lines.reduce((widest, line) => Math.max(widest, labelOf(line).length), 0);
  const times = new Map<number | null, string>([[null, ' '.repeat(formatTime(0).length)]]);
  for (const line of lines) {
    if (!times.has(line.time)) times.set(line.time, formatTime(line.time as number));
    const number = String(line.line).padStart(String(lines.length).length);
    const text = line.text.replace(/[^\t]+/g, printable);
    yield `${printable(labelOf(line).padEnd(width))}  ${times.get(line.time)}  ${number}  ${text}\n`;
  }
}
