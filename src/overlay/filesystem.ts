import type { Call, Filesystem, Handlers, OperationName } from '../fuse/operations.js';
import { Errno, SystemError } from '../linux/libc.js';
import { statOf } from '../linux/stat.js';
import { attributeHandlers } from './attributes.js';
import { browsingHandlers } from './browsing.js';
import type { Overlay } from './context.js';
import { namingHandlers } from './naming.js';
import { openingHandlers } from './opening.js';
import { STILL_BASE } from './still-files.js';
import { transferHandlers } from './transfers.js';
import { VIEW_BASE } from './view.js';
import { ViewFiles } from './view-files.js';
import { type ControlService, VIRTUAL_BASE, VirtualFiles } from './virtual-files.js';

type AnyHandler = (call: Call, args: never) => unknown;

function notPermitted(): never {
  throw new SystemError(Errno.EPERM);
}

/** All the handlers, with requests on virtual nodes and those of still trees and views sent their own way. */
export function createFilesystem(overlay: Overlay, service: ControlService): Filesystem {
  const virtual = new VirtualFiles(overlay, service);
  const [browsing, opening, transfers] = [
    browsingHandlers(overlay),
    openingHandlers(overlay),
    transferHandlers(overlay),
  ];
  const views = new ViewFiles(overlay);
  const plain: Handlers = {
    ...browsing,
    open: opening.open,
    create: opening.create,
    ...transfers,
    ...namingHandlers(overlay),
    ...attributeHandlers(overlay, opening, transfers),
    lookup: (call, args) => virtual.lookup(call, args.name) ?? browsing.lookup(call, args),
  };
  const real: Handlers = { ...plain, ...views.diverting(plain) };
  const routed = Object.entries<AnyHandler>(real).map(([name, onReal]): [string, AnyHandler] => {
    const [onVirtual, onStill, onView] = [virtual, overlay.stills, views].map(
      ({ handlers }): AnyHandler => ({ ...handlers, statfs: browsing.statfs })[name as OperationName] ?? notPermitted,
    ) as [AnyHandler, AnyHandler, AnyHandler];
    const onOther: AnyHandler = (call, args) =>
      (call.node < STILL_BASE ? onVirtual : call.node < VIEW_BASE ? onStill : onView)(call, args);
    return [name, (call, args) => (call.node < VIRTUAL_BASE ? onReal(call, args) : onOther(call, args))];
  });
  return {
    ...(Object.fromEntries(routed) as Handlers),
    device: statOf(overlay.nodes.root.fd).device,
    forget: (node, count) => (node < VIEW_BASE ? overlay.nodes : views).forget(node, count),
  };
}
