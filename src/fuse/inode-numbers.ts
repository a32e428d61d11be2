/** Above any real inode number, and low enough for the whole to be exact in a JavaScript number. */
const DEVICE_SHIFT = 44;

/** The mount is one device, and the tree may span several. Inodes of the others are told apart by their high bits. */
export class InodeNumbers {
  private readonly indexes = new Map<number, number>();

  constructor(private readonly rootDevice: number) {}

  /** What to add to the upper 32 bits of an inode number on this device. */
  highBitsOf(device: number): number {
    if (device === this.rootDevice) return 0;
    const index = this.indexes.get(device) ?? this.indexes.size + 1;
    this.indexes.set(device, index);
    return index * 2 ** (DEVICE_SHIFT - 32);
  }
}
