import { statFilesystem } from '../linux/files.js';
import { MIB } from '../policy/settings.js';

/** A disk counts as full with less than a twentieth left, within these bounds. The journal needs 1 MiB at a time. */
const MARGIN = { least: 2 * MIB, most: 64 * MIB };

/** The bytes that are left on the descriptor's disk before it counts as full. Negative once it does. */
export function spareBytesAt(fd: number): number {
  const statfs = statFilesystem(fd);
  const bytesAt = (field: number): number => Number(statfs.readBigUInt64LE(field)) * statfs.readUInt32LE(8);
  const [size, available] = [bytesAt(16), bytesAt(32)];
  // Some filesystems have no size.
  return size === 0 ? Infinity : available - Math.min(MARGIN.most, Math.max(MARGIN.least, size / 20));
}
