import type { Status } from '../control/protocol.js';
import { ask } from './control.js';
import type { Tree } from './tree.js';

export type TreeStatus = ({ mount: 'mounted' } & Status) | { mount: 'unmounted' | 'dead'; root: string };

export function statusOf({ mount, root }: Tree): TreeStatus {
  return mount === 'mounted' ? { mount, ...ask(root, 'status', {}) } : { mount, root };
}
