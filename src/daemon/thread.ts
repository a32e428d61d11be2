import { parentPort, Worker } from 'node:worker_threads';
import { exitCodeOf, messageOf, UserError } from '../common/errors.js';

type JobTable = Record<string, (input: never) => unknown>;
type Reply = { id: number } & ({ result: unknown } | { error: string; exitCode: number | undefined });

/** Jobs that run elsewhere, called like async functions. */
export interface Jobs<Served extends JobTable> {
  call<Name extends keyof Served>(
    name: Name,
    input: Parameters<Served[Name]>[0],
  ): Promise<Awaited<ReturnType<Served[Name]>>>;
}

/** Runs them in a worker thread. If that dies, the next call starts another. */
export class Thread<Served extends JobTable> implements Jobs<Served> {
  private worker: Worker | undefined;
  private readonly pending = new Map<number, { resolve(result: never): void; reject(error: unknown): void }>();
  private lastId = 0;

  constructor(
    private readonly script: URL,
    private readonly workerData?: unknown,
  ) {}

  call<Name extends keyof Served>(
    name: Name,
    input: Parameters<Served[Name]>[0],
  ): Promise<Awaited<ReturnType<Served[Name]>>> {
    return new Promise((resolve, reject) => {
      this.worker ??= this.start();
      this.pending.set(++this.lastId, { resolve, reject });
      this.worker.postMessage({ id: this.lastId, name, input });
    });
  }

  private start(): Worker {
    const resourceLimits = { maxYoungGenerationSizeMb: 6 };
    const worker = new Worker(this.script, { workerData: this.workerData, resourceLimits, trackUnmanagedFds: false });
    worker.on('message', (reply: Reply) => {
      const call = this.pending.get(reply.id);
      this.pending.delete(reply.id);
      if ('result' in reply) call?.resolve(reply.result as never);
      else call?.reject(reply.exitCode ? new UserError(reply.error, reply.exitCode) : new Error(reply.error));
    });
    worker.on('error', (error) => {
      this.worker = undefined;
      for (const { reject } of this.pending.values()) reject(error);
      this.pending.clear();
    });
    return worker;
  }
}

/** The other end, in the worker. */
export function serveJobs(jobs: JobTable): void {
  parentPort?.on('message', async ({ id, name, input }: { id: number; name: string; input: never }) => {
    try {
      parentPort?.postMessage({ id, result: await jobs[name]?.(input) });
    } catch (error) {
      parentPort?.postMessage({ id, error: messageOf(error), exitCode: exitCodeOf(error) });
    }
  });
}
