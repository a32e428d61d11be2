import { isUtf8 } from 'node:buffer';

// File names are bytes. In a string, a byte that is not part of valid UTF-8 stands as the lone surrogate
// U+DC00 + byte (Python's "surrogateescape"), so every name survives patterns, JSON and the way back.

const ESCAPE_BASE = 0xdc00;

export function decodeName(bytes: Buffer, start = 0, end = bytes.length): string {
  const text = bytes.toString('utf8', start, end);
  if (!text.includes('\ufffd')) return text;
  let escaped = '';
  for (let at = start; at < end; ) {
    const length = [1, 2, 3, 4].find((n) => at + n <= end && isUtf8(bytes.subarray(at, at + n)));
    escaped += length
      ? bytes.toString('utf8', at, at + length)
      : String.fromCharCode(ESCAPE_BASE + bytes.readUInt8(at));
    at += length ?? 1;
  }
  return escaped;
}

/** Where the C string that begins at `start` ends, or `limit` if it does not. */
export function endOfString(bytes: Buffer, start: number, limit = bytes.length): number {
  let end = start;
  while (end < limit && bytes[end] !== 0) end++;
  return end;
}

export function encodeName(name: string): Buffer {
  if (name.isWellFormed()) return Buffer.from(name);
  return Buffer.concat(
    Array.from(name, (char) => (char.isWellFormed() ? Buffer.from(char) : Buffer.of(char.charCodeAt(0) & 0xff))),
  );
}

/** The name in a form that `node:fs` and SQLite keep intact: itself where it is UTF-8, else its bytes. */
export function nativeName(name: string): string | Buffer {
  return name.isWellFormed() ? name : encodeName(name);
}
