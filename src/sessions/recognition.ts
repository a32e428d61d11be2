import { isDeepStrictEqual } from 'node:util';
import { adapterNamed, agentOf } from '../agents/known.js';
import type { Clock } from '../common/clock.js';
import { isWithin } from '../common/paths.js';
import { Wait } from '../common/wait.js';
import type { ProcessTable } from '../linux/process-table.js';
import { isRuntime } from '../policy/programs.js';
import type { Settings } from '../policy/settings.js';
import type { CallingProcess } from './actor.js';
import type { Registry } from './registry.js';
import type { Session } from './session.js';
import { stampFamily, tryStamp } from './stamping.js';

/** An agent that stands elsewhere may enter the tree. */
const LOOK_AGAIN_SECONDS = 2;

/** What a process was found to be while it had this name. */
interface Finding {
  readonly name: string;
  readonly agent: string | undefined;
  readonly commandLine: readonly string[];
  readonly standsInTree: boolean;
  readonly time: number;
}

export interface RecognitionContext {
  readonly root: string;
  readonly settings: Settings;
  readonly clock: Clock;
  readonly registry: Registry;
  readonly table: ProcessTable;
  /** A process and its ancestors. */
  lineOf(process: CallingProcess): Iterable<CallingProcess>;
  /** The session of the agent for which this one works, and its own name there. */
  leadOf(agent: string, commandLine: readonly string[]): { lead: Session; name: string } | undefined;
  /** Drops what is known of an earlier process with the same number. */
  forgetName(name: string): void;
  logFailure(what: string, error: unknown): void;
}

/** Finds the coding agents among the callers, and gives each a session that has none. */
export class Recognition {
  private readonly findings = new WeakMap<CallingProcess, Finding>();

  constructor(private readonly context: RecognitionContext) {}

  /** For a process with no stamp of a live session. Throws `Wait`. */
  sessionOf(caller: CallingProcess): Session | undefined {
    const { found } = caller;
    if (found?.name === caller.name && caller.lastSeen - found.time < LOOK_AGAIN_SECONDS) return found.session;
    const session = this.search(caller);
    caller.found = { name: caller.name, time: caller.lastSeen, session };
    return session;
  }

  /** For a process of a session that `run` or `attach` has started. It never waits. */
  noteAgentIn(session: Session, caller: CallingProcess): void {
    if (caller.found?.name === caller.name) return;
    caller.found = { name: caller.name, time: 0, session: undefined };
    if (this.mayBeAgent(caller))
      void this.examine(caller).then(({ agent }) => {
        session.agent ??= agent;
      });
  }

  /** The outermost agent counts: Gemini CLI and wrappers start themselves a second time. */
  private search(caller: CallingProcess): Session | undefined {
    const { registry, table, lineOf } = this.context;
    let outermost: [CallingProcess, Finding] | undefined;
    for (const each of lineOf(caller)) {
      if (each.pid === process.pid) return undefined;
      const session = registry.recognisedAt(each.pid);
      if (session) {
        tryStamp(table, caller.pid, session.stamp);
        return session;
      }
      const finding = this.mayBeAgent(each) ? this.findingOn(each) : undefined;
      // A fork is no agent of its own, wherever it goes.
      const isForked =
        outermost?.[0].parent === each.pid && isDeepStrictEqual(finding?.commandLine, outermost[1].commandLine);
      if (finding?.standsInTree) outermost = [each, finding];
      else if (isForked) outermost = undefined;
    }
    return outermost && this.begin(...outermost);
  }

  private mayBeAgent({ name }: CallingProcess): boolean {
    return isRuntime(name) || agentOf(name, [], this.context.settings.config.agents) !== undefined;
  }

  private findingOn(process: CallingProcess): Finding {
    const known = this.findings.get(process);
    const isRecent = known && (!known.agent || process.lastSeen - known.time < LOOK_AGAIN_SECONDS);
    if (isRecent && known.name === process.name) return known;
    throw new Wait(this.examine(process));
  }

  private async examine(process: CallingProcess): Promise<Finding> {
    const { table, settings, root } = this.context;
    const { name, pid } = process;
    const commandLine = await table.commandLineOf(pid);
    const program = agentOf(name, commandLine, settings.config.agents);
    const agent = adapterNamed(program)?.isLookAlike?.(commandLine) ? undefined : program;
    const cwd = agent === undefined ? undefined : await table.workingFolderOf(pid);
    const standsInTree = cwd !== undefined && isWithin(cwd, root);
    const finding = { name, agent, commandLine, standsInTree, time: this.context.clock.now() };
    this.findings.set(process, finding);
    return finding;
  }

  /** An agent that cannot be given a session, as on a full disk, works on as a guest. */
  private begin({ pid }: CallingProcess, { agent = '', commandLine }: Finding): Session | undefined {
    const { registry, table, leadOf, forgetName, logFailure } = this.context;
    const { lead, name: own = agent } = leadOf(agent, commandLine) ?? {};
    const name = `${lead ? `${lead.name}.` : ''}${own}-${pid}`;
    try {
      if (!registry.live.has(name)) forgetName(name);
      const session = registry.start({ name }, pid, lead, { kind: lead ? 'sub-agent' : 'agent', agent });
      stampFamily(table, pid, session.stamp);
      return session;
    } catch (error) {
      logFailure(`making ${name} a session`, error);
      return undefined;
    }
  }
}
