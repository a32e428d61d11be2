const codeOf = (character: string): number => character.charCodeAt(0);
const [QUOTE, BACKSLASH, COMMA, COLON] = [codeOf('"'), codeOf('\\'), codeOf(','), codeOf(':')];
const [OPEN, CLOSE, NEWLINE, ZERO] = [codeOf('{'), codeOf('}'), codeOf('\n'), codeOf('0')];
const EXPONENT = [...'e-6'].map(codeOf);

const USUAL_BYTES = 16 * 1024;
/** Room for any number, and for the punctuation up to the next string. */
const SLACK = 64;
const MICROSECONDS = 1e6;
const BILLION = 1e9;

/**
 * Writes an object as one line of JSON, into memory that is used again. `JSON.stringify` took a twentieth of
 * the serving thread's time, so plain text, whole numbers and times are written here, and all else is left to it.
 */
export class JsonLine {
  bytes = Buffer.allocUnsafeSlow(USUAL_BYTES);
  length = 0;

  encode(entry: object): void {
    if (this.bytes.length > USUAL_BYTES) this.bytes = Buffer.allocUnsafeSlow(USUAL_BYTES);
    this.length = 0;
    this.object(entry);
    this.byte(NEWLINE);
  }

  private object(object: object): void {
    let separator = OPEN;
    for (const key in object) {
      const value: unknown = (object as Record<string, unknown>)[key];
      if (value === undefined) continue;
      this.byte(separator);
      separator = COMMA;
      this.string(key);
      this.byte(COLON);
      if (typeof value === 'string') this.string(value);
      else if (typeof value === 'number') this.number(value);
      else if (typeof value === 'object' && value !== null && !Array.isArray(value)) this.object(value);
      else this.other(value);
    }
    if (separator === OPEN) this.byte(OPEN);
    this.byte(CLOSE);
  }

  private string(text: string): void {
    this.makeRoom(text.length);
    const { bytes } = this;
    let at = this.length;
    bytes[at++] = QUOTE;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < 0x20 || code > 0x7e || code === QUOTE || code === BACKSLASH) {
        this.other(text);
        return;
      }
      bytes[at++] = code;
    }
    bytes[at++] = QUOTE;
    this.length = at;
  }

  private number(value: number): void {
    const microseconds = Math.round(value * MICROSECONDS);
    if (isCount(value)) this.count(value);
    else if (isCount(microseconds) && microseconds / MICROSECONDS === value) {
      this.count(microseconds);
      for (const code of EXPONENT) this.byte(code);
    } else this.other(value);
  }

  /** In two halves, so that the digits come from 32-bit arithmetic. */
  private count(value: number): void {
    const high = Math.floor(value / BILLION);
    if (high > 0) this.digits(high, 1);
    this.digits(value - high * BILLION, high > 0 ? 9 : 1);
  }

  private digits(value: number, atLeast: number): void {
    const { bytes, length } = this;
    let width = atLeast;
    for (let rest = atLeast > 1 ? 0 : value | 0; rest >= 10; rest = (rest / 10) | 0) width++;
    for (let at = length + width - 1, rest = value | 0; at >= length; at--, rest = (rest / 10) | 0) {
      bytes[at] = ZERO + (rest % 10);
    }
    this.length += width;
  }

  private other(value: unknown): void {
    const text = JSON.stringify(value);
    this.makeRoom(text.length * 3);
    this.length += this.bytes.write(text, this.length);
  }

  private byte(code: number): void {
    this.bytes[this.length++] = code;
  }

  private makeRoom(bytes: number): void {
    const needed = this.length + bytes + SLACK;
    if (needed > this.bytes.length) this.bytes = Buffer.concat([this.bytes], needed * 2);
  }
}

const isCount = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;
