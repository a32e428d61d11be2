export const Exit = { clean: 0, failure: 1, conflict: 2, usage: 3, runFailed: 125 } as const;

/** A failure whose message is written for the person or model that ran the command. */
export class UserError extends Error {
  constructor(
    message: string,
    readonly exitCode: number = Exit.failure,
  ) {
    super(message);
  }
}

export function usageError(message: string): UserError {
  return new UserError(message, Exit.usage);
}

export function onlyTheUserMay(action: 'purge' | 'grant or dismiss' | 'unmount the tree', session: string): UserError {
  return new UserError(`the session ${session} cannot ${action}. Ask the user to`);
}

/** The exit code of a `UserError`. Not found by its class, of which each of the daemon's bundles has a copy. */
export function exitCodeOf(error: unknown): number | undefined {
  return (error as Partial<UserError> | undefined)?.exitCode;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT`-style code of an error thrown by Node. */
export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
