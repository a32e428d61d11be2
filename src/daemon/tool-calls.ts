import type { AgentEvent, Answer, Call, Use } from '../agents/protocol.js';
import { atMost } from '../common/clock.js';
import { patiently } from '../common/wait.js';
import { namesOf } from '../git/belonging.js';
import { takesComment, unquoted } from '../hosting/command-matching.js';
import type { HookPaths } from '../hosting/hook-paths.js';
import type { Host } from '../hosting/host.js';
import { PATIENCE_SECONDS, ToolCall } from '../hosting/tool-call.js';
import { Refused } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { ANY_MAKER, isInGitFolder } from '../policy/names.js';
import { mayUseAsScratch } from '../policy/write-rights.js';
import { standIn } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';

/** Hooks are given 30 s. */
const LONGEST_WAIT_SECONDS = 20;

/** Begins the calls that hooks announce. */
export class ToolCalls {
  private tags = 0;

  constructor(
    private readonly fence: Fence,
    private readonly paths: HookPaths,
  ) {}

  /** Hooks of the user's and of the project's may both announce it. */
  async begin(host: Host, session: Session, { cwd }: AgentEvent, call: Call): Promise<Answer> {
    const { clock } = this.fence;
    const uses = new Map<string, Use>();
    for (const { path, use } of call.files ?? []) {
      const inside = await this.paths.inTree(path, cwd);
      if (inside && uses.get(inside) !== 'write') uses.set(inside, use);
    }
    if (await patiently(() => this.refuses(host, session, uses))) return { denies: true };

    const deadline = clock.now() + LONGEST_WAIT_SECONDS;
    for (let holder: ToolCall | undefined; !host.calls.has(call.id) && clock.now() < deadline; ) {
      holder = host.holderOf(session, [...uses.keys()]);
      if (!holder) break;
      if (host.adapter.plugin) return { isBusy: true };
      await atMost(clock, holder.activeAt + PATIENCE_SECONDS - clock.now(), host.changed.next());
    }
    return { command: (host.calls.get(call.id) ?? this.open(host, session, call, uses)).rewritten };
  }

  /** A good result shows whose write it was that its parent has been taken for, unless that one has work of its own there. */
  reclaim({ keeper, session, files, workers }: ToolCall): void {
    for (const [path, { use }] of files)
      if (keeper && keeper !== session && use !== 'read' && !workers.get(path)?.includes(keeper.name))
        this.fence.work.handOver(path, keeper.name, session);
  }

  private open(
    host: Host,
    session: Session,
    { id, command, prompt, to }: Call,
    uses: ReadonlyMap<string, Use>,
  ): ToolCall {
    // A request does not say which of a session's calls it belongs to, so those that are alike share their reads.
    const alike = (path: string, use: Use) =>
      host
        .callsOf(session)
        .find(({ files }) => files.get(path)?.use === use)
        ?.files.get(path);
    const files = new Map([...uses].map(([path, use]) => [path, alike(path, use) ?? { use, reads: [] }]));
    const call = new ToolCall(id, session, files, this.fence.clock.now());
    call.workers = new Map([...uses.keys()].map((path) => [path, namesOf(this.fence.files.find(path).work)]));
    if (prompt !== undefined && to === undefined) host.spawns.set(id, { prompt, parent: session });
    if (command !== undefined) {
      if (host.adapter.commandIn && host.isExpectedOfOther(session, unquoted(command)) && takesComment(command))
        call.rewritten = `${command}\n# writefence ${++this.tags}.`;
      call.command = unquoted(call.rewritten ?? command);
    }
    host.open(call);
    return call;
  }

  /** Only where the write itself would surely be refused. Throws `Wait`. */
  private refuses(host: Host, session: Session, uses: ReadonlyMap<string, Use>): boolean {
    const { gate, recorder, sessions, world } = this.fence;
    const isJudged = ([path, use]: [string, Use]): boolean =>
      use !== 'read' &&
      !isInGitFolder(path) &&
      !gate.isTransient(path) &&
      !mayUseAsScratch(session, path, ANY_MAKER, world);
    const denied = [...uses].filter(isJudged).filter(([path]) => recorder.enforces && gate.denial(session, path));
    if (denied.length > 0) sessions.reap();
    const actor = standIn(session, host.adapter.name, host.pid);
    const refused = denied.filter(([path]) => {
      const denial = gate.denial(session, path);
      try {
        if (denial) recorder.refuse(actor, 'write', path, { ...denial, errno: Errno.EACCES });
        return false;
      } catch (error) {
        if (error instanceof Refused) return true;
        throw error;
      }
    });
    return refused.length > 0;
  }
}
