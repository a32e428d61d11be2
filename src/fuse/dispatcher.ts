import { Wait } from '../common/wait.js';
import { Errno, SystemError } from '../linux/libc.js';
import { answerInit, type Features } from './handshake.js';
import { InodeNumbers } from './inode-numbers.js';
import { Call, type Filesystem, OPERATIONS, type OperationName } from './operations.js';
import { IN_HEADER, type NodeId, Reader, Writer } from './wire.js';

const FORGET = 2;
const INIT = 26;
const INTERRUPT = 36;
const DESTROY = 38;
const BATCH_FORGET = 42;
const UNANSWERED = [FORGET, BATCH_FORGET, INTERRUPT];
const SIGNAL_CHECK_MS = 50;

/** An operation and its handler, with the types that tie them together erased. */
interface Route {
  readonly name: OperationName;
  decode(request: Reader, reply: Writer): unknown;
  encode(reply: Writer, result: unknown, args: unknown): unknown;
  handle(call: Call, args: unknown): unknown;
}

interface Request {
  readonly unique: number;
  readonly route: Route;
  readonly call: Call;
  readonly args: unknown;
  answered: boolean;
  waitsForProcess: boolean;
}

export interface DispatcherHost {
  /** Sends the first `length` bytes of the dispatcher's `reply`. */
  send(length: number): void;
  /** Whether a signal is pending for the thread that should end its wait. */
  wantsToStop(tid: number): boolean;
  logFailure(what: string, error: unknown): void;
}

/** Turns requests into handler calls, and gives each exactly one reply. */
export class Dispatcher {
  readonly request = new Reader();
  readonly reply: Writer;
  private readonly routes: (Route | undefined)[] = [];
  private readonly parked = new Map<number, Request>();

  constructor(
    private readonly filesystem: Filesystem,
    private readonly features: Features,
    private readonly host: DispatcherHost,
  ) {
    this.reply = new Writer(new InodeNumbers(filesystem.device));
    for (const name of Object.keys(OPERATIONS) as OperationName[]) {
      const { opcode, decode, encode } = OPERATIONS[name];
      this.routes[opcode] = { name, decode, encode, handle: filesystem[name] } as Route;
    }
  }

  /** Serves the request that is in `this.request`. Returns whether that left work for the event loop. */
  dispatch(): boolean {
    const { request } = this;
    if (request.length < IN_HEADER) return false;
    const opcode = request.u32(4 - IN_HEADER);
    const unique = request.i64(8 - IN_HEADER);
    const node = request.i64(16 - IN_HEADER) as NodeId;
    const route = this.routes[opcode];
    let args: unknown;
    try {
      if (!route) return this.serveConnection(opcode, unique, node);
      args = route.decode(request, this.reply);
    } catch (error) {
      if (!UNANSWERED.includes(opcode)) this.sendError(unique, `opcode ${opcode}`, error);
      return false;
    }
    const call = new Call(node, request.u32(24 - IN_HEADER), request.u32(28 - IN_HEADER), request.u32(32 - IN_HEADER));
    const started: Request = { unique, route, call, args, answered: false, waitsForProcess: false };
    this.run(started);
    return !started.answered;
  }

  private serveConnection(opcode: number, unique: number, node: NodeId): false {
    const { request, reply, filesystem } = this;
    if (opcode === FORGET) filesystem.forget(node, request.i64(0));
    else if (opcode === BATCH_FORGET) {
      for (let left = request.u32(0), at = 8; left > 0; left--, at += 16) {
        filesystem.forget(request.i64(at) as NodeId, request.i64(at + 8));
      }
    } else if (opcode === INTERRUPT) {
      const target = this.parked.get(request.i64(0));
      if (target) this.interrupt(target);
    } else {
      reply.begin(unique, opcode === INIT || opcode === DESTROY ? 0 : -Errno.ENOSYS);
      if (opcode === INIT) answerInit(request, reply, this.features);
      this.send();
    }
    return false;
  }

  private run(request: Request): void {
    if (request.answered) return;
    request.waitsForProcess = false;
    try {
      const result = request.route.handle(request.call, request.args);
      if (result instanceof SystemError) this.fail(request, result);
      else if (!(result instanceof Promise)) this.succeed(request, result);
      else result.then((value) => this.succeed(request, value)).catch((error) => this.fail(request, error));
    } catch (error) {
      if (error instanceof Wait) this.park(request, error);
      else this.fail(request, error);
    }
  }

  private park(request: Request, wait: Wait): void {
    // The next request is read into the same memory.
    const args = request.args as { data?: Buffer } | undefined;
    if (args?.data?.buffer === this.request.bytes.buffer) args.data = Buffer.from(args.data);
    request.waitsForProcess = wait.interruptible;
    this.parked.set(request.unique, request);
    wait.until.then(
      () => this.run(request),
      (error) => this.fail(request, error),
    );
  }

  /**
   * The kernel sends one INTERRUPT, for the first signal of any kind, and does not restart the call after `EINTR`.
   * A child's exit must not fail an `open`, and a later kill must still end it, so the signals are checked from here on.
   */
  private interrupt(request: Request): void {
    if (request.answered) return;
    if (request.waitsForProcess && this.host.wantsToStop(request.call.tid)) {
      this.fail(request, new SystemError(Errno.EINTR));
    } else setTimeout(() => this.interrupt(request), SIGNAL_CHECK_MS);
  }

  private succeed(request: Request, result: unknown): void {
    this.reply.begin(request.unique, 0);
    request.route.encode(this.reply, result, request.args);
    this.send();
    this.finish(request);
  }

  private fail(request: Request, error: unknown): void {
    if (request.answered) return;
    this.sendError(request.unique, request.route.name, error);
    this.finish(request);
  }

  private finish(request: Request): void {
    request.answered = true;
    if (this.parked.size > 0) this.parked.delete(request.unique);
    try {
      request.call.finish();
    } catch (error) {
      for (const cause of (error as AggregateError).errors)
        this.host.logFailure(`cleaning up after ${request.route.name}`, cause);
    }
  }

  private sendError(unique: number, what: string, error: unknown): void {
    if (!(error instanceof SystemError)) this.host.logFailure(what, error);
    this.reply.begin(unique, -(error instanceof SystemError ? error.errno : Errno.EIO));
    this.send();
  }

  private send(): void {
    this.reply.end();
    this.host.send(this.reply.length);
  }
}
