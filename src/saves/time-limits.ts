// Every time limit of this folder, in seconds. The config has two more: `waitSeconds` and `turnSeconds`.

// A read fed a save if no model can have come between them.
/** A process this young saves what it has read itself. */
export const YOUNG_PROCESS = 3;
/** A read this shortly before a save is a glance, or a child's part in that save. */
export const JUST_BEFORE = 1;
/** A save this soon after the session's last is part of a loop, and an append this soon after a refusal may be a piece of that save. */
export const LOOP = 2;

/** A save that stays open longer is a log, and readers see it grow. */
export const READER_PATIENCE = 1;
/** A save lets those who have just opened the file finish reading, or they would get half of it. */
export const READING = 0.25;
/** A command that has just closed its file is often about to end, and its session with it. */
export const ENDING = 0.15;
/** An unlink and a create that lie closer together are one save. */
export const GAP = 1;
/** If RELEASE has not followed a close by then, the writer still has the file open. */
export const RELEASE = 0.015;
/** Work is kept once it has been left alone this long, which with the looking is within half a second. */
export const QUIET = 0.4;
/** Copying the files of a session that is writing many would slow it down, so that waits for it, for at most this long. */
export const BURST = 5;
/** Judging every write of a line-by-line writer is quadratic. Past this much time, only growth by a quarter is judged. */
export const JUDGING_BUDGET = 2;
/** Searching a long text for lost lines takes a processor, so the command that saved it gets this long to end first. */
export const HEAD_START = 0.01;
