import { decodeName, endOfString } from '../common/names.js';
import { O_CLOEXEC, O_NONBLOCK, pathOfDescriptor, tryRead } from './files.js';
import { bind, checked } from './libc.js';

export const IN_MODIFY = 0x2;
export const IN_ATTRIB = 0x4;
export const IN_MOVED_FROM = 0x40;
export const IN_MOVED_TO = 0x80;
export const IN_CREATE = 0x100;
export const IN_DELETE = 0x200;
export const IN_Q_OVERFLOW = 0x4000;
export const IN_IGNORED = 0x8000;
export const IN_EXCL_UNLINK = 0x4000000;
export const IN_ISDIR = 0x40000000;

const init = bind<[number]>('int inotify_init1(int)');
const addWatch = bind<[number, string, number]>('int inotify_add_watch(int, const char *, uint)');
const removeWatch = bind<[number, number]>('int inotify_rm_watch(int, int)');

export class Inotify {
  readonly fd = checked(init(O_NONBLOCK | O_CLOEXEC));
  private readonly events = Buffer.allocUnsafeSlow(64 * 1024);
  private readonly view = new DataView(this.events.buffer);

  /** Watches an open folder, and returns the watch's number. */
  watch(folder: number, mask: number): number {
    return checked(addWatch(this.fd, pathOfDescriptor(folder), mask));
  }

  unwatch(watch: number): void {
    removeWatch(this.fd, watch);
  }

  /** Hands over every queued event. The name is empty for one on the folder itself. */
  drain(onEvent: (watch: number, mask: number, name: string) => void): void {
    const { events, view } = this;
    for (let length = 1; length > 0; ) {
      length = tryRead(this.fd, events, events.length);
      for (let at = 0; at < length; ) {
        const padded = view.getUint32(at + 12, true);
        const name = padded === 0 ? '' : decodeName(events, at + 16, endOfString(events, at + 16));
        onEvent(view.getInt32(at, true), view.getUint32(at + 4, true), name);
        at += 16 + padded;
      }
    }
  }
}
