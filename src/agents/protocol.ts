// What an agent's hooks tell the fence, whichever agent it is, and what they are told.

/** An `edit` changes the file as the tool finds it. A `write` replaces it with what the model has in mind. */
export type Use = 'read' | 'edit' | 'write';

export interface FileUse {
  /** Absolute, or from the event's `cwd`. */
  readonly path: string;
  readonly use: Use;
}

export interface SubAgent {
  readonly id: string;
  readonly type?: string | undefined;
  readonly label?: string | undefined;
  /** The sub-agent that has started it. */
  readonly parent?: string | undefined;
  /** The call that has started it. */
  readonly call?: string | undefined;
}

export interface Call {
  readonly id: string;
  readonly files?: readonly FileUse[] | undefined;
  /** For a shell tool. */
  readonly command?: string | undefined;
  /** For a tool that starts a sub-agent, or sends a message `to` one. */
  readonly prompt?: string | undefined;
  readonly to?: string | undefined;
}

export interface AgentEvent {
  /**
   * A `call` comes before its tool runs, `asking` when that waits for a person, and a `result` after it.
   * Some agents say when a turn's results are `delivered` to the model.
   */
  readonly is: 'start' | 'prompt' | 'call' | 'asking' | 'result' | 'delivered' | 'stop';
  readonly cwd: string;
  /** Whether text in the answer reaches the model. */
  readonly hears?: boolean | undefined;
  /** Absent for the main agent. */
  readonly by?: SubAgent | undefined;
  /** The agent's own id for its run. */
  readonly conversation?: string | undefined;
  readonly prompt?: string | undefined;
  /** The type of an agent that is a process of its own. */
  readonly type?: string | undefined;
  readonly call?: Call | undefined;
  /** All that a result gives the model. */
  readonly output?: string | undefined;
  readonly failed?: boolean | undefined;
  /** Which of the same agent's earlier calls are surely over, though no result may have come. */
  readonly over?: 'changes' | 'all' | undefined;
  /** The sub-agent that the call has started. */
  readonly started?: string | undefined;
  /** Sub-agents that have ended. */
  readonly stopped?: readonly string[] | 'all' | undefined;
}

export interface Answer {
  /** For the model. */
  readonly text?: string | undefined;
  /** The call would be refused, and `text` says why. */
  readonly denies?: boolean | undefined;
  /** To be run in place of the call's command, which another agent is about to run too. It differs by a comment. */
  readonly command?: string | undefined;
  /** Another call has one of its files. The event is to be sent again in a moment. */
  readonly isBusy?: boolean | undefined;
}

/** Reads the agent's own files, and never fails. */
export interface AgentFiles {
  line(path: string, which: 'first' | 'last'): Promise<string | undefined>;
  list(folder: string): Promise<string[]>;
}

/** An agent that starts a command for each event, and gives it JSON. */
export interface CommandHooks<Input = never> {
  /** In its folder. */
  readonly file: string;
  /** By event, the groups that `init` adds there. */
  readonly groups: Readonly<Record<string, object>>;
  translate(input: Input): AgentEvent | undefined;
  /** What the command prints. */
  reply(input: Input, answer: Answer): object | undefined;
  /** What the agent's files add about a sub-agent whose first event this is. */
  describe?(input: Input, files: AgentFiles): Promise<Partial<SubAgent>>;
  /** Its prompt, where no event has had it. */
  findPrompt?(input: Input, files: AgentFiles): Promise<string | undefined>;
  /** Whether a person has stopped it since, of which no event tells. */
  isInterrupted?(input: Input, files: AgentFiles): Promise<boolean>;
}

/** All that is particular to one agent. */
export interface Adapter {
  /** Its program's. */
  readonly name: string;
  readonly title: string;
  /** For a command line that has the program under another name. */
  isProgram?(commandLine: readonly string[]): boolean;
  /** For a process that looks like the agent, and is only one of its tools. */
  isLookAlike?(commandLine: readonly string[]): boolean;
  /** For a child that reads and writes for its file tools. */
  isFileHelper?(commandLine: readonly string[]): boolean;
  /** The variable that has, in each of its shells, the id of the sub-agent. */
  readonly shellVariable?: string;
  /** Without one: the part of a shell's command line that has the tool's command. */
  commandIn?(commandLine: readonly string[]): string | undefined;
  /** Set if it would run two edits of one file at once, where the model asks for both in one turn. */
  readonly overlapsEdits?: boolean;
  /** For a process that works for another run of the agent. */
  leadOf?(commandLine: readonly string[]): { conversation: string; name: string } | undefined;

  /** Its folder in a project. */
  readonly folder: string;
  userFolder(env: NodeJS.ProcessEnv, home: string): string;
  /** It has either these, or a `plugin` that sends events as they are. */
  readonly hooks?: CommandHooks;
  readonly plugin?: { readonly file: string; source(): string };
  /** What the user must do before its hooks run. */
  readonly trust: string;
}
