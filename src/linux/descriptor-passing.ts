import { O_CLOEXEC } from './files.js';
import { addressOf, bind, checked } from './libc.js';

const AF_UNIX = 1;
const SOCK_STREAM = 1;
const MSG_DONTWAIT = 0x40;
const MSG_CMSG_CLOEXEC = 0x40000000;

const socketpair = bind<[number, number, number, Buffer]>('int socketpair(int, int, int, void *)');
const recvmsg = bind<[number, Buffer, number]>('long recvmsg(int, void *, int)');

export function socketPair(): [number, number] {
  const fds = Buffer.alloc(8);
  checked(socketpair(AF_UNIX, SOCK_STREAM | O_CLOEXEC, 0, fds));
  return [fds.readInt32LE(0), fds.readInt32LE(4)];
}

/** The descriptor that waits in the socket, if one does. */
export function receiveDescriptor(socket: number): number | undefined {
  // A `msghdr`, then its `iovec`, the one byte of data, and the `cmsghdr` with the descriptor.
  const [vector, data, control, controlLength] = [56, 72, 80, 24];
  const message = Buffer.allocUnsafeSlow(control + controlLength).fill(0);
  const base = addressOf(message);
  const put = (at: number, value: number): number => message.writeBigUInt64LE(BigInt(value), at);
  put(16, base + vector);
  put(24, 1);
  put(32, base + control);
  put(40, controlLength);
  put(vector, base + data);
  put(vector + 8, 1);
  const received = recvmsg(socket, message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  return received > 0 && message.readUInt32LE(40) > 0 ? message.readInt32LE(control + 16) : undefined;
}
