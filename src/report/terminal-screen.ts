import { emitKeypressEvents, type Key } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';

/** The alternate screen, with the cursor hidden, long lines cut, and pasted text marked as such. */
const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h';
const LEAVE_SCREEN = '\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l';

/** Takes over the terminal until the returned function is called, or the process exits. `q` and Ctrl-C end the process. */
export function takeScreen(onKey: (name: string) => void): () => void {
  const { stdin, stdout } = process;
  const giveBack = (): void => {
    process.off('exit', giveBack);
    stdout.write(LEAVE_SCREEN);
    // Node puts the terminal's modes back as it exits.
    if (stdin.isTTY) stdin.pause();
  };
  stdout.write(ENTER_SCREEN);
  process.on('exit', giveBack);
  if (!stdin.isTTY) return giveBack;
  let isPasting = false;
  emitKeypressEvents(stdin);
  stdin.setRawMode(true).on('keypress', (_: string, { name = '', ctrl, meta, shift }: Key) => {
    if (name.startsWith('paste-')) isPasting = name === 'paste-start';
    else if (ctrl && name === 'c') process.exit();
    else if (isPasting || ctrl || meta || shift) return;
    else if (name === 'q') process.exit();
    else onKey(name);
  });
  return giveBack;
}

export function drawScreen(lines: readonly string[]): void {
  // The terminal puts the last character of a long line in its last column.
  const cut = (line: string): string =>
    stripVTControlCharacters(line).length > process.stdout.columns ? `${line}…` : line;
  process.stdout.write(`\x1b[H${lines.map((line) => `\x1b[2K${cut(line)}`).join('\n')}\x1b[J`);
}
