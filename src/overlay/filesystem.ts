import type { Call, Filesystem, Handlers, OperationName } from '../fuse/operations.js';
import { Errno, SystemError } from '../linux/libc.js';
import { statOf } from '../linux/stat.js';
import { attributeHandlers } from './attributes.js';
import { browsingHandlers } from './browsing.js';
import type { Overlay } from './context.js';
import { namingHandlers } from './naming.js';
import { openingHandlers } from './opening.js';
import { transferHandlers } from './transfers.js';
import { type ControlService, VIRTUAL_BASE, VirtualFiles } from './virtual-files.js';

type AnyHandler = (call: Call, args: never) => unknown;

function notPermitted(): never {
  throw new SystemError(Errno.EPERM);
}

/** All the handlers, with requests on virtual nodes sent their own way. */
export function createFilesystem(overlay: Overlay, service: ControlService): Filesystem {
  const virtual = new VirtualFiles(overlay, service);
  const [browsing, opening, transfers] = [
    browsingHandlers(overlay),
    openingHandlers(overlay),
    transferHandlers(overlay),
  ];
  const real: Handlers = {
    ...browsing,
    open: opening.open,
    create: opening.create,
    ...transfers,
    ...namingHandlers(overlay),
    ...attributeHandlers(overlay, opening, transfers),
    lookup: (call, args) => virtual.lookup(call, args.name) ?? browsing.lookup(call, args),
  };
  const virtualHandlers: Partial<Handlers> = { ...virtual.handlers, statfs: browsing.statfs };
  const routed = Object.entries<AnyHandler>(real).map(([name, onReal]): [string, AnyHandler] => {
    const onVirtual: AnyHandler = virtualHandlers[name as OperationName] ?? notPermitted;
    return [name, (call, args) => (call.node < VIRTUAL_BASE ? onReal(call, args) : onVirtual(call, args))];
  });
  return {
    ...(Object.fromEntries(routed) as Handlers),
    device: statOf(overlay.nodes.root.fd).device,
    forget: (node, count) => overlay.nodes.forget(node, count),
  };
}
