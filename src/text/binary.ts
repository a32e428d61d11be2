export const BINARY = 'binary content cannot be merged';
/** How much of a content `isBinary` looks at. */
export const BINARY_PROBE_BYTES = 8000;

/** git's test: a NUL near the start. */
export function isBinary(content: Buffer): boolean {
  return content.subarray(0, BINARY_PROBE_BYTES).includes(0);
}
