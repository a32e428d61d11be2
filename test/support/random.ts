import { createHash } from 'node:crypto';

/** Gives a function that draws whole numbers below a limit, the same ones for the same seed. */
export function seededRandom(seed) {
  let [block, blocks, used] = [Buffer.alloc(0), 0, 0];
  return (limit) => {
    if (used === block.length) [block, used] = [createHash('sha512').update(`${seed} ${blocks++}`).digest(), 0];
    used += 4;
    return block.readUInt32LE(used - 4) % limit;
  };
}
