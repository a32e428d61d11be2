export interface Task {
  readonly id: string;
  /** Where it is declared, for messages: `task.md:12`. */
  readonly place: string;
  /** The absolute path of the file that declares it. */
  readonly file: string;
  readonly text: string;
  /** A reader gives the items as written. In a loaded plan they are patterns that start at the tree's root, or are absolute if they lie outside the tree. */
  readonly reads: readonly string[];
  /** Absent if the plan does not say. */
  readonly writes: readonly string[] | undefined;
  readonly exclusive: readonly string[];
  /** Ids of tasks of the same plan. */
  readonly dependsOn: readonly string[];
  readonly seconds?: number | undefined;
  readonly role?: string | undefined;
  /** What its role lets it write, besides `writes`. */
  readonly roleWrites?: readonly string[] | undefined;
  /** A file that it may write without declaring it: the summary of a GSD plan. */
  readonly summaryFile?: string | undefined;
  readonly run?: string | undefined;
  readonly declaredWave?: number | undefined;
  readonly done?: boolean | undefined;
}

export interface Plan {
  readonly tasks: readonly Task[];
  readonly claimsParallel?: boolean | undefined;
  readonly warnings: readonly string[];
}

/** A file of a plan, decoded, with LF line ends. */
export interface PlanFile {
  /** As the user would name it. */
  readonly shown: string;
  readonly path: string;
  readonly text: string;
}

/** The patterns that bound what a task writes; `undefined` if nothing does. */
export function writeSetOf(task: Task): string[] | undefined {
  return task.writes && [...(task.roleWrites ?? []), ...task.writes];
}
